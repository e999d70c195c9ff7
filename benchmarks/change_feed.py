"""A 1% day of a Delta master whose change data feed is on: `python -m benchmarks.change_feed ROWS...`.

scd2 and the hand-written MERGE take turns in one session, on the same master. Give a small size first, to warm the JVM.
"""

import datetime as dt
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks import data, peers
from benchmarks.daily import DAYS, fresh_home
from benchmarks.timing import WORK, record, results, timed
from clinical_scd2 import Dimension
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session


def contest(spark: SparkSession, rows: int) -> None:
    home, by_hand = fresh_home(f"feed-{rows}"), fresh_home(f"feed-merge-{rows}")
    master, dimension = home / data.MASTER, Dimension.open(home=home, spark=spark)
    features = {"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"}
    data.master(spark, rows, 0).write.format("delta").options(**features).save(str(master))
    _backdate(spark, master, DAYS[0])
    dimension.run(DAYS[0])
    peers.plain_write(peers.read(spark, home, data.MASTER), by_hand, DAYS[0])

    number = f"CAST(substring({data.KEY}, 5) AS bigint)"
    spark.sql(
        f"UPDATE delta.`{master}` SET {data.BUDGET} = {data.BUDGET} + 500 WHERE pmod(xxhash64({number}, 1), 100) = 0"
    )
    _backdate(spark, master, DAYS[1])
    with timed(f"feed merge {rows} day"):
        peers.merge(peers.read(spark, home, data.MASTER), by_hand, DAYS[1])
    with timed(f"feed scd2 {rows} day"):
        dimension.run(DAYS[1])

    histories = (dimension.history(), peers.read(spark, by_hand, data.HISTORY))
    ours, theirs = (data.fingerprint(history, F.col(peers.ACTIVE) == 1) for history in histories)
    assert ours == theirs, f"scd2 has {ours}, and the MERGE {theirs}"
    record(f"feed {rows} versions", ours)
    record(f"feed {rows} ratio", round(results()[f"feed scd2 {rows} day"] / results()[f"feed merge {rows} day"], 2))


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
