"""Reads a time as other systems store it, alike on every engine and in every session."""

from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.conversion import as_text, converted, try_cast, utc_clock

TIMES = ("date", "timestamp", "timestamp_ntz")
# The groups are the year, month, day, hour, minute, second and fraction, the zone, and its sign, hours and minutes.
ISO_TIME = (
    r"^([0-9]{4})-?([0-9]{2})-?([0-9]{2})"
    r"(?:[Tt ]([0-9]{1,2})(?::?([0-9]{2})(?::?([0-9]{2})(?:[.,]([0-9]{1,6})[0-9]*)?)?)?"
    r" ?([Zz]|UTC|GMT|(?:UTC|GMT)?([-+])([0-9]{2}):?([0-9]{2})?(?: UTC)?)?)?$"
)
# Seconds, milliseconds, microseconds or nanoseconds. The number of digits tells which.
SINCE_1970 = r"^[0-9]{10}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?$"


class StoredTime(NamedTuple):
    """A time on its `clock`. That is UTC's if it has a zone, and otherwise the clock on the wall."""

    clock: Column
    is_utc: Column

    def day(self, timezone: str) -> Column:
        if timezone == "UTC":
            return self.clock.cast("date")
        local = F.convert_timezone(F.lit("UTC"), F.lit(timezone), F.when(self.is_utc, self.clock))
        return F.coalesce(local, self.clock).cast("date")

    def instant(self, timezone: str) -> Column:
        """Return a timestamp. A time without a zone is in `timezone`, so that no replay depends on a session."""
        in_utc = F.convert_timezone(F.lit(timezone), F.lit("UTC"), F.when(~self.is_utc, self.clock))
        return converted(F.coalesce(in_utc, self.clock), "timestamp_ntz", "timestamp")


def can_hold_times(spark_type: str) -> bool:
    return spark_type in (*TIMES, "string") or is_numeric(spark_type)


def stored_time(value: Column, spark_type: str) -> StoredTime:
    """Read a date, a timestamp, their ISO text, 20260411, or a count since 1970. All else has a NULL clock."""
    if spark_type == "timestamp":
        return StoredTime(utc_clock(value), F.lit(True))
    if spark_type in TIMES:
        return StoredTime(value.cast("timestamp_ntz"), F.lit(False))
    text = F.trim(as_text(value, spark_type))
    iso = F.regexp_replace(text, r"\[[A-Za-z0-9_/+-]+\]$" if spark_type == "string" else r"\.0*$", "")

    def part(group: int, width: int = 2) -> Column:
        return F.lpad(F.regexp_extract(iso, ISO_TIME, group), width, "0")

    date = F.concat_ws("-", part(1, 4), part(2), part(3))
    fraction = F.rpad(F.regexp_extract(iso, ISO_TIME, 7), 6, "0")
    written = F.concat(date, F.lit(" "), F.concat_ws(":", part(4), part(5), part(6)), F.lit("."), fraction)
    ahead = (part(10).cast("int") * 60 + part(11).cast("int")) * F.when(part(9, 1) == "-", -1).otherwise(1)
    clock = try_cast(written, "timestamp_ntz") - F.make_dt_interval(F.lit(0), F.lit(0), ahead, F.lit(0))

    is_count = text.rlike(SINCE_1970)
    micros = try_cast(F.when(is_count, F.rpad(F.regexp_replace(text, r"\.", ""), 16, "0")), "bigint")
    return StoredTime(
        F.when(is_count, utc_clock(F.timestamp_micros(micros))).when(iso.rlike(ISO_TIME), clock),
        is_count | (F.regexp_extract(iso, ISO_TIME, 8) != ""),
    )
