"""A master that is updated in place, against the hand-written MERGE: `python -m benchmarks.in_place ROWS...`.

The two take turns in one session, on the same master: a first load, a 1% day with Delta's change data feed on, and one
with it off. Then comes a workbook of 50 rows. Give a small size first, to warm the JVM.
"""

import datetime as dt
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks import data, peers
from benchmarks.daily import DAYS, fresh_home
from benchmarks.timing import WORK, timed
from clinical_scd2 import Dimension
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session


def contest(spark: SparkSession, rows: int) -> None:
    home, by_hand = fresh_home(f"feed-{rows}"), fresh_home(f"feed-merge-{rows}")
    master, dimension = home / data.MASTER, Dimension.open(home=home, spark=spark)
    features = {"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"}
    data.master(spark, rows, 0).write.format("delta").options(**features).save(str(master))
    _backdate(spark, master, DAYS[0])
    with timed(f"in place merge {rows} first"):
        peers.plain_write(peers.read(spark, home, data.MASTER), by_hand, DAYS[0])
    with timed(f"in place scd2 {rows} first"):
        dimension.run(DAYS[0])

    for salt, (label, day) in enumerate([("change feed", DAYS[1]), ("day", data.TODAY)]):
        if label == "day":
            spark.sql(f"ALTER TABLE delta.`{master}` SET TBLPROPERTIES (delta.enableChangeDataFeed = false)")
        moves = f"pmod(xxhash64({data.KEY}, {salt}), 100) = 0"
        spark.sql(f"UPDATE delta.`{master}` SET {data.BUDGET} = {data.BUDGET} + 500 WHERE {moves}")
        if day < data.TODAY:
            _backdate(spark, master, day)
        with timed(f"in place merge {rows} {label}"):
            peers.merge(peers.read(spark, home, data.MASTER), by_hand, day)
        with timed(f"in place scd2 {rows} {label}"):
            dimension.run(day)

    histories = (dimension.history(), peers.read(spark, by_hand, data.HISTORY))
    ours, theirs = (data.fingerprint(history, F.col(peers.ACTIVE) == 1) for history in histories)
    assert ours == theirs, f"scd2 has {ours}, and the MERGE {theirs}"
    workbook = data.workbook(home / "changes.csv", range(0, rows, rows // 50))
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
    for size in sys.argv[1:]:
        contest(session, int(size))
