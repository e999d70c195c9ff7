"""Moving values from one type to another, and telling when that loses them."""

import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.types import FLOATS, INTEGER_BITS, is_numeric
from clinical_scd2.frames.columns import col, comparable, types_of
from clinical_scd2.frames.spelling import as_text, try_cast, utc_clock, without_exponent

__all__ = ["as_text", "can_convert", "conformed", "converted", "is_lost", "try_cast"]
_WIDE = "decimal(38,18)"
_EXACT_TIMES = {
    "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
}
HAS_ZONE = r":[0-9.]+ *[-+A-Za-z]"


def converted(value: Column, source: str, target: str) -> Column:
    """`value` as `target`, or NULL, alike on every engine and in every session.

    Floating point passes through its text, so that 0.1 stays 0.1. A time without a zone is in UTC.
    """
    if source == target:
        return value
    if "struct<" in source and _family(source) != _family(target):  # a cast would pair the fields by position
        return F.from_json(F.to_json(value, _EXACT_TIMES), target, _EXACT_TIMES)
    if source == "timestamp":
        value, source = utc_clock(value), "timestamp_ntz"
    if (source in FLOATS and target != "boolean") or (source.startswith("decimal") and target in FLOATS):
        value, source = as_text(value, source), "string"
    elif source == "string" and is_numeric(target) and target not in FLOATS:
        value = without_exponent(F.trim(value))
    elif source == "string" and target == "date":
        value = F.regexp_replace(F.trim(value), "[T ].*", "")  # as Spark's cast does, and Sail's does not
    if target == "timestamp" and source in ("string", "date", "timestamp_ntz"):
        return _as_instant(value, source)
    if source == "string" and target in INTEGER_BITS:
        value = try_cast(value, _WIDE)
    return try_cast(value, target)


def is_lost(value: Column, source: str, target: str, *, is_key: bool = False) -> Column:
    """`value` does not survive the conversion. Text may change its spelling, unless it is a key."""
    there = converted(value, source, target)
    survives = comparable(converted(there, target, source), source).eqNullSafe(comparable(value, source))
    if source == "string" and not is_key:
        if is_numeric(target):
            survives |= F.coalesce(converted(there, target, _WIDE) == converted(value, source, _WIDE), F.lit(False))
        elif target != "date":  # a cast to date ignores what follows the day
            survives |= there.isNotNull()
    return ~survives


def can_convert(source: str, target: str) -> bool:
    """Whether values may move between two types at all. Which of them survive is for `is_lost` to say."""
    families = {_family(source), _family(target)}
    if "struct<" in source and "struct<" in target:  # fields may come and go
        return source.partition("<")[0] == target.partition("<")[0]
    return len(families) == 1 or ("string" in families and families <= {"string", "number", "time", "boolean"})


def conformed(df: DataFrame, wanted: Mapping[str, str]) -> DataFrame:
    """`df` with exactly the `wanted` columns and types. One that it lacks is NULL."""
    present = types_of(df)

    def value(name: str, kind: str) -> Column:
        if name in present and can_convert(present[name], kind):
            return converted(col(name), present[name], kind)
        return F.lit(None).cast(kind)

    return df.select(*[value(name, kind).alias(name) for name, kind in wanted.items()])


def _as_instant(value: Column, source: str) -> Column:
    text = F.concat(try_cast(value, "timestamp_ntz").cast("string"), F.lit("Z"))
    return try_cast(F.when(value.rlike(HAS_ZONE), value).otherwise(text) if source == "string" else text, "timestamp")


def _family(spark_type: str) -> str:
    if is_numeric(spark_type):
        return "number"
    if spark_type in ("date", "timestamp", "timestamp_ntz"):
        return "time"
    return re.sub(r"\b(tinyint|smallint|int|bigint|float|double)\b|decimal\(\d+,\d+\)", "number", spark_type)
