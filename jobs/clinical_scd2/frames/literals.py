"""Small DataFrames from Python values, with no Python worker on the cluster."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


def small_frame(spark: SparkSession, types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> DataFrame:
    """A timestamp must have its zone. Plain values travel as text, since the engines read JSON differently."""
    names = [f"c{at}" for at in range(len(types))]
    carried = [kind if kind.endswith(">") else "string" for kind in types.values()]
    records = json.dumps([dict(zip(names, map(_plain, row, carried), strict=True)) for row in rows], default=_text)
    fields = ",".join(f"{name}:{kind}" for name, kind in zip(names, carried, strict=True))
    parsed = F.from_json(F.lit(records), f"array<struct<{fields}>>", {"mode": "FAILFAST"})
    typed = [
        (F.unhex(own) if kind == "binary" else F.col(own).cast(kind)).alias(name)
        for own, (name, kind) in zip(names, types.items(), strict=True)
    ]
    return spark.range(0, 1, 1, 1).select(F.inline(parsed)).select(*typed)


def empty_frame(spark: SparkSession, types: Mapping[str, str]) -> DataFrame:
    return spark.range(0).select(*[F.lit(None).cast(kind).alias(name) for name, kind in types.items()])


def _plain(value: object, carried: str) -> object:
    return _text(value) if carried == "string" and value is not None else value


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
