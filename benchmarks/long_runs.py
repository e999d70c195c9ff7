"""A year of exports, a day after a year of changes, and `lookup`: `python -m benchmarks.long_runs NAME`."""

import csv
import datetime as dt
import sys
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks import data, peers
from benchmarks.daily import fresh_home
from benchmarks.timing import WORK, record, timed
from clinical_scd2 import Dimension, local_session

YEAR, EXPORT_ROWS, MERGES_TIMED, ROWS, FACTS = 365, 3000, 6, 1_000_000, 10_000_000


def _date(day: int) -> dt.date:
    """Day YEAR is yesterday."""
    return data.TODAY - dt.timedelta(days=YEAR + 1 - day)


def _versions(spark: SparkSession, rows: int, last_day: int) -> DataFrame:
    """The versions that the days up to `last_day` make, with `since` and `until` as day numbers."""
    moved = F.filter(F.sequence(F.lit(1), F.lit(last_day)), data.moves)
    studies = spark.range(0, rows, 1, 2).withColumn("starts", F.array_prepend(moved, 0))
    versions = studies.select("id", "starts", F.posexplode("starts").alias("raises", "since"))
    return versions.select(*data.columns(F.col("raises")), "since", F.get("starts", F.col("raises") + 1).alias("until"))


def exports(spark: SparkSession) -> None:
    """A MERGE a day costs the same each day, so a few days are timed and the year is extrapolated."""
    home = fresh_home("exports")
    home.mkdir()
    versions = _versions(spark, EXPORT_ROWS, YEAR - 1)
    header, rows = versions.columns[:-2], versions.collect()
    files = [home / f"studies_{_date(day)}.csv" for day in range(YEAR)]
    for day, file in enumerate(files):
        with file.open("w", newline="") as stream:
            csv.writer(stream).writerows([header, *(row[:-2] for row in rows if row[-2] <= day < (row[-1] or YEAR))])

    def read(file: Path) -> DataFrame:
        return spark.read.csv(str(file), header=True, schema=versions.drop("since", "until").schema)

    peers.plain_write(read(files[0]), home / "merge", _date(0))
    peers.merge(read(files[1]), home / "merge", _date(1))
    with timed(f"exports {MERGES_TIMED} merges"):
        for day in range(2, 2 + MERGES_TIMED):
            peers.merge(read(files[day]), home / "merge", _date(day))
    Dimension.open(home=home / "warm", spark=spark).load(files[:2])
    dimension = Dimension.open(home=home, spark=spark)
    with timed("exports load"):
        dimension.load(files)
    assert dimension.history().count() == len(rows)


def year(spark: SparkSession) -> None:
    """The year's states are taken in by one `adopt`, which gives the ledger the rows that daily runs would."""
    for last_day in (1, YEAR - 2):
        home = fresh_home(f"year-{last_day}")
        first = F.lit(_date(YEAR - 2 - last_day))
        past = _versions(spark, ROWS, last_day).withColumns(
            {name: F.date_add(first, name) for name in ("since", "until")}
        )
        past.write.format("delta").save(str(home / "warehouse" / "old"))
        dimension = Dimension.open(home=home, spark=spark)
        dimension.adopt("old", "since", "until")

        current = peers.read(spark, home, "warehouse/old").where("until IS NULL").drop("since", "until")
        moves = F.pmod(F.xxhash64(data.KEY), F.lit(100)) == 0
        raised = F.when(moves, F.col(data.BUDGET) + 1).otherwise(F.col(data.BUDGET)).cast("decimal(18,2)")
        current.withColumn(data.BUDGET, raised).write.format("delta").save(str(home / data.MASTER))
        before = _ledger_megabytes(home)
        with timed(f"year after {last_day}"):
            dimension.run()
        record(f"year after {last_day} ledger_mb", [before, _ledger_megabytes(home)])


def _ledger_megabytes(home: Path) -> float:
    return round(sum(path.stat().st_size for path in (home / f"{data.HISTORY}_ledger").glob("*.parquet")) / 2**20, 1)


def lookup(spark: SparkSession) -> None:
    """Against the history that `benchmarks.daily` left, and a gold table written from it."""
    home = WORK / f"scd2-{ROWS}"
    dimension = Dimension.open(home=home, spark=spark)
    dimension.gold().write.format("delta").mode("overwrite").save(str(home / "gold"))
    day = F.date_sub(F.lit(data.TODAY), F.pmod(F.xxhash64("id"), F.lit(120)).cast("int")).alias("day")
    facts = spark.range(FACTS).select("id", data.key_of(F.pmod(F.hash("id"), F.lit(ROWS))).alias(data.KEY), day)
    facts.write.format("delta").mode("overwrite").save(str(home / "facts"))
    facts = peers.read(spark, home, "facts")
    ways = {
        "by hand": lambda: peers.range_join(facts, peers.read(spark, home, "gold")),
        "scd2": lambda: dimension.lookup(facts, "day"),
    }
    checksums = set()
    for name, way in [*ways.items()] * 3:
        with timed(f"lookup {name}"):
            checksums.add(way().agg(F.bit_xor(F.xxhash64("*"))).collect()[0][0])
    assert len(checksums) == 1


if __name__ == "__main__":
    {"exports": exports, "year": year, "lookup": lookup}[sys.argv[1]](local_session())
