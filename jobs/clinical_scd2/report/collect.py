"""Brings bounded frames and records into Python as a report holds them, alike on every engine and in every zone."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.columns import col

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAIN_TYPES = (T.StringType, T.NumericType, T.BooleanType, T.DateType, T.TimestampNTZType)


def keyed_rows(frame: DataFrame, config: Config, names: Sequence[str]) -> list[list[Any]]:
    """Collect a frame that the caller has bounded. Each row is its key, as a tuple, and then the named columns."""
    schema, zone, width = frame.schema, ZoneInfo(config.timezone), len(config.keys)
    kinds = {name: schema[name].dataType for name in (*config.keys, *names)}
    rows = list(map(list, frame.select(*[_portable(name, kind).alias(name) for name, kind in kinds.items()]).collect()))
    instants = [at for at, kind in enumerate(kinds.values()) if isinstance(kind, T.TimestampType)]
    for row, at in product(rows, instants):
        if row[at] is not None:
            row[at] = as_reported(_EPOCH + timedelta(microseconds=row[at]), zone)
    return [[tuple(row[:width]), *row[width:]] for row in rows]


def _portable(name: str, kind: T.DataType) -> Column:
    """Return a column in a form that reaches Python unchanged, whatever the engine and the machine's zone."""
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(col(name))
    if isinstance(kind, T.FloatType):
        return col(name).cast("string").cast("double")
    if isinstance(kind, T.BinaryType):
        return F.hex(col(name))
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        return F.to_json(col(name))
    return col(name) if isinstance(kind, _PLAIN_TYPES) else col(name).cast("string")


def localized(records: list[Any], zone: ZoneInfo) -> list[Any]:
    return [record._make(as_reported(tuple(record), zone)) for record in records]


def as_reported(value: Any, zone: ZoneInfo) -> Any:
    """Return a value, or a tuple of values, as a report holds it: times as a clock in `zone` shows, bytes in hex."""
    if isinstance(value, tuple):
        return tuple(as_reported(part, zone) for part in value)
    if isinstance(value, datetime) and value.tzinfo:
        # The years 1 and 9999 stand for "always", and a shift could overflow them.
        return (value.astimezone(zone) if 1 < value.year < 9999 else value).replace(tzinfo=None)
    return value.hex().upper() if isinstance(value, bytes) else value
