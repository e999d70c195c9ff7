"""Wrote format-1-guesses.zip: a store in which the old rule had to guess, with the figures that it published.

It ran once, at commit a500ba4: PYTHONPATH=tests python make_guesses.py
"""

import json
import os
import tempfile
from datetime import UTC, date, datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session
from support.site import Site

os.environ["LOGNAME"] = "scd2"
STUDIES = ("booked", "cancelled", "early", "matched", "part", "twice")
MOVES = {
    date(2026, 1, 2): {},
    date(2026, 1, 9): {"early": 75},
    date(2026, 1, 23): {"booked": 100, "part": 40, "matched": 10},
    date(2026, 3, 13): {"cancelled": 50},
}
ADD = ("id", "budget")
with (
    tempfile.TemporaryDirectory() as folder,
    ZipFile(Path(__file__).with_name("format-1-guesses.zip"), "x", ZIP_DEFLATED) as archive,
):
    home, master, exports, published = Path(folder), dict.fromkeys(STUDIES, 1000), [], {}
    site = Site(start_session(local_launch(home)), home, log="p.log")
    for day, moved in MOVES.items():
        master = {study: budget + moved.get(study, 0) for study, budget in master.items()}
        exports.append(
            site.file(f"master_{day}.csv", ("id", "budget", "status"), *[(*each, "A") for each in master.items()])
        )
    site.dim.load(exports)
    first = [("booked", 200), ("cancelled", 50), ("early", 75), ("matched", 10), ("twice", 5)]
    site.workbook("a_2026-01-19.csv", ADD, ("booked", 100), ("cancelled", -50), ("twice", 5))
    for part in (900, 100):  # a typo, and its correction
        site.workbook("a_2026-01-12.csv", ADD, *first, ("part", part))
        site.dim.run()
        published[datetime.now(UTC).isoformat()] = site.history()
    archive.writestr("published.json", json.dumps(published))
    for path in sorted(home.rglob("*")):
        if path.is_file() and path.relative_to(home).parts[0] != "runs" and not path.name.startswith("."):
            archive.write(path, path.relative_to(home))
