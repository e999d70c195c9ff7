"""One tool's first load and next days, in a session of its own: `python -m benchmarks.daily TOOL ROWS...`.

All tools get the same Spark settings. A round on the small table, which is not counted, warms the JVM.
"""

import datetime as dt
import resource
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks import data, dbt_project, peers
from benchmarks.timing import WORK, record, timed, uncounted
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session

SMALL = 3000
DAYS = [data.TODAY - dt.timedelta(days=back) for back in (2, 1)]
Step = Callable[[dt.date], object]


def nights(rows: int) -> Path:
    return WORK / f"nights-{rows}"


def fresh_home(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def _days(name: str, rows: int, first: Step, day: Step, *, idle: bool = True) -> None:
    home = WORK / f"{name}-{rows}"
    for version, (label, step) in enumerate([("first", first), ("day", day)]):
        data.deliver(nights(rows), home, version, DAYS[version])
        with timed(f"{name} {rows} {label}"):
            step(DAYS[version])
    if idle:
        with timed(f"{name} {rows} idle"):
            day(data.TODAY)


def is_prepared(rows: int) -> bool:
    return (nights(rows) / "_delta_log" / f"{len(DAYS) - 1:020}.json").exists()


def prepare(spark: SparkSession, rows: int) -> None:
    if not is_prepared(rows):
        data.write_nights(spark, fresh_home(nights(rows).name), rows, list(range(len(DAYS))))


def scd2(spark: SparkSession, rows: int) -> None:
    from clinical_scd2 import Dimension

    home = fresh_home(f"scd2-{rows}")
    dimension = Dimension.open(home=home, spark=spark)
    _days("scd2", rows, dimension.run, dimension.run)
    record(f"scd2 {rows} versions", data.fingerprint(dimension.history(), F.col(peers.ACTIVE) == 1))
    workbook = data.workbook(home / "changes.csv", range(0, rows, rows // 50))
    with timed(f"scd2 {rows} workbook"):
        dimension.run(workbooks=[workbook])
    record(f"scd2 {rows} python_mb", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)


def by_hand(name: str, write: Callable[..., None]) -> Callable[[SparkSession, int], None]:
    def contest(spark: SparkSession, rows: int) -> None:
        home = fresh_home(f"{name}-{rows}")

        def step(job: Callable[..., None]) -> Step:
            return lambda day: job(peers.read(spark, home, data.MASTER), home, day)

        _days(name, rows, step(peers.plain_write), step(write), idle=False)
        record(
            f"{name} {rows} versions", data.fingerprint(peers.read(spark, home, data.HISTORY), F.col(peers.ACTIVE) == 1)
        )

    return contest


def dbt(spark: SparkSession, rows: int) -> None:
    from dbt.cli.main import dbtRunner

    home = fresh_home(f"dbt-{rows}")
    spark.sql(f"DROP DATABASE IF EXISTS dbt{rows} CASCADE")
    spark.sql(f"CREATE DATABASE dbt{rows} LOCATION '{home / 'warehouse' / 'dbt'}'")
    arguments = dbt_project.write_project(home, f"dbt{rows}", {})

    def snapshot(_: dt.date) -> None:
        assert dbtRunner().invoke(arguments).success

    _days("dbt", rows, snapshot, snapshot)
    record(f"dbt {rows} versions", data.fingerprint(spark.table(f"dbt{rows}.snapshot"), F.col("dbt_valid_to").isNull()))


TOOLS = {
    "prepare": prepare,
    "scd2": scd2,
    "merge": by_hand("merge", peers.merge),
    "overwrite": by_hand("overwrite", peers.union_and_overwrite),
    "dbt": dbt,
}

if __name__ == "__main__":
    launch = local_launch()
    launch.conf["spark.sql.warehouse.dir"] = str(WORK / "spark-warehouse")
    session = start_session(launch)
    if sys.argv[1] != "prepare":
        with uncounted():
            TOOLS[sys.argv[1]](session, SMALL)
    for size in sys.argv[2:]:
        TOOLS[sys.argv[1]](session, int(size))
