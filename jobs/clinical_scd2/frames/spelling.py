"""Values as text, and casts, in forms on which Spark 3.5, Spark 4 and Sail agree, whatever the session's settings."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from clinical_scd2.core.types import FLOATS
from clinical_scd2.frames.columns import comparable

_MICROS_A_DAY = 86_400_000_000
_SCIENTIFIC = r"^([-+]?)([0-9]+)\.?([0-9]*)[eE]\+?(-?[0-9]{1,3})$"


def try_cast(value: Column, spark_type: str) -> Column:
    """`value` as `spark_type`, or NULL."""
    if hasattr(type(value), "try_cast"):
        return value.try_cast(spark_type)
    # Spark 3.5 has it only in SQL, which a Column can enter as a lambda's argument.
    cast = F.expr(f"_scd2_value -> try_cast(_scd2_value AS {spark_type})")
    return F.call_function("transform", F.array(value), cast)[0]


def as_text(value: Column, spark_type: str) -> Column:
    """`value` as the log and the rules spell it: numbers in plain digits, instants in UTC with their offset."""
    if spark_type == "timestamp":
        return F.concat(utc_clock(value).cast("string"), F.lit("+00:00"))
    if spark_type in FLOATS:
        return F.regexp_replace(without_exponent(value.cast("string")), "inf", "Infinity")
    # Outside ANSI mode, `cast` gives a small decimal an exponent.
    return try_cast(value, "string") if spark_type.startswith("decimal") else value.cast("string")


def any_as_text(value: Column, spark_type: str) -> Column:
    """Return `as_text`, also for bytes and for nested values."""
    if spark_type.endswith(">") or spark_type == "variant":
        return comparable(value, spark_type)
    return F.hex(value) if spark_type == "binary" else as_text(comparable(value, spark_type), spark_type)


def without_exponent(text: Column) -> Column:
    """`1.5E7` as `15000000.0`, and any other text as it is. Spark and Sail turn to exponents at different sizes."""
    sign, whole, fraction, exponent = (F.regexp_extract(text, _SCIENTIFIC, group) for group in (1, 2, 3, 4))
    shift = try_cast(exponent, "int")
    zeros = F.call_function("repeat", F.lit("0"), F.abs(shift) + 1)
    digits = F.concat(zeros, whole, fraction, zeros)
    point = F.abs(shift) + 1 + F.length(whole) + shift
    padded = F.concat(sign, F.substr(digits, F.lit(1), point), F.lit("."), F.substr(digits, point + 1))
    trimmed = F.regexp_replace(padded, r"^([-+]?)0*([0-9]+\.[0-9]+?)0*$", "$1$2")
    return F.when(text.rlike(_SCIENTIFIC), trimmed).otherwise(text)


def utc_clock(instant: Column) -> Column:
    """What a clock in UTC shows. A cast would pass through the session's zone, where an hour a year comes twice."""
    micros = F.unix_micros(instant)
    of_day = F.pmod(micros, F.lit(_MICROS_A_DAY))
    days = F.round((micros - of_day) / _MICROS_A_DAY).cast("int")
    seconds = (of_day.cast("decimal(11,0)") * F.lit("0.000001").cast("decimal(6,6)")).cast("decimal(18,6)")
    nothing = F.lit(0)
    return F.date_from_unix_date(days).cast("timestamp_ntz") + F.make_dt_interval(nothing, nothing, nothing, seconds)
