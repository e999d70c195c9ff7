"""The unknown record of a dimension."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.frames.columns import col, day, type_text
from clinical_scd2.frames.spelling import try_cast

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
    """`df` with the unknown record, in the same column types. A frame that has it gets no second."""
    names = [primary_key_columns] if isinstance(primary_key_columns, str) else list(primary_key_columns)
    if not names:
        raise InputError("primary_key_columns is empty. Name the column that gets -1.")
    keys = [_spelling(name, df) for name in names]
    end = end_date_column and _spelling(end_date_column, df)
    values = unknown_values(df.schema, keys, end, text)
    is_unknown = reduce(and_, [col(key).eqNullSafe(values[key]) for key in keys])
    absent = df.where(is_unknown).agg(F.count("*").alias("found")).where("found = 0")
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
