"""The log as a table that fits a terminal. CSV and JSON have every column."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from clinical_scd2.core.text import key_text
from clinical_scd2.core.types import is_numeric, zero_of
from clinical_scd2.replay.log_entries import own_name
from clinical_scd2.rules.numbers import EXACT

COLUMNS = ("study", "date", "column", "change", "status", "source", "why", "recorded")
_LONGEST = 40


def short_entries(
    rows: Iterator[Mapping[str, Any]], keys: Sequence[str], types: Mapping[str, str], timezone: str
) -> Iterator[tuple[object, ...]]:
    for row in rows:
        entry = {name: row[own_name(name, keys)] for name in _READ}
        change = _change(entry, types.get(entry["column"], ""))
        source = " ".join(filter(None, [entry["source"], (entry["cell"] or "").rpartition("!")[2]]))
        why = entry["withdrawn_reason"] or entry["reason"] or ""
        asked_by = f" ({entry['requested_by']})" if entry["requested_by"] else ""
        at = datetime.fromisoformat(entry["recorded_at"]).astimezone(ZoneInfo(timezone))
        recorded = f"{at:%Y-%m-%d %H:%M} {entry['recorded_by']}"
        study = key_text(row[key] for key in keys)
        yield (
            study,
            entry["effective_date"],
            entry["column"],
            change,
            entry["status"],
            source,
            _cut(why + asked_by),
            recorded,
        )


_READ = (
    *("effective_date", "column", "op", "value", "old_value", "new_value", "status", "source", "cell"),
    *("reason", "requested_by", "withdrawn_reason", "recorded_at", "recorded_by"),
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
