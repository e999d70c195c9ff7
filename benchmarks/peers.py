"""What a team would write by hand."""

import datetime as dt
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.data import COMPARED, HISTORY, KEY

START, END, ACTIVE = "effective_start_date", "effective_end_date", "is_active_flag"


def read(spark: SparkSession, home: Path, table: str) -> DataFrame:
    return spark.read.format("delta").load(str(home / table))


def _opened(df: DataFrame, day: dt.date) -> DataFrame:
    values = {START: F.lit(day), END: F.lit("9999-12-31").cast("date"), ACTIVE: F.lit(1), "updated": F.now()}
    return df.withColumns(values)


def _differs() -> Column:
    return ~F.struct(*[F.col(f"new.{name}") for name in COMPARED]).eqNullSafe(
        F.struct(*[F.col(f"hist.{name}") for name in COMPARED])
    )


def plain_write(master: DataFrame, home: Path, day: dt.date) -> None:
    _opened(master, day).write.format("delta").option("delta.enableDeletionVectors", "true").save(str(home / HISTORY))


def merge(master: DataFrame, home: Path, day: dt.date) -> None:
    """One join, kept so that it is computed once, then one MERGE with deletion vectors. It closes removed studies."""
    spark = master.sparkSession
    active = read(spark, home, HISTORY).where(F.col(ACTIVE) == 1).select(KEY, *COMPARED)
    joined = master.alias("new").join(active.alias("hist"), F.col(f"new.{KEY}") == F.col(f"hist.{KEY}"), "full")
    is_new, is_gone = F.col(f"hist.{KEY}").isNull(), F.col(f"new.{KEY}").isNull()
    changed = (
        joined.where(is_new | is_gone | _differs())
        .select("new.*", F.col(f"hist.{KEY}").alias("closes"))
        .localCheckpoint()
    )
    inserts = changed.where(F.col(KEY).isNotNull()).withColumn("closes", F.lit(None).cast("string"))
    _opened(changed.where("closes IS NOT NULL").union(inserts), day).createOrReplaceTempView("staged")
    spark.sql(f"""
        MERGE INTO delta.`{home / HISTORY}` t USING staged s ON t.{KEY} = s.closes AND t.{ACTIVE} = 1
        WHEN MATCHED THEN UPDATE SET {END} = s.{START}, {ACTIVE} = 0, updated = s.updated
        WHEN NOT MATCHED THEN INSERT *
    """)


def union_and_overwrite(master: DataFrame, home: Path, day: dt.date) -> None:
    history = read(master.sparkSession, home, HISTORY)
    active = history.where(F.col(ACTIVE) == 1)
    joined = master.alias("new").join(active.alias("hist"), F.col(f"new.{KEY}") == F.col(f"hist.{KEY}"), "left")
    changed = joined.where(F.col(f"hist.{KEY}").isNull() | _differs())
    ended = {END: F.lit(day), ACTIVE: F.lit(0), "updated": F.now()}
    expired = changed.where(F.col(f"hist.{KEY}").isNotNull()).select("hist.*").withColumns(ended)
    unchanged = history.join(expired.select(KEY, START), [KEY, START], "left_anti")
    final = unchanged.unionByName(expired).unionByName(_opened(changed.select("new.*"), day))
    final.write.format("delta").mode("overwrite").save(str(home / HISTORY))


def range_join(facts: DataFrame, gold: DataFrame) -> DataFrame:
    holds = (facts[KEY] == gold[KEY]) & (gold[START] <= facts["day"]) & (facts["day"] < gold[END])
    return facts.join(gold, holds, "left").select(
        facts["*"], F.coalesce("clinical_study_key", F.lit(-1)).alias("clinical_study_key")
    )
