"""The benchmarks' master: 20 columns, 3 of them compared. Each day 1% of the budgets move, scattered over the keys."""

import datetime as dt
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

KEY, BUDGET = "study_roll_number", "budget_latest_estimate_amt"
COMPARED = [BUDGET, "study_conduct_status", "drug_latest_name"]
MASTER = "warehouse/purgo_playground/clinical_study"
HISTORY = f"{MASTER}_scd2"
INBOX = "inbox/clinical_study"
_SCATTER = 61_803_399  # shares no factor with 10**8
TODAY = dt.datetime.now(dt.UTC).date()


def key_of(number: Column) -> Column:
    """Keys come in no order, so that no file or page can be skipped for its range."""
    return F.format_string("SRN-%08d", number * _SCATTER % 10**8)


def workbook(path: Path, numbers: Iterable[int], amount: int = 250) -> Path:
    """Adds to the budgets of the studies with these numbers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{KEY},{BUDGET}\n" + "".join(f"SRN-{each * _SCATTER % 10**8:08},{amount}\n" for each in numbers))
    return path


def moves(day: Column) -> Column:
    return F.pmod(F.xxhash64("id", day.cast("int")), F.lit(100)) == 0


def days_moved(last_day: int) -> Column:
    return F.array_compact(
        F.array(*[F.when(moves(F.lit(day)), day) for day in range(1, last_day + 1)]).cast("array<int>")
    )


def columns(raises: Column) -> list[Column]:
    """Of the study numbered `id`, after its budget has moved `raises` times."""

    def draw(salt: int, size: int) -> Column:
        return F.pmod(F.xxhash64("id", F.lit(-salt)), F.lit(size)).cast("int")

    def label(prefix: str, salt: int, size: int) -> Column:
        return F.concat(F.lit(prefix), draw(salt, size).cast("string"))

    return [
        key_of(F.col("id")).alias(KEY),
        (draw(1, 9_000_000) + raises * 500).cast("decimal(18,2)").alias(BUDGET),
        label("Status ", 2, 5).alias(COMPARED[1]),
        label("CX-", 3, 5000).alias(COMPARED[2]),
        F.concat(F.lit("A randomised study of "), F.hex(F.xxhash64("id"))).alias("title"),
        *[label(f"Group {at}-", 10 + at, 10 ** (1 + at % 4)).alias(f"label_{at}") for at in range(7)],
        *[F.date_add(F.lit("2020-01-01").cast("date"), draw(20 + at, 3000)).alias(f"date_{at}") for at in range(5)],
        *[draw(30 + at, 100_000).alias(f"count_{at}") for at in range(3)],
    ]


def master(spark: SparkSession, rows: int, day: int) -> DataFrame:
    return spark.range(0, rows, 1, max(1, rows // 1_000_000 * 2)).select(*columns(F.size(days_moved(day))))


def write_nights(spark: SparkSession, folder: Path, rows: int, days: list[int]) -> None:
    """A Delta table with one overwrite for each of `days`."""
    for day in days:
        master(spark, rows, day).write.format("delta").mode("overwrite").save(str(folder))


def deliver(nights: Path, home: Path, version: int, on: dt.date) -> None:
    """Makes one version of `nights` the master in `home`, as if it had been written `on` that day."""
    table = home / MASTER
    if version == 0:
        shutil.copytree(nights, table, copy_function=os.link, ignore=shutil.ignore_patterns("_delta_log"))
        (table / "_delta_log").mkdir()
    for suffix in ("crc", "json"):
        name = f"_delta_log/{version:020}.{suffix}"
        shutil.copyfile(nights / name, table / name)
        midnight = dt.datetime.combine(on, dt.time.min, dt.UTC).timestamp()
        os.utime(table / name, (midnight, midnight))


def fingerprint(versions: DataFrame, is_open: Column) -> str:
    """Equal for two tables with the same versions, whatever they call their dates."""
    row = versions.agg(F.count("*"), F.bit_xor(F.xxhash64(KEY, *COMPARED, is_open))).collect()[0]
    return f"{row[0]} versions, checksum {row[1]}"
