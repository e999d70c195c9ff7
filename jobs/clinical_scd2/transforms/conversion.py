"""Moving values from one type to another, and telling when that loses them."""

import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from clinical_scd2.transforms.columns import col, types_of

_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_FLOATS = ("float", "double")
_FLOAT_SCALE = 12


def is_numeric(spark_type: str) -> bool:
    return spark_type in (*_INTEGERS, *_FLOATS) or spark_type.startswith("decimal")


def sum_type(spark_type: str) -> str:
    """The decimal in which a column is summed. At 37 digits, Spark adds two of them without rounding."""
    decimal = re.fullmatch(r"decimal\(\d+,(\d+)\)", spark_type)
    scale = int(decimal[1]) if decimal else 0 if spark_type in _INTEGERS else _FLOAT_SCALE
    return f"decimal(37,{min(scale, 37)})"


def converted(value: Column, source: str, target: DataType) -> Column:
    """`value` as `target`, or NULL. Floats pass through their text, so that 0.1 stays 0.1."""
    wanted = target.simpleString()
    if source == wanted:
        return value
    if source in _FLOATS and is_numeric(wanted):
        value, source = value.cast("string"), "string"
    if source == "string" and wanted in _INTEGERS:
        value = value.try_cast("decimal(38,18)")
    return value.try_cast(target)


def is_lost(value: Column, source: DataType, target: DataType, *, is_key: bool = False) -> Column:
    """`value` does not survive the conversion. Text may change its spelling, unless it is a key."""
    there = converted(value, source.simpleString(), target)
    survives = converted(there, target.simpleString(), source).eqNullSafe(value)
    if source.simpleString() == "string" and not is_key:
        if is_numeric(target.simpleString()):
            exact = there.cast("string").try_cast("decimal(38,18)") == value.try_cast("decimal(38,18)")
            survives = survives | F.coalesce(exact, F.lit(False))
        elif target.simpleString() != "date":  # a cast to date ignores what follows the day
            survives = survives | there.isNotNull()
    return ~survives


def conformed(df: DataFrame, wanted: Mapping[str, DataType]) -> DataFrame:
    """`df` with exactly the `wanted` columns and types. One that it lacks is NULL."""
    present = types_of(df)
    return df.select(
        *[
            (converted(col(name), present[name], kind) if name in present else F.lit(None).cast(kind)).alias(name)
            for name, kind in wanted.items()
        ]
    )
