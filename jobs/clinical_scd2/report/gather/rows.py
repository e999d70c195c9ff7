"""Rows brought from the engine as plain values, with timestamps in a named zone instead of this machine's."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.columns import col

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAIN = (T.StringType, T.NumericType, T.BooleanType, T.DateType, T.TimestampNTZType)


def plain_rows(frame: DataFrame, names: Sequence[str], zone: ZoneInfo) -> list[list[Any]]:
    """The named columns of a frame that the caller has bounded."""
    schema = frame.schema
    kinds = [schema[name].dataType for name in names]
    columns = [_portable(name, kind).alias(name) for name, kind in zip(names, kinds, strict=True)]
    rows = [list(row) for row in frame.select(*columns).collect()]
    for place in (place for place, kind in enumerate(kinds) if isinstance(kind, T.TimestampType)):
        for row in rows:
            if row[place] is not None:
                row[place] = wall_clock(_EPOCH + timedelta(microseconds=row[place]), zone)
    return rows


def keyed_rows(frame: DataFrame, config: Config, names: Sequence[str]) -> list[list[Any]]:
    """Each row as its key, a tuple, and then the named columns."""
    width = len(config.keys)
    rows = plain_rows(frame, [*config.keys, *names], ZoneInfo(config.timezone))
    return [[tuple(row[:width]), *row[width:]] for row in rows]


def wall_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    """What a clock in `zone` showed. The years 1 and 9999 stand for "always", and a shift could overflow them."""
    return (moment.astimezone(zone) if 1 < moment.year < 9999 else moment).replace(tzinfo=None)


def _portable(name: str, kind: T.DataType) -> Column:
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(col(name))
    if isinstance(kind, T.FloatType):
        return col(name).cast("string").cast("double")
    if isinstance(kind, T.BinaryType):
        return F.hex(col(name))
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        return F.to_json(col(name))
    return col(name) if isinstance(kind, _PLAIN) else col(name).cast("string")
