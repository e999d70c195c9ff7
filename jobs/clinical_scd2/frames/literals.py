"""Small DataFrames from Python values, with no Python worker on the cluster."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import quoted


def small_frame(spark: SparkSession, types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> DataFrame:
    records = json.dumps([dict(zip(types, row, strict=True)) for row in rows], default=lambda day: day.isoformat())
    fields = ",".join(f"{quoted(name)}:{kind}" for name, kind in types.items())
    parsed = F.from_json(F.lit(records), f"array<struct<{fields}>>", {"mode": "FAILFAST"})
    return spark.range(0, 1, 1, 1).select(F.inline(parsed))


def empty_frame(spark: SparkSession, types: Mapping[str, str]) -> DataFrame:
    return spark.range(0).select(*[F.lit(None).cast(kind).alias(name) for name, kind in types.items()])
