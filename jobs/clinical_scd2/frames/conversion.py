"""Turns values into text and into other types, alike on Spark 3.5, Spark 4 and Sail, and tells when that loses them."""

import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.types import FLOATS, INTEGER_BITS, is_numeric
from clinical_scd2.frames.columns import TEXT, col, comparable, data_type, null_of, types_of

_MICROS_A_DAY = 86_400_000_000
_SCIENTIFIC = r"^([-+]?)([0-9]+)\.?([0-9]*)[eE]\+?(-?[0-9]{1,3})$"
_WIDE = "decimal(38,18)"
_EXACT_TIMES = {
    "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
}
_HAS_ZONE = r":[0-9.]+ *[-+A-Za-z]"


def try_cast(value: Column, spark_type: str) -> Column:
    """Return `value` as `spark_type`, or NULL."""
    if hasattr(type(value), "try_cast"):
        return value.try_cast(data_type(spark_type))
    # Spark 3.5 has it only in SQL, which a Column can enter as a lambda's argument.
    cast = F.expr(f"_scd2_value -> try_cast(_scd2_value AS {spark_type})")
    return F.call_function("transform", F.array(value), cast)[0]


def as_text(value: Column, spark_type: str) -> Column:
    """Spell `value` as the log and the rules do: numbers in plain digits, instants in UTC with their offset."""
    if spark_type == "timestamp":
        return F.concat(utc_clock(value).cast(TEXT), F.lit("+00:00"))
    if spark_type in FLOATS:
        return F.regexp_replace(without_exponent(value.cast(TEXT)), "inf", "Infinity")
    # Outside ANSI mode, `cast` gives a small decimal an exponent.
    return try_cast(value, "string") if spark_type.startswith("decimal") else value.cast(TEXT)


def any_as_text(value: Column, spark_type: str) -> Column:
    """Return `as_text`, also for bytes and for nested values."""
    if spark_type.endswith(">") or spark_type == "variant":
        return comparable(value, spark_type)
    return F.hex(value) if spark_type == "binary" else as_text(comparable(value, spark_type), spark_type)


def without_exponent(text: Column) -> Column:
    """Spell `1.5E7` as `15000000.0`, and leave other text. Spark and Sail turn to exponents at different sizes."""
    sign, whole, fraction, exponent = (F.regexp_extract(text, _SCIENTIFIC, group) for group in (1, 2, 3, 4))
    shift = try_cast(exponent, "int")
    zeros = F.call_function("repeat", F.lit("0"), F.abs(shift) + 1)
    digits = F.concat(zeros, whole, fraction, zeros)
    point = F.abs(shift) + 1 + F.length(whole) + shift
    padded = F.concat(sign, F.substr(digits, F.lit(1), point), F.lit("."), F.substr(digits, point + 1))
    trimmed = F.regexp_replace(padded, r"^([-+]?)0*([0-9]+\.[0-9]+?)0*$", "$1$2")
    return F.when(text.rlike(_SCIENTIFIC), trimmed).otherwise(text)


def utc_clock(instant: Column) -> Column:
    """Return an instant's time in UTC. A cast would pass through the session's zone, where an hour may repeat."""
    micros = F.unix_micros(instant)
    of_day = F.pmod(micros, F.lit(_MICROS_A_DAY))
    days = F.round((micros - of_day) / _MICROS_A_DAY).cast("int")
    seconds = (of_day.cast("decimal(11,0)") * F.lit("0.000001").cast("decimal(6,6)")).cast("decimal(18,6)")
    nothing = F.lit(0)
    return F.date_from_unix_date(days).cast("timestamp_ntz") + F.make_dt_interval(nothing, nothing, nothing, seconds)


def converted(value: Column, source: str, target: str) -> Column:
    """Return `value` as `target`, or NULL, alike on every engine and in every session.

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
    """Tell whether a conversion would lose `value`. Text may change its spelling, unless it is a key."""
    there = converted(value, source, target)
    survives = comparable(converted(there, target, source), source).eqNullSafe(comparable(value, source))
    if source == "string" and not is_key:
        if is_numeric(target):
            survives |= F.coalesce(converted(there, target, _WIDE) == converted(value, source, _WIDE), F.lit(False))
        elif target != "date":  # a cast to date ignores what follows the day
            survives |= there.isNotNull()
    return ~survives


def can_convert(source: str, target: str) -> bool:
    """Tell whether values may move between two types at all. Which of them survive is for `is_lost` to say."""
    families = {_family(source), _family(target)}
    if "struct<" in source and "struct<" in target:  # fields may come and go
        return source.partition("<")[0] == target.partition("<")[0]
    return len(families) == 1 or ("string" in families and families <= {"string", "number", "time", "boolean"})


def conformed(df: DataFrame, wanted: Mapping[str, str]) -> DataFrame:
    """Return `df` with exactly the `wanted` columns and types. One that it lacks is NULL."""
    present = types_of(df)

    def value(name: str, kind: str) -> Column:
        if name in present and can_convert(present[name], kind):
            return converted(col(name), present[name], kind)
        return null_of(kind)

    return df.select(*[value(name, kind).alias(name) for name, kind in wanted.items()])


def _as_instant(value: Column, source: str) -> Column:
    text = F.concat(try_cast(value, "timestamp_ntz").cast(TEXT), F.lit("Z"))
    return try_cast(F.when(value.rlike(_HAS_ZONE), value).otherwise(text) if source == "string" else text, "timestamp")


def _family(spark_type: str) -> str:
    if is_numeric(spark_type):
        return "number"
    if spark_type in ("date", "timestamp", "timestamp_ntz"):
        return "time"
    return re.sub(r"\b(tinyint|smallint|int|bigint|float|double)\b|decimal\(\d+,\d+\)", "number", spark_type)
