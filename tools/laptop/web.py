"""The web app on the samples, with two months behind them and something waiting on each page."""

import csv
import datetime as dt
import getpass
import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer
from openpyxl import Workbook

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.shipped import SAMPLES

_MARK = ".scd2-demo"
_COLUMNS = {
    "study": "study_roll_number",
    "title": "study_title",
    "area": "therapeutic_area",
    "budget": "budget_latest_estimate_amt",
    "status": "study_conduct_status",
}
_CONFIG = """name = "clinical_study"
history = "samples.clinical_study_scd2"
keys = ["study"]
compare_cols = ["budget", "status"]
additive_cols = ["budget"]

[types]
budget = "decimal(18,2)"

[approval]
above = 1_000_000
"""


def web(
    home: Annotated[Path, typer.Option(help="The samples' own folder, made afresh.")] = Path("scd2-web"),
    port: Annotated[int, typer.Option(envvar="SCD2_PORT", min=0, max=65535)] = 8000,
) -> None:
    """Start the web app on the samples, until Ctrl-C."""
    for name in [name for name in os.environ if name.startswith(("SCD2_OIDC_", "SCD2_NOTIFY"))]:
        del os.environ[name]  # invented figures are nobody's news
    typer.echo("Preparing the samples", err=True)
    config = seed(home, getpass.getuser())
    scd2 = Path(sys.executable).with_name("scd2")
    os.execv(scd2, [str(scd2), "--config", str(config), "--home", str(home), "serve", "--port", str(port)])


def seed(home: Path, approver: str) -> Path:
    """Make `home` afresh, and return its configuration. The month before last is closed, and the last one is not."""
    from clinical_scd2.dimension import Dimension

    if home.exists() and any(home.iterdir()) and not (home / _MARK).exists():
        raise InputError(f"{home} holds files that are not the samples, so it is left alone. Name another home.")
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    (home / _MARK).touch()
    (file := home / "clinical_study.toml").write_text(f"{_CONFIG}approvers = [{json.dumps(approver)}]\n")
    config = Config.read(file)
    today = config.day_of(dt.datetime.now(dt.UTC))
    month_end = today.replace(day=1) - dt.timedelta(days=1)
    closed = month_end.replace(day=1) - dt.timedelta(days=1)
    schedule, controller = (Dimension(config, home, user=name) for name in ("schedule", "controller"))
    exports, inbox, sent = home / "exports" / config.name, home / "inbox" / config.name, home / "sent"

    _export(exports, closed - dt.timedelta(days=50), {})
    _workbook(inbox, "finance", closed - dt.timedelta(days=20), [(3, 250_000, "Extra sites"), (8, 90_000, "Imaging")])
    _export(exports, closed, booked := {3: 250_000})
    schedule.run()
    controller.close(closed, reason=f"{closed:%B} is signed")
    rows = [(2, 480_000, "Longer follow-up"), (5, 100_000, "Central laboratory"), (13, 215_000, "Drug supply")]
    rows += [(15, -90_000, "Slower recruitment"), (19, 362_500, "Data management"), (22, 75_000, "Monitoring visits")]
    controller.run(workbooks=_workbook(sent, "finance", month_end.replace(day=6), rows))
    rows = [(7, 1_400_000, "Second cohort"), (14, 220_000, "Second cohort")]
    controller.run(workbooks=_workbook(sent, "amendment", month_end.replace(day=28), rows))
    moves = booked | {2: 480_000, 5: 40_000, 13: 300_000, 22: 50_000, 27: -310_000, 31: 125_000}
    for day in (month_end.replace(day=27), today):
        _export(exports, day, moves)
    _workbook(inbox, "sites", today, [(9, "12k", "Site fees"), (11, 18_000, "Site fees")])
    with suppress(InputError):  # that workbook is meant to be refused
        schedule.run()
    return file


def _export(folder: Path, day: dt.date, moves: Mapping[int, int]) -> None:
    """Write the sample master, with the budgets of some studies moved. A study is given by its number."""
    with (SAMPLES / "clinical_study.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = [{name: row[source] for name, source in _COLUMNS.items()} for row in csv.DictReader(stream)]
    for number, amount in moves.items():
        rows[number - 1]["budget"] = str(Decimal(rows[number - 1]["budget"] or 0) + amount)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"studies_{day}.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def _workbook(folder: Path, stem: str, day: dt.date, rows: Sequence[tuple[int, int | str, str]]) -> Path:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "Changes"
    sheet.append(["study", "budget (add)", "reason", "requested_by", "reference"])
    for number, amount, reason in rows:
        sheet.append([f"SRN-{1000 + number}", amount, reason, "Clinical Operations", f"PO-{4100 + number}"])
    folder.mkdir(parents=True, exist_ok=True)
    book.save(path := folder / f"{stem}_{day}.xlsx")
    return path
