"""Moving values from one type to another, and telling when that loses them."""

import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.transforms.columns import col, comparable, types_of

_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_FLOATS = ("float", "double")
_FLOAT_SCALE = 12
_WIDE = "decimal(38,18)"


def is_numeric(spark_type: str) -> bool:
    return spark_type in (*_INTEGERS, *_FLOATS) or spark_type.startswith("decimal")


def sum_type(spark_type: str) -> str:
    """The decimal in which a column is summed. At 37 digits, Spark adds two of them without rounding."""
    decimal = re.fullmatch(r"decimal\(\d+,(\d+)\)", spark_type)
    scale = int(decimal[1]) if decimal else 0 if spark_type in _INTEGERS else _FLOAT_SCALE
    return f"decimal(37,{min(scale, 37)})"


def converted(value: Column, source: str, target: str) -> Column:
    """`value` as `target`, or NULL. Floats pass through their text, so that 0.1 stays 0.1."""
    if source == target:
        return value
    if source in _FLOATS and is_numeric(target):
        value, source = value.cast("string"), "string"
    if source == "string" and target in _INTEGERS:
        value = value.try_cast(_WIDE)
    return value.try_cast(target)


def is_lost(value: Column, source: str, target: str, *, is_key: bool = False) -> Column:
    """`value` does not survive the conversion. Text may change its spelling, unless it is a key."""
    there = converted(value, source, target)
    survives = comparable(converted(there, target, source), source).eqNullSafe(comparable(value, source))
    if source == "string" and not is_key:
        if is_numeric(target):
            survives |= F.coalesce(there.cast("string").try_cast(_WIDE) == value.try_cast(_WIDE), F.lit(False))
        elif target != "date":  # a cast to date ignores what follows the day
            survives |= there.isNotNull()
    return ~survives


def can_convert(source: str, target: str) -> bool:
    """Whether values may move between two types at all. Which of them survive is for `is_lost` to say."""

    def family(spark_type: str) -> str:
        if is_numeric(spark_type):
            return "number"
        if spark_type in ("date", "timestamp", "timestamp_ntz"):
            return "time"
        return re.sub(r"\b(tinyint|smallint|int|bigint|float|double)\b|decimal\(\d+,\d+\)", "number", spark_type)

    families = {family(source), family(target)}
    return len(families) == 1 or ("string" in families and families <= {"string", "number", "time", "boolean"})


def conformed(df: DataFrame, wanted: Mapping[str, str]) -> DataFrame:
    """`df` with exactly the `wanted` columns and types. One that it lacks is NULL."""
    present = types_of(df)

    def value(name: str, kind: str) -> Column:
        if name in present and can_convert(present[name], kind):
            return converted(col(name), present[name], kind)
        return F.lit(None).cast(kind)

    return df.select(*[value(name, kind).alias(name) for name, kind in wanted.items()])
