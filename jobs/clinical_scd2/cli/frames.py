"""Prints DataFrames, and the log as a table that fits a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from clinical_scd2.cli.output import Format, write_rows
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.text import key_text
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import col, cols, comparable, own_name, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.rules.rekeys import KeyChanges
from clinical_scd2.wording.amounts import amount_text

LOG_COLUMNS = ("study", "date", "column", "change", "status", "source", "why", "recorded")
_LONGEST = 40
_LOG_FIELDS = {
    **{"effective_date": "date", "recorded_at": "timestamp", "position": "int"},
    **dict.fromkeys(("column", "op", "value", "old_value", "new_value", "status", "source", "cell"), "string"),
    **dict.fromkeys(("reason", "requested_by", "withdrawn_reason", "recorded_by"), "string"),
}


def of_studies(df: DataFrame, keys: Sequence[str], wanted: Sequence[str] | None) -> DataFrame:
    """Keep the rows of the `wanted` studies, in any case. A compound key is given whole or by its first part."""
    if not wanted:
        return df
    typed = F.array(*[F.lower(F.trim(F.lit(text))) for text in wanted])
    return df.where(F.arrays_overlap(typed, _spellings(df, keys)))


def with_linked_keys(wanted: Sequence[str] | None, changes: KeyChanges) -> list[str]:
    """Add to the `wanted` studies all keys that a re-key links to them."""
    typed = {text.strip().lower() for text in wanted or ()}
    linked = [
        family
        for family in changes.families.values()
        if any(typed & {key[0].lower(), ",".join(key).lower(), key_text(key).lower()} for key in family)
    ]
    return [*(wanted or ()), *(",".join(key) for family in linked for key in family)]


def require_studies(history_df: DataFrame, keys: Sequence[str], wanted: Sequence[str]) -> None:
    """Refuse a key that the history lacks, so that a slip does not look like a study with nothing to show."""
    known = of_studies(history_df, keys, wanted).select(F.explode(_spellings(history_df, keys))).distinct()
    found = {text for (text,) in known.collect()}
    if unknown := [text for text in wanted if text.strip().lower() not in found]:
        parts = f" Join the parts ({', '.join(keys)}) with commas." if len(keys) > 1 else ""
        raise InputError(f'The history has no study "{unknown[0]}". Check the key.{parts}')


def _sorted_rows(df: DataFrame, types: Mapping[str, str], order: Sequence[str]) -> Iterator[Row]:
    """Stream the columns in `types`, sorted by `order`, with values that print exactly."""
    rows = df.select(*[_printed(name, kind).alias(name) for name, kind in types.items()]).orderBy(*cols(order))
    return _started(rows)


def streamed_rows(df: DataFrame) -> Iterator[Sequence[Any]]:
    """Stream a frame that is sorted already. Its keys are spelled as `write_frame` spells them."""
    instants = [at for at, kind in enumerate(types_of(df).values()) if kind == "timestamp"]

    def printed(row: Row) -> Sequence[Any]:
        # The client gives an instant in the machine's zone, without saying so.
        return printed_key([part.astimezone(UTC) if part and at in instants else part for at, part in enumerate(row)])

    return map(printed, _started(df))


def _started(df: DataFrame) -> Iterator[Row]:
    streamed = df.toLocalIterator()
    first = next(streamed, None)  # so that a failing query prints no header
    return chain([] if first is None else [first], streamed)


def write_frame(df: DataFrame, order: Sequence[str], form: Format, *, separators: bool = False) -> None:
    write_rows(df.columns, _sorted_rows(df, types_of(df), order), form, separators=separators)


def printed_key(key: Sequence[Any]) -> tuple[Any, ...]:
    """Return a record's key with instants and bytes spelled as `write_frame` spells them."""

    def printed(part: Any) -> Any:
        if isinstance(part, datetime) and part.tzinfo:
            return part.isoformat(timespec="microseconds")
        return part.hex().upper() if isinstance(part, bytes) else part

    return tuple(map(printed, key))


def _spellings(df: DataFrame, keys: Sequence[str]) -> Column:
    """Return the ways in which `--key` may name a row's study."""
    types = types_of(df)
    parts = [F.lower(F.trim(as_text(col(key), types[key]))) for key in keys]
    return F.array(parts[0], F.concat_ws(",", *parts), F.concat_ws(", ", *parts))


def _printed(name: str, kind: str) -> Column:
    """Return a column as it is printed. The engine spells a timestamp, which Python would move to its own zone."""
    if kind == "timestamp":
        return F.date_format(col(name), "yyyy-MM-dd'T'HH:mm:ss.SSSSSSxxx")
    if kind == "float":
        return col(name).cast("string").cast("double")
    return F.hex(col(name)) if kind == "binary" else comparable(col(name), kind)


def short_entries(
    entries_df: DataFrame, order: Sequence[str], keys: Sequence[str], types: Mapping[str, str], grain: Grain
) -> Iterator[tuple[object, ...]]:
    """Yield the log's entries as LOG_COLUMNS, shortened to fit a terminal."""
    fields = _LOG_FIELDS | ({"effective_timestamp": "timestamp"} if grain.has_times else {})
    read = {key: types[key] for key in keys} | {own_name(name, keys): kind for name, kind in fields.items()}
    key_parts, zone = len(keys), ZoneInfo(grain.timezone)
    minute = lru_cache(lambda moment: f"{datetime.fromisoformat(moment).astimezone(zone):%Y-%m-%d %H:%M}")
    for row in map(tuple, _sorted_rows(entries_df, read, order)):
        entry = dict(zip(fields, row[key_parts:], strict=True))
        change = _change(entry, types.get(entry["column"], ""))
        source = " ".join(filter(None, [entry["source"], (entry["cell"] or "").rpartition("!")[2]]))
        why = entry["withdrawn_reason"] or entry["reason"] or ""
        asked_by = f" ({entry['requested_by']})" if entry["requested_by"] else ""
        yield (
            key_text(row[:key_parts]),
            minute(entry["effective_timestamp"]) if grain.has_times else entry["effective_date"],
            entry["column"],
            change,
            entry["status"],
            source,
            _cut(why + asked_by),
            f"{minute(entry['recorded_at'])} {entry['recorded_by']}",
        )


def _change(entry: Mapping[str, Any], kind: str) -> str:
    """Say in a few characters what an entry of the log did to a column of the type `kind`."""

    def shown(name: str, signed: bool = False) -> str:
        text = entry[name]
        if text is None or not is_numeric(kind):
            return "NULL" if text is None else _cut(text, _LONGEST // 2)
        return amount_text(text, kind, signed)

    op, has_outcome = entry["op"], entry["status"] not in ("replaced", "retracted", "waiting")
    if op in ("enter", "leave"):
        return f"{op}s"
    if op == "rekey":
        return f"{entry['old_value']} becomes {entry['new_value']}"
    if op == "open":
        return f"opens at {shown('new_value')}"
    if op == "add":
        return shown("value", signed=True) + (f" = {shown('new_value')}" if has_outcome else "")
    if op == "set" and (not has_outcome or entry["status"] == "held"):
        return f"set {shown('value')}"
    return f"{shown('old_value')} -> {shown('new_value')}"


def _cut(text: str, longest: int = _LONGEST) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
