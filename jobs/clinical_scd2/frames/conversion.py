"""Moving values from one type to another, and telling when that loses them."""

import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.types import FLOATS, INTEGER_BITS, is_numeric
from clinical_scd2.frames.columns import col, comparable, types_of

_WIDE = "decimal(38,18)"


def try_cast(value: Column, spark_type: str) -> Column:
    """`value` as `spark_type`, or NULL."""
    return value.try_cast(spark_type)


def as_text(value: Column, spark_type: str) -> Column:
    """`value` as the log and the rules spell it: the same text on every engine and in every session."""
    return value.cast("string")


def converted(value: Column, source: str, target: str) -> Column:
    """`value` as `target`, or NULL. Floats pass through their text, so that 0.1 stays 0.1."""
    if source == target:
        return value
    if source in FLOATS and is_numeric(target):
        value, source = value.cast("string"), "string"
    if source == "string" and target in INTEGER_BITS:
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
