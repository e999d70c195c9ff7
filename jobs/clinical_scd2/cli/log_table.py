"""The log as a table that fits a terminal. CSV and JSON have every column."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame

from clinical_scd2.cli.frames import sorted_rows
from clinical_scd2.core.text import key_text
from clinical_scd2.core.types import is_numeric, zero_of
from clinical_scd2.replay.log_entries import own_name
from clinical_scd2.rules.numbers import EXACT

COLUMNS = ("study", "date", "column", "change", "status", "source", "why", "recorded")
_LONGEST = 40
_READ = {
    **{"effective_date": "date", "recorded_at": "timestamp", "position": "int"},
    **dict.fromkeys(("column", "op", "value", "old_value", "new_value", "status", "source", "cell"), "string"),
    **dict.fromkeys(("reason", "requested_by", "withdrawn_reason", "recorded_by"), "string"),
}


def short_entries(
    entries_df: DataFrame, order: Sequence[str], keys: Sequence[str], types: Mapping[str, str], timezone: str
) -> Iterator[tuple[object, ...]]:
    read = {key: types[key] for key in keys} | {own_name(name, keys): kind for name, kind in _READ.items()}
    key_parts, zone = len(keys), ZoneInfo(timezone)
    minute = lru_cache(lambda moment: f"{datetime.fromisoformat(moment).astimezone(zone):%Y-%m-%d %H:%M}")
    for row in map(tuple, sorted_rows(entries_df, read, order)):
        entry = dict(zip(_READ, row[key_parts:], strict=True))
        change = _change(entry, types.get(entry["column"], ""))
        source = " ".join(filter(None, [entry["source"], (entry["cell"] or "").rpartition("!")[2]]))
        why = entry["withdrawn_reason"] or entry["reason"] or ""
        asked_by = f" ({entry['requested_by']})" if entry["requested_by"] else ""
        yield (
            key_text(row[:key_parts]),
            entry["effective_date"],
            entry["column"],
            change,
            entry["status"],
            source,
            _cut(why + asked_by),
            f"{minute(entry['recorded_at'])} {entry['recorded_by']}",
        )


def _change(entry: Mapping[str, Any], kind: str) -> str:
    def shown(name: str, sign: str = "") -> str:
        text = entry[name]
        if text is None or not is_numeric(kind):
            return "NULL" if text is None else _cut(text, _LONGEST // 2)
        return f"{EXACT.add(Decimal(text), zero_of(kind)):{sign},f}"

    op, has_outcome = entry["op"], entry["status"] not in ("replaced", "retracted", "waiting")
    if op in ("enter", "leave"):
        return f"{op}s"
    if op == "open":
        return f"opens at {shown('new_value')}"
    if op == "add":
        return shown("value", "+") + (f" = {shown('new_value')}" if has_outcome else "")
    if op == "set" and (not has_outcome or entry["status"] == "held"):
        return f"set {shown('value')}"
    return f"{shown('old_value')} -> {shown('new_value')}"


def _cut(text: str, longest: int = _LONGEST) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
