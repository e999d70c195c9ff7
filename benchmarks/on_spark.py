"""Times us against a hand-written MERGE in one warm Spark session: `python -m benchmarks.on_spark ROWS`.

The master is a Delta table that is overwritten each night. A round on a small table, which is not counted, warms Java.
"""

import datetime as dt
import os
import sys
import time
from collections.abc import Callable
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.dimension import COMPARED, KEY, WORK, Home, Master, date_of
from benchmarks.measuring import record
from clinical_scd2 import Dimension
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.session import start_session

START, END, ACTIVE = "effective_start_date", "effective_end_date", "is_active_flag"


def _opened(df: DataFrame, day: dt.date) -> DataFrame:
    values = {START: F.lit(day), END: F.lit("9999-12-31").cast("date"), ACTIVE: F.lit(1), "updated": F.now()}
    return df.withColumns(values)


def plain_write(master_df: DataFrame, history: str, day: dt.date) -> None:
    _opened(master_df, day).write.format("delta").option("delta.enableDeletionVectors", "true").save(history)


def merge(master_df: DataFrame, history: str, day: dt.date) -> None:
    """Join once and keep the result, then MERGE with deletion vectors. Removed studies are closed."""
    spark = master_df.sparkSession
    active = spark.read.format("delta").load(history).where(F.col(ACTIVE) == 1).select(KEY, *COMPARED)
    new_key, old_key = F.col(f"new.{KEY}"), F.col(f"hist.{KEY}")
    joined = master_df.alias("new").join(active.alias("hist"), new_key == old_key, "full")
    new, old = (F.struct(*[F.col(f"{side}.{name}") for name in COMPARED]) for side in ("new", "hist"))
    differs = old_key.isNull() | new_key.isNull() | ~new.eqNullSafe(old)
    changed = joined.where(differs).select("new.*", old_key.alias("closes")).localCheckpoint()
    inserts = changed.where(F.col(KEY).isNotNull()).withColumn("closes", F.lit(None).cast("string"))
    _opened(changed.where("closes IS NOT NULL").union(inserts), day).createOrReplaceTempView("staged")
    spark.sql(f"""
        MERGE INTO delta.`{history}` t USING staged s ON t.{KEY} = s.closes AND t.{ACTIVE} = 1
        WHEN MATCHED THEN UPDATE SET {END} = s.{START}, {ACTIVE} = 0, updated = s.updated
        WHEN NOT MATCHED THEN INSERT *
    """)


def contest(spark: SparkSession, master: Master, *, is_counted: bool = True) -> None:
    home = Home.fresh(f"spark-{master.rows}", master, 'master = "bench.master"')
    dimension, table, by_hand = (
        Dimension.open(home.config, home.folder, spark),
        home.table("master"),
        home.table("hand"),
    )

    def timed(name: str, work: Callable[[], object]) -> None:
        started = time.perf_counter()
        work()
        if is_counted:
            record(f"spark {name} {master.rows}", wall=time.perf_counter() - started)

    for day, (work, write) in enumerate({"first": plain_write, "day": merge}.items()):
        spark.read.parquet(str(master.exports([day])[0])).write.format("delta").save(str(table), mode="overwrite")
        noon = dt.datetime.combine(date_of(day), dt.time(12), dt.UTC).timestamp()
        os.utime(max(table.glob("_delta_log/*.json")), (noon, noon))
        timed(f"hand {work}", partial(write, spark.read.format("delta").load(str(table)), str(by_hand), date_of(day)))
        timed(f"scd2 {work}", partial(dimension.run, date_of(day)))
    checksum = F.count("*"), F.bit_xor(F.xxhash64(KEY, *COMPARED, ACTIVE))
    ours, theirs = (
        df.agg(*checksum).first() for df in (dimension.history(), spark.read.format("delta").load(str(by_hand)))
    )
    if ours != theirs:
        raise SystemExit(f"We end with {ours}, and the MERGE with {theirs}.")


if __name__ == "__main__":
    launch = local_launch()
    launch.conf["spark.sql.warehouse.dir"] = str(WORK / "spark-warehouse")
    session = start_session(launch)
    contest(session, Master(3000), is_counted=False)
    contest(session, Master(int(sys.argv[1])))
