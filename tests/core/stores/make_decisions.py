"""Writes format-3-decisions.zip, which has each kind of record that format 3 brought. Run it once:

PYTHONPATH=tests python tests/core/stores/make_decisions.py
"""

import os
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from clinical_scd2 import Dimension
from clinical_scd2.runtime.sail import sail_session
from support.site import Site, april

os.environ["LOGNAME"] = "scd2"
target = Path(__file__).with_name("format-3-decisions.zip")
with tempfile.TemporaryDirectory() as folder, ZipFile(target, "x", ZIP_DEFLATED) as archive:
    settings = {"grain": "timestamp", "timezone": "Europe/Amsterdam", "approval": {"above": 5000}}
    site = Site(sail_session(), Path(folder), master=None, gold="p.gold", log="p.log", **settings)
    opening = [(f"S-{at}", 10_000 + 1370 * at * at, "A") for at in range(12)]
    revalued = [(key, budget * 11 // 10, status) for key, budget, status in opening]

    def send(day, *rows):
        return site.dim.run(workbooks=site.file(f"finance_{april(day)}.csv", ("id", "budget", "new_study"), *rows))

    def approve(summary):
        (held,) = summary.new_submissions
        Dimension.open(site.config, site.home, site.spark, user="second").approve(held.submission.id, reason="seen")

    site.dim.load(site.export("2026-04-01T0900", opening))
    approve(send(2, ("S-0", 6000, ""), ("s-99", 40, "yes")))
    site.dim.load(site.export("2026-04-03T0900", revalued))
    site.dim.load(site.export("2026-04-03T1600", [*revalued, ("S-99", 0, "A")]))
    approve(site.dim.rekey("S-1", "S-100", on=april(4), reason="renumbered"))
    archive.writestr("seal.txt", site.dim.close(april(5), reason="signed").seal)
    site.configure(renamed={"state": "status"}, compare_cols=["budget", "state"])
    later = [("S-0", 11_000, "B"), ("S-100", *revalued[1][1:]), *revalued[2:], ("S-99", 0, "A")]
    site.dim.load(site.export("2026-04-07T1200", later, ("id", "budget", "state")))
    send(8, ("S-2", 7000, ""))
    for path in sorted(site.home.rglob("*")):
        if path.is_file() and path.relative_to(site.home).parts[0] != "runs" and not path.name.startswith("."):
            archive.write(path, path.relative_to(site.home))
