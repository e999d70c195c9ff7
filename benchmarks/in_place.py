"""A master that is updated in place, against the hand-written MERGE: `python -m benchmarks.in_place ROWS...`.

The two take turns in one session, on the same master: a first load, three 1% days with Delta's change data feed on, and
three with it off. Then come three workbooks of 50 rows. A round on a small table, which is not counted, warms the JVM.
"""

import datetime as dt
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks import data, peers
from benchmarks.daily import SMALL, fresh_home
from benchmarks.timing import WORK, timed, uncounted
from clinical_scd2 import Dimension
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session

REPEATS = 3


def contest(spark: SparkSession, rows: int, repeats: int = REPEATS) -> None:
    labels = ["change feed"] * repeats + ["day"] * repeats
    first_day, *days = (data.TODAY - dt.timedelta(days=back) for back in range(len(labels), -1, -1))
    home, by_hand = fresh_home(f"feed-{rows}"), fresh_home(f"feed-merge-{rows}")
    master, dimension = home / data.MASTER, Dimension.open(home=home, spark=spark)
    features = {"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"}
    data.master(spark, rows, 0).write.format("delta").options(**features).save(str(master))
    _backdate(spark, master, first_day)
    with timed(f"in place merge {rows} first"):
        peers.plain_write(peers.read(spark, home, data.MASTER), by_hand, first_day)
    with timed(f"in place scd2 {rows} first"):
        dimension.run(first_day)

    for salt, (label, day) in enumerate(zip(labels, days, strict=True)):
        if salt == repeats:
            spark.sql(f"ALTER TABLE delta.`{master}` SET TBLPROPERTIES (delta.enableChangeDataFeed = false)")
            _backdate(spark, master, days[salt - 1])
        moves = f"pmod(xxhash64({data.KEY}, {salt}), 100) = 0"
        spark.sql(f"UPDATE delta.`{master}` SET {data.BUDGET} = {data.BUDGET} + 500 WHERE {moves}")
        if day < data.TODAY:
            _backdate(spark, master, day)
        with timed(f"in place merge {rows} {label}"):
            peers.merge(peers.read(spark, home, data.MASTER), by_hand, day)
        with timed(f"in place scd2 {rows} {label}"):
            assert dimension.run(day).counts["studies_changed"]

    histories = (dimension.history(), peers.read(spark, by_hand, data.HISTORY))
    ours, theirs = (data.fingerprint(history, F.col(peers.ACTIVE) == 1) for history in histories)
    assert ours == theirs, f"scd2 has {ours}, and the MERGE {theirs}"
    for first in range(repeats):
        workbook = data.workbook(home / f"changes{first}x.csv", range(first, rows, rows // 50))
        with timed(f"in place scd2 {rows} workbook"):
            dimension.run(workbooks=[workbook])
    with timed(f"in place scd2 {rows} idle"):
        dimension.run()


def _backdate(spark: SparkSession, master: Path, day: dt.date) -> None:
    """Makes it look as if the newest commit was made on `day`."""
    midnight = dt.datetime.combine(day, dt.time.min, dt.UTC).timestamp()
    os.utime(max(master.glob("_delta_log/*.json")), (midnight, midnight))
    spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()  # type: ignore[union-attr]


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    launch = local_launch()
    launch.conf["spark.sql.warehouse.dir"] = str(WORK / "spark-warehouse")
    session = start_session(launch)
    with uncounted():
        contest(session, SMALL, repeats=1)
    for size in sys.argv[1:]:
        contest(session, int(size))
