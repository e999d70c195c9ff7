"""Lays out the records that queries return as a table, which the command prints and the API makes a DataFrame of."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame

from clinical_scd2.core.edit import Key
from clinical_scd2.core.types import FLOATS, INTEGER_BITS, scale_of, zero_of
from clinical_scd2.frames.columns import own_name
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.numbers import EXACT

# A study's key with each part in its own type, so that 9 sorts before 10.
TypedKey = tuple[Any, ...]

_KEY_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(INTEGER_BITS, int),
    **dict.fromkeys(FLOATS, float),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), dt.datetime.fromisoformat),
    "decimal": Decimal,
    "date": dt.date.fromisoformat,
    "boolean": "true".__eq__,
    "binary": str.encode,
}
# A field's name decides its type, in every kind of record. Those that are not named here hold text.
_FIELD_TYPES = {"date": "date", "days": "int", "studies": "int"}
_FIELD_TYPES |= dict.fromkeys(("recorded_at", "withdrawn_at", "sent_at", "decided_at", "answered_at"), "timestamp")
_AMOUNT_FIELDS = ("amount", "open", "master_before", "master_after", "total_if_yes", "total_if_no", "effect")


def typed_key(key: Key, key_types: Mapping[str, str]) -> TypedKey:
    """Return a key that the rules hold as text, with its parts in the types of the master's key columns."""
    parsers = (_KEY_PARSERS.get(kind.partition("(")[0], str) for kind in key_types.values())
    return tuple(parse(part) for parse, part in zip(parsers, key, strict=True))


def column_types(index: LedgerIndex, fields: Sequence[str]) -> dict[str, str]:
    """Return the names and types of the columns that show these fields. The field `key` becomes the key columns."""
    types = _FIELD_TYPES | dict.fromkeys(_AMOUNT_FIELDS, _amount_type(index))
    keys = index.config.keys if "key" in fields else []
    columns: dict[str, str] = {}
    for name in fields:
        columns |= index.key_types if name == "key" else {own_name(name, keys): types.get(name, "string")}
    return columns


def table_rows(index: LedgerIndex, records: Iterable[Any], fields: Sequence[str]) -> Iterator[list[Any]]:
    """Yield each record's values in the order of `column_types`."""
    decimals = zero_of(_amount_type(index))
    for record in records:
        row: list[Any] = []
        for name in fields:
            value = getattr(record, name)
            is_amount = name in _AMOUNT_FIELDS and value is not None
            row += value if name == "key" else [EXACT.quantize(value, decimals) if is_amount else value]
        yield row


def as_frame(replay: Replay, records: Iterable[Any], fields: Sequence[str]) -> DataFrame:
    """Return the records as a DataFrame, in their order."""
    columns = column_types(replay.index, fields)
    # Many rows reach the engine through a file, which keeps neither their order nor every name that a key may have.
    types = {"position": "int"} | {f"c{at}": kind for at, kind in enumerate(columns.values())}
    rows = ([position, *row] for position, row in enumerate(table_rows(replay.index, records, fields)))
    return replay.batches.workspace.frame("records", types, rows).orderBy("position").drop("position").toDF(*columns)


def _amount_type(index: LedgerIndex) -> str:
    """Return a decimal type that holds the amounts of every additive column."""
    return f"decimal(38,{max(map(scale_of, index.additive.values()), default=2)})"
