"""Builds DataFrames from Python values, and by joins and unions that keep users' column names."""

import json
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from operator import and_
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.frames.columns import RESERVED_PREFIX, col, data_type, null_of, type_text

BROADCAST_ROWS = 1_000_000


def small_frame(spark: SparkSession, types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> DataFrame:
    """Return a few Python rows as a DataFrame. A timestamp must have its zone.

    Plain values travel as text, since the engines read JSON differently.
    """
    names = [f"c{at}" for at in range(len(types))]
    carried = [kind if kind.endswith(">") else "string" for kind in types.values()]
    records = json.dumps([dict(zip(names, map(_plain, row, carried), strict=True)) for row in rows], default=_text)
    fields = ",".join(f"{name}:{kind}" for name, kind in zip(names, carried, strict=True))
    parsed = F.from_json(F.lit(records), f"array<struct<{fields}>>", {"mode": "FAILFAST"})
    typed = [
        (F.unhex(own) if kind == "binary" else F.col(own).cast(data_type(kind))).alias(name)
        for own, (name, kind) in zip(names, types.items(), strict=True)
    ]
    return spark.range(0, 1, 1, 1).select(F.inline(parsed)).select(*typed)


def empty_frame(spark: SparkSession, types: Mapping[str, str]) -> DataFrame:
    return spark.range(0).select(*[null_of(kind).alias(name) for name, kind in types.items()])


def _plain(value: object, carried: str) -> object:
    return _text(value) if carried == "string" and value is not None else value


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def join_on(left: DataFrame, right: DataFrame, names: Sequence[str], how: str) -> DataFrame:
    """Join on equal `names`. The result has the left's columns in their order, then the right's others."""
    renamed = {name: f"{RESERVED_PREFIX}right{at}" for at, name in enumerate(names)}
    right = right.select(*[col(name).alias(renamed.get(name, name)) for name in right.columns])
    condition = reduce(and_, [col(name) == col(other) for name, other in renamed.items()])
    return left.join(right, condition, how).drop(*renamed.values())


def among(df: DataFrame, wanted_df: DataFrame, names: Sequence[str], rows: int | None = None) -> DataFrame:
    """Return the rows of `df` whose `names` occur in `wanted_df`, which has at most `rows` rows if that is known.

    This is a semi join. Sail would keep its left side in memory, so the narrow side stands there.
    """
    wanted, matches = _narrow_side(wanted_df, names, rows)
    return wanted.join(df, matches, "inner").drop(*_stand_ins(names))


def apart_from(df: DataFrame, unwanted_df: DataFrame, names: Sequence[str], rows: int | None = None) -> DataFrame:
    """Return the rows of `df` that `among` does not."""
    unwanted, matches = _narrow_side(unwanted_df, names, rows)
    return unwanted.join(df, matches, "right").where(col(_stand_ins(names)[0]).isNull()).drop(*_stand_ins(names))


def _stand_ins(names: Sequence[str]) -> list[str]:
    return [f"{RESERVED_PREFIX}wanted{at}" for at in range(len(names))]


def _narrow_side(df: DataFrame, names: Sequence[str], rows: int | None) -> tuple[DataFrame, Column]:
    pairs = list(zip(names, _stand_ins(names), strict=True))
    narrow = df.select(*[col(name).alias(other) for name, other in pairs]).distinct()
    matches = reduce(and_, [col(name) == col(other) for name, other in pairs])
    return narrow if rows is None else broadcast_if_small(narrow, rows), matches


def union_all(frames: Iterable[DataFrame]) -> DataFrame:
    """Unite frames by name. A column that a frame lacks is NULL there, and differing types get their common one.

    Sail takes a union's types to be those of its first frame, so each frame is given the final ones.
    """
    frames = list(frames)
    if len(frames) == 1:
        return frames[0]
    schemas = [{field.name: field.dataType for field in df.schema} for df in frames]
    kinds: dict[str, dict[str, None]] = {name: {} for schema in schemas for name in schema}
    for name, kind in (item for schema in schemas for item in schema.items() if item[1] != T.NullType()):
        kinds[name][type_text(kind)] = None

    def value(name: str, own: T.DataType | None) -> Column:
        nulls = [null_of(kind) for kind in kinds[name] or ["string"]]
        if own is None or own == T.NullType():
            return F.coalesce(*nulls).alias(name)
        return col(name) if len(nulls) == 1 else F.coalesce(col(name), *nulls).alias(name)

    alike = [
        df.select(*[value(name, schema.get(name)) for name in kinds])
        for df, schema in zip(frames, schemas, strict=True)
    ]
    return reduce(lambda left, right: left.union(right), alike)


def broadcast_if_small(keys_df: DataFrame, rows: int) -> DataFrame:
    """Broadcast a frame of few `rows`, which spares the wide side of a join its shuffle."""
    return keys_df.hint("broadcast") if rows <= BROADCAST_ROWS else keys_df
