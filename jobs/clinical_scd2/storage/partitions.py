"""Gives folders such as `year=2026` the types and values that Spark infers, for an engine that infers none."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa

from clinical_scd2.core.location import Location

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_DAY = re.compile(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}")
# Spark can take none of these for a number or a time, and one of them makes the whole column text.
_SURELY_TEXT = re.compile(r"(?!NaN|Infinity|T[0-9])[^\W\d].*|[0-9]{4}-(?:[0-9]{2}|[QW][0-9]+)")


def partitions_of(file: Location, folder: Location) -> list[str]:
    """Return the names such as `year=2026` on the way from a `folder` to its `file`."""
    return [name for name in file.parts[len(folder.parts) : -1] if "=" in name]


def partition_columns(folder: Location, files: Sequence[Location]) -> dict[str, pa.Array | None]:
    """Return each partition's value for each of the `files`, or None where Spark's reading is not known exactly."""
    pairs = [[name.split("=", 1) for name in partitions_of(file, folder)] for file in files]
    layouts = [[name for name, _ in own] for own in pairs]
    names = list(dict.fromkeys(name for layout in layouts for name in layout))
    if any(layout != names for layout in layouts):
        return dict.fromkeys(names)
    texts = {name: [own[at][1] for own in pairs] for at, name in enumerate(names)}
    return {name: _typed(texts[name]) if _NAME.fullmatch(name) else None for name in names}


def _typed(texts: list[str]) -> pa.Array | None:
    known = set(texts) - {_NULL}
    if not known or not all(text and text.isprintable() for text in known):
        return None
    # Spark unescapes each byte by itself.
    values = pa.array([None if text == _NULL else unquote(text, "latin-1") for text in texts], pa.string())
    if all(map(_WHOLE.fullmatch, known)):
        return values.cast(pa.int32() if all(-(2**31) <= int(text) < 2**31 for text in known) else pa.int64())
    if all(map(_DAY.fullmatch, known)):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.date32())
    return values if any(map(_SURELY_TEXT.fullmatch, known)) else None
