"""Where Spark overtakes Sail, in CPU seconds of whole processes: `python -m benchmarks.engines sail,spark ROWS...`."""

import datetime as dt
import shutil
import subprocess
import sys

import psutil

from benchmarks import data
from benchmarks.timing import WORK, record
from clinical_scd2.config.dimension import Config
from clinical_scd2.dimension import Dimension
from clinical_scd2.shipped import DEFAULT_CONFIG
from clinical_scd2.storage.engines.choose import open_session

SPEC = Config.read(DEFAULT_CONFIG)
DAYS = [data.TODAY - dt.timedelta(days=2), data.TODAY - dt.timedelta(days=1)]


def prepare(rows: int) -> None:
    """A published history, and a master in which 1% of the budgets have moved since."""
    nights, home = WORK / f"engines-nights-{rows}", WORK / f"engines-{rows}"
    for folder in (nights, home):
        shutil.rmtree(folder, ignore_errors=True)
    spark = open_session(SPEC, home, "sail")
    data.write_nights(spark, nights, rows, [0, 1])
    data.deliver(nights, home, 0, DAYS[0])
    Dimension(SPEC, home, spark).run(DAYS[0])
    data.deliver(nights, home, 1, DAYS[1])


def measure(engine: str, rows: int, work: str) -> None:
    home = WORK / f"engines-{rows}-{engine}"
    if work == "day":
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(WORK / f"engines-{rows}", home)
    dimension = Dimension(SPEC, home, open_session(SPEC, home, engine))
    dimension.run(DAYS[1]) if work == "day" else dimension.rebuild()
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    record(f"engines {engine} {rows} {work}", round(sum(sum(each.cpu_times()[:4]) for each in processes), 1))


def main(engines: str, *sizes: str) -> None:
    WORK.mkdir(exist_ok=True)
    for rows in sizes:
        if not (WORK / f"engines-{rows}").exists():
            prepare(int(rows))
        for engine in engines.split(","):
            for work in ("day", "replay"):
                subprocess.run([sys.executable, "-m", "benchmarks.engines", "measure", engine, rows, work], check=True)


if __name__ == "__main__":
    if sys.argv[1] == "measure":
        measure(sys.argv[2], int(sys.argv[3]), sys.argv[4])
    else:
        main(*sys.argv[1:])
