"""Times the commands against themselves: as a store ages, as it widens, and on other kinds of master."""

import sys
import time
from pathlib import Path

from benchmarks.dimension import WORK, Home, Master, date_of
from benchmarks.measuring import in_own_process, record, run

YOUNG, YEAR, RUNS = 10, 365, 500
SMALL = Master(3000)
WIDTHS = (20, 200, 2000)
SHAPES = ("plain", "compound", "wide-text", "all-changed", "revalued")
_MONTH, _WORKING_WEEK = 30, 5  # days
_FEED = 'master = "bench.master"\n[feed]\nsequence_by = "at"\ndate_column = "at"\n'


def age() -> None:
    """Make 500 real runs in one process, and time the commands on copies of its store at day 10 and at day 365."""
    SMALL.exports(range(RUNS))
    home = Home.fresh("age", SMALL)
    in_own_process("ourselves", home.folder)
    for day in (YOUNG, YEAR):
        # The year has passed in minutes, so the regular upkeep has found no file old enough to delete.
        aged = Home(home.folder.with_name(f"age-{day}"))
        run(aged.scd2("vacuum", "--older-than", 0))
        files = [file for file in (aged.folder / "warehouse").rglob("*") if file.is_file()]
        in_log = sum(file.stat().st_size for file in files if file.parent.name == "_delta_log")
        record(f"age store {day}", mb=sum(file.stat().st_size for file in files) / 2**20, log_mb=in_log / 2**20)
    for _ in range(3):
        for day in (YOUNG, YEAR):
            copy = Home(home.folder.with_name(f"age-{day}")).copy("age-copy")
            commands: dict[str, list[object]] = {
                "day": ["load", *SMALL.exports([day])],
                "log": ["log", "--key", "SRN-00000000"],
                "questions": ["questions"],
                "bridge": ["bridge", "--from", date_of(day - 7), "--to", date_of(day)],
            }
            for name, arguments in commands.items():
                run(copy.scd2(*arguments), f"age {name} {day}")


def _live_through_runs(home: Home) -> None:
    """Load an export each day and a workbook each month. Answer the questions each week, and close each month."""
    import psutil

    from clinical_scd2 import Dimension

    dimension, runs, started = Dimension.open(home.config, home.folder), 0, time.process_time()

    def count() -> None:
        nonlocal runs, started
        if (runs := runs + 1) % 100 == 0:
            record(
                f"runs {runs}", cpu=(time.process_time() - started) / 100, mb=psutil.Process().memory_info().rss >> 20
            )
            started = time.process_time()

    for day, export in enumerate(SMALL.exports(range(RUNS))):
        if day in (YOUNG, YEAR):
            home.copy(f"age-{day}")
        asked = dimension.load(export).open_questions
        count()
        if day % _MONTH == 1:
            dimension.run(date_of(day), SMALL.workbook(home.folder, day))
            count()
        if day % _WORKING_WEEK == 2 and asked:
            dimension.answer("no", "It is separate money.")
            count()
        if day % _MONTH == 27:
            dimension.close(date_of(day), "The month is over.")
            count()
        if runs >= RUNS:
            return


def year(rows: int) -> None:
    """Time `verify` and `rebuild` after a year of changes. One `adopt` takes those in, and its store is kept."""
    master, home = Master(rows), Home(WORK / "homes" / f"year-{rows}")
    if not home.table("history").exists():
        home = Home.fresh(home.folder.name, master)
        master.write_table("past", YEAR - 1, home.table("past"))
        (last,) = master.exports([YEAR - 1])
        run(home.scd2("adopt", "bench.past", "--start=since", "--end=until", "--master", last), f"year adopt {rows}")
    for name in ("verify", "rebuild"):
        run(home.scd2(name), f"year {name} {rows}")


def commands(rows: int) -> None:
    """Time each command that the other parts do not, on a store with two exports and a workbook."""
    master = Master(rows)
    home, (first, second) = Home.fresh("commands", master), master.exports([0, 1])
    workbook, here, days = master.workbook(home.folder, 2), home.folder, ["--from", date_of(0), "--to", date_of(2)]
    run(home.scd2("load", first, second))
    why, study = ["--reason", "timed"], "SRN-00000000"
    listed: list[list[object]] = [
        ["check", workbook],
        ["run", "--workbook", workbook, "--dry-run"],
        ["run", "--workbook", workbook],
        ["status"],
        ["show", "--key", study],
        ["show", "--as-of", date_of(0), "--format", "csv"],
        ["log", "--key", study],
        ["diff", *days],
        ["totals", *days, "--every", "day"],
        ["bridge", *days],
        ["bridge", "--by", "label_0", *days],
        ["questions"],
        ["unbooked"],
        ["approvals"],
        ["inputs"],
        ["template", here / "template.xlsx"],
        ["rekey", study, "SRN-NEW", "--date", date_of(2), *why],
        ["retract", workbook.name, *why],
        ["close", date_of(2), *why],
        ["report", here / "report.html"],
        ["report", "--as-of", date_of(2), here / "report.xlsx"],
        ["evidence", date_of(2), here / "evidence.zip"],
        ["reopen", date_of(2), *why],
        ["backup", here / "backups"],
        ["restore", here / "backups", "--yes"],
        ["vacuum"],
    ]
    for at, arguments in enumerate(listed):
        run(home.scd2(*arguments), f"command {at} {arguments[0]} {rows}")


def columns() -> None:
    for width in WIDTHS:
        master = Master(SMALL.rows, width)
        home, exports = Home.fresh("columns", master), master.exports([0, 1])
        for work, export in zip(("first", "day"), exports, strict=True):
            run(home.scd2("load", export), f"columns {work} {width}")
        run(home.scd2("run", "--workbook", master.workbook(home.folder, 2)), f"columns workbook {width}")


def shapes(rows: int) -> None:
    """Time a day on masters that are unlike the usual one."""
    for shape in SHAPES:
        master = Master(rows, shape=shape)
        home, (first, second) = Home.fresh("shapes", master), master.exports([0, 1])
        run(home.scd2("load", first))
        run(home.scd2("load", second), f"shape {shape} {rows}")
    for form, settings in (("delta", 'master = "bench.master"'), ("feed", _FEED)):
        home = Home.fresh("shapes", Master(rows), settings)
        for day in (0, 1):
            Master(rows).write_table(form, day, home.table("master"))
            run(home.scd2("run", "--date", date_of(day)), f"shape {form} {rows}" * day)


if __name__ == "__main__":
    _live_through_runs(Home(Path(sys.argv[1])))
