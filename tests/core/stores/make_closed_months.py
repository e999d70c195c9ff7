"""Writes format-2-closed.zip, whose closed month rests on rules that were mended since. Run it on commit d80895d:

PYTHONPATH=jobs:tests python make_closed_months.py FILE.zip
"""

import json
import os
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from clinical_scd2.runtime.sail import sail_session
from support.site import Site

os.environ["LOGNAME"] = "scd2"
with tempfile.TemporaryDirectory() as folder, ZipFile(sys.argv[1], "x", ZIP_DEFLATED) as archive:
    site = Site(sail_session(), Path(folder), master=None, log="p.log", types={"budget": "decimal(18,2)"})

    def export(day, *budgets, area="Oncology"):
        rows = [(f"S-{at}", budget, "A", area) for at, budget in enumerate(budgets, 1)]
        site.dim.load(site.export(day, rows, ("id", "budget", "status", "area")))

    def workbook(day, *rows):
        site.workbook(f"finance_{day}.csv", ("id", "budget", "reference"), *rows)
        return site.dim.run()

    export("2026-03-02", "12.00", 1000, 1000, "12.00", 1000)
    workbook("2026-03-05", ("S-1", "0.75", ""), ("S-2", 450, "PO-1"), ("S-3", 20, ""))
    (repeat,) = workbook("2026-03-09", ("S-2", -405, "PO-1")).new_questions  # of the opposite sign
    export("2026-03-16", "11.80", 1000, 1520, "12.00", 1000)  # -0.20 is taken to book +0.75
    site.dim.answer("yes", reason="checked")
    seal = site.dim.close("2026-03-31", reason="March").seal
    workbook("2026-04-05", ("S-4", "0.75", ""), ("S-5", 200, ""))
    export("2026-04-16", "11.80", 1000, 1520, "11.80", 1012, area="Neurology")
    (question,) = site.dim.questions().collect()
    facts = {"seal": seal, "open": question.log_id, "answered": repeat.id, "at": datetime.now(UTC).isoformat()}
    archive.writestr("facts.json", json.dumps(facts))
    for path in sorted(site.home.rglob("*")):
        if path.is_file() and path.relative_to(site.home).parts[0] != "runs" and not path.name.startswith("."):
            archive.write(path, path.relative_to(site.home))
