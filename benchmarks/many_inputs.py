"""Many workbooks in one run, and many real daily runs: `python -m benchmarks.many_inputs workbooks|sixty`."""

import datetime as dt
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from benchmarks import data
from benchmarks.daily import fresh_home
from benchmarks.timing import timed, uncounted
from clinical_scd2 import Dimension, local_session
from clinical_scd2.shipped import DEFAULT_CONFIG

WORKBOOK_ROWS, ROWS, RUNS = 6000, 1_000_000, 60


def workbooks(spark: SparkSession) -> None:
    def run(files: int) -> None:
        home = fresh_home(f"workbooks-{files}")
        data.write_nights(spark, home / data.MASTER, WORKBOOK_ROWS, [0])
        dimension = Dimension.open(home=home, spark=spark)
        dimension.run()
        for file in range(files):
            data.workbook(home / data.INBOX / f"w{file}x_{data.TODAY}.csv", range(file, WORKBOOK_ROWS, files))
        with timed(f"workbooks {files}"):
            assert dimension.run().counts["studies_changed"] == WORKBOOK_ROWS

    with uncounted():
        run(1)
    run(300)
    run(1)


def sixty(spark: SparkSession) -> None:
    """Each day the master is overwritten and run, with gold and log tables. Then come two corrections."""
    home = fresh_home("sixty")
    home.mkdir()
    config = home / "study.toml"
    config.write_text(f'gold = "bench.gold"\nlog = "bench.log"\n{DEFAULT_CONFIG.read_text()}')
    dimension = Dimension.open(config, home, spark)
    days = [data.TODAY - dt.timedelta(days=RUNS - run) for run in range(RUNS)]
    for run, day in enumerate(days):
        data.write_nights(spark, home / data.MASTER, ROWS, [run])
        _backdate(home / data.MASTER, day)
        with timed(f"sixty day {run + 1}"):
            dimension.run(day)

    workbook = home / data.INBOX / f"finance_{days[-10]}.csv"
    data.workbook(workbook, range(0, ROWS, ROWS // 50))
    dimension.run()
    data.workbook(workbook, range(0, ROWS, ROWS // 50), amount=260)
    with timed("sixty correction"):
        dimension.run()
    export = home / f"studies_{days[-20]}.parquet"
    data.master(spark, ROWS, RUNS - 21).write.parquet(str(export))  # that day's moves came a day later
    with timed("sixty late export"):
        dimension.load(export)


def _backdate(table: Path, day: dt.date) -> None:
    midnight = dt.datetime.combine(day, dt.time.min, dt.UTC).timestamp()
    os.utime(max(table.glob("_delta_log/*.json")), (midnight, midnight))


if __name__ == "__main__":
    {"workbooks": workbooks, "sixty": sixty}[sys.argv[1]](local_session())
