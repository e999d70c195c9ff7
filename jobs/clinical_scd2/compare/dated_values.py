"""Compares and sums up what each cell held on each day, however its days are cut into versions.

A row that holds from START to END adds the hash of each value with its start, and takes away that with its end. Where
a value only carries on into the next row, the two cancel. So the sums up to a day depend on the dated values alone.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import DAY, DAYS, END, START, Axis, col, cols, day, types_of
from clinical_scd2.frames.conversion import any_as_text
from clinical_scd2.frames.studies import key_texts

PRESENCE = ""  # stands among the columns' names for whether the study is in the master at all


def sums_by_day(df: DataFrame, keys: Sequence[str], names: Sequence[str], until: dt.date) -> dict[dt.date, list[int]]:
    """Return what each day adds to the sums of PRESENCE and of the columns `names`. The ledger stores these sums."""
    edges = _edges(df, keys, names, until, 1, DAYS)
    sums = edges.groupBy(DAY).agg(*[F.sum(slot).alias(slot) for slot in _slots(names)])
    return {on: [int(total or 0) for total in totals] for on, *totals in sums.collect()}


def changed_days(
    before_df: DataFrame,
    after_df: DataFrame,
    keys: Sequence[str],
    names: Sequence[str],
    until: dt.date,
    axis: Axis = DAYS,
) -> DataFrame:
    """Return each `study` and `column` that differs at some point up to `until`, and `since` which day.

    Types must agree.
    """
    edges = _edges(before_df, keys, names, until, -1, axis).union(_edges(after_df, keys, names, until, 1, axis))
    slots = _slots(names)
    sums = edges.groupBy(*cols(keys), *axis.points).agg(
        *[(F.coalesce(F.sum(slot), F.lit(0)) != 0).alias(slot) for slot in slots]
    )
    differing = [F.when(F.col(slot), F.lit(name)) for slot, name in zip(slots, [PRESENCE, *names], strict=True)]
    types = types_of(after_df)
    cells = sums.where(reduce(or_, map(F.col, slots))).select(
        key_texts({key: types[key] for key in keys}).alias("study"),
        DAY,
        F.explode(F.array_compact(F.array(*differing))).alias("column"),
    )
    return cells.groupBy("study", "column").agg(F.min(DAY).alias("since"))


def _slots(names: Sequence[str]) -> list[str]:
    return [f"_scd2_sum{at}" for at in range(len(names) + 1)]


def _edges(
    df: DataFrame, keys: Sequence[str], names: Sequence[str], until: dt.date, sign: int, axis: Axis
) -> DataFrame:
    """Return the keys, the point and the signed hashes of each row's start and end. NULL adds nothing."""
    types: Mapping[str, str] = types_of(df)
    edges = df.withColumn(axis.point, F.explode(F.array(axis.start, axis.end)))
    is_start = F.col(axis.point) == F.col(axis.start)
    if axis != DAYS:
        edges = edges.withColumn(DAY, F.when(is_start, F.col(START)).otherwise(F.col(END)))
    edges = edges.where(F.col(DAY) <= day(until))
    weight = F.when(is_start, sign).otherwise(-sign)
    place = [*(any_as_text(col(key), types[key]) for key in keys), F.col(DAY).cast("string")]
    values = [F.lit(""), *(any_as_text(col(name), types[name]) for name in names)]
    hashes = [
        (F.when(value.isNotNull(), F.shiftrightunsigned(F.xxhash64(*place, value), 1)) * weight).cast("decimal(20,0)")
        for value in values
    ]
    signed = [value.alias(slot) for value, slot in zip(hashes, _slots(names), strict=True)]
    return edges.select(*cols(keys), *axis.points, *signed)
