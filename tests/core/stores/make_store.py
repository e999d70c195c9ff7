"""Writes the store that test_stored_formats.py opens. Run it once, for a new format:

PYTHONPATH=tests python tests/core/stores/make_store.py
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from clinical_scd2 import InputError
from clinical_scd2.ledger.records import FORMAT
from clinical_scd2.runtime.sail import sail_session
from support.site import Site, april

os.environ["LOGNAME"] = "scd2"
with (
    tempfile.TemporaryDirectory() as folder,
    ZipFile(Path(__file__).with_name(f"format-{FORMAT}.zip"), "x", ZIP_DEFLATED) as archive,
):
    home = Path(folder)
    site = Site(sail_session(), home, gold="p.gold", log="p.log")
    steady = ("S-3", 300, None)
    site.dim.load([site.export(april(1), [("S-1", 100, "A"), ("S-2", 200, "A"), steady])])
    site.workbook("a_2026-04-05.xlsx", ("id", "budget", "reason"), ("S-1", 99, "typo"))
    site.workbook("b_2026-04-06.csv", ("id", "status"), ("S-3", "wrong"))
    site.dim.run()
    site.workbook("a_2026-04-05.xlsx", ("id", "budget", "reason"), ("S-1", 10, "Sites"))
    site.dim.run()
    site.dim.retract("b_2026-04-06.csv", reason="sent in error")
    site.configure(types={"budget": "bigint"})
    site.dim.load(site.export(april(9), [("S-1", 110, "B"), steady]))
    with suppress(InputError):
        site.dim.run(workbooks=site.file("c_2026-04-07.csv", ("id", "budget"), ("S-1", "12k")))
    site.dim.answer({site.dim.questions(all=True).first().log_id: "yes"}, reason="booked")
    archive.writestr("seal.txt", site.dim.close(april(10), reason="signed").seal)
    for path in sorted(home.rglob("*")):
        if path.is_file() and path.relative_to(home).parts[0] != "runs" and not path.name.startswith("."):
            archive.write(path, path.relative_to(home))
