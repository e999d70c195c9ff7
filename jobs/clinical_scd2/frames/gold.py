"""Makes the dimension of a star schema: surrogate keys, the unknown record, and the lookup of facts."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.frames.columns import (
    ACTIVE,
    DAY,
    END,
    END_AT,
    MOMENT,
    START,
    START_AT,
    Axis,
    col,
    cols,
    day,
    field,
    literal,
    type_of,
    type_text,
)
from clinical_scd2.frames.conversion import converted, is_lost, try_cast
from clinical_scd2.frames.times import stored_time

UNKNOWN_KEY = -1
_FAR_FUTURE = date(3000, 12, 31)
_FAR_PAST = date(1900, 1, 1)
_TEXT = (T.StringType, T.VarcharType, T.CharType)


def append_unknown_record(
    df: DataFrame,
    primary_key_columns: str | Sequence[str],
    end_date_column: str | None = None,
    *,
    text: str = "Onbekend",
) -> DataFrame:
    """Return `df` with the unknown record, in the same column types. A frame that has it gets no second."""
    names = [primary_key_columns] if isinstance(primary_key_columns, str) else list(primary_key_columns)
    if not names:
        raise InputError("primary_key_columns is empty. Name the column that gets -1.")
    keys = [_spelling(name, df) for name in names]
    end = end_date_column and _spelling(end_date_column, df)
    values = unknown_values(df.schema, keys, end, text)
    is_unknown = reduce(and_, [col(key).eqNullSafe(values[key]) for key in keys])
    absent = df.where(is_unknown).agg(F.count("*").alias("found")).where(F.col("found") == 0)
    return df.unionByName(one_row(absent, values))


def unknown_values(schema: T.StructType, keys: Sequence[str], end: str | None, text: str) -> dict[str, Column]:
    return {
        field.name: try_cast(
            _value(field.dataType, field.name in keys, field.name == end, text), type_text(field.dataType)
        )
        for field in schema
    }


def one_row(df: DataFrame, values: Mapping[str, Column]) -> DataFrame:
    return df.select(*[value.alias(name) for name, value in values.items()])


def _value(kind: T.DataType, is_key: bool, is_end: bool, text: str) -> Column:
    if isinstance(kind, _TEXT):
        return F.lit(str(UNKNOWN_KEY) if is_key else _FAR_FUTURE.isoformat() if is_end else text)
    if isinstance(kind, T.NumericType):
        return F.lit(UNKNOWN_KEY if is_key else 1)
    if isinstance(kind, T.TimestampType | T.TimestampNTZType):
        return day(_FAR_FUTURE)
    if isinstance(kind, T.DateType):
        return day(_FAR_FUTURE if is_end else _FAR_PAST)
    return F.lit(None)


def _spelling(name: str, df: DataFrame) -> str:
    for column in df.columns:
        if column.lower() == name.lower():
            return column
    raise InputError(f'The DataFrame has no column "{name}".{did_you_mean(name, df.columns)}')


def key_name(config: Config) -> str:
    return f"{config.name}_key"


def surrogate_key(keys: Sequence[str], baseline: date, axis: Axis) -> Column:
    """Return a version's key: a hash of its study and start as text, so that no type matters.

    It is never negative, and does not depend on where the baseline lies.
    """
    start = F.when(F.col(START) > day(baseline), F.unix_micros(START_AT) if START_AT in axis.starts else F.col(START))
    return F.shiftrightunsigned(F.xxhash64(*[try_cast(part, "string") for part in (*cols(keys), start)]), 1)


def with_surrogate_key(history_df: DataFrame, config: Config, baseline: date, axis: Axis) -> DataFrame:
    return history_df.select(surrogate_key(config.keys, baseline, axis).alias(key_name(config)), "*")


def gold_records(history_df: DataFrame, config: Config, baseline: date, axis: Axis) -> DataFrame:
    """Return the history with its surrogate keys, and an unknown record that moves no total."""
    keyed = with_surrogate_key(history_df, config, baseline, axis)
    values = unknown_values(keyed.schema, [key_name(config), *config.keys], END, config.unknown_text)
    values |= {name: F.lit(None).cast(keyed.schema[name].dataType) for name in config.additive_cols if name in values}
    far = {START_AT: _FAR_PAST, END_AT: _FAR_FUTURE}
    values |= {name: literal(Grain("timestamp").point(on)) for name, on in far.items() if name in axis.bounds}
    return keyed.unionByName(one_row(history_df.sparkSession.range(1), values | {ACTIVE: F.lit(0)}))


def looked_up(
    facts_df: DataFrame, history_df: DataFrame, config: Config, baseline: date, on: str, axis: Axis
) -> DataFrame:
    """Return the facts with the key of the version in force at their time `on`, else -1. A plain day means its end."""
    versions = history_df.select(
        *[col(key).alias(f"_scd2_key{at}") for at, key in enumerate(config.keys)],
        *[F.col(name).alias(field(name)) for name in axis.bounds],
        surrogate_key(config.keys, baseline, axis).alias("_scd2_surrogate"),
    )
    kind = type_of(facts_df, on)
    points = {DAY: day_of(col(on), kind, config.timezone)}
    matches = (F.col(field(START)) <= F.col(DAY)) & (F.col(DAY) < F.col(field(END)))
    if MOMENT in axis.points and kind in ("timestamp", "timestamp_ntz", "string"):
        has_time = F.length(F.trim(col(on))) > len("2026-04-11") if kind == "string" else F.lit(True)
        points[MOMENT], at_moment = F.when(has_time, stored_time(col(on), kind).instant(config.timezone)), F.col(MOMENT)
        holds = (F.col(field(START_AT)) <= at_moment) & (at_moment < F.col(field(END_AT)))
        matches = F.when(at_moment.isNull(), matches).otherwise(holds)
    for at, key in enumerate(config.keys):
        theirs, ours = type_of(facts_df, key), type_of(history_df, key)
        fact_key = converted(col(key), theirs, ours)
        if theirs != ours:
            fact_key = F.when(~is_lost(col(key), theirs, ours), fact_key)
        matches &= fact_key == F.col(f"_scd2_key{at}")
    joined = facts_df.withColumns(points).join(versions, matches, "left")
    found = F.coalesce(F.col("_scd2_surrogate"), F.lit(UNKNOWN_KEY).cast("bigint"))
    return joined.withColumn(key_name(config), found).drop(*versions.columns, *points)


def day_of(value: Column, spark_type: str, timezone: str) -> Column:
    """Return the day of a date, a timestamp or their ISO text. An instant falls on its day in `timezone`."""
    if spark_type not in ("timestamp", "string"):
        return converted(value, spark_type, "date")
    on = stored_time(value, spark_type).day(timezone)
    return F.coalesce(on, converted(value, spark_type, "date")) if spark_type == "string" else on  # such as 2026-4-1
