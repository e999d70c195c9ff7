"""The short way for a CSV column as a program writes it: checked whole, and not a cell at a time."""

import re
from collections.abc import Sequence
from datetime import date

from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.formats.grid import trim
from clinical_scd2.readers.values.numbers import bounds

_TRAILING_ZEROS = re.compile(r"\.0+$|(?<=\.[1-9])0$", re.MULTILINE)


def plain_column(fields: Sequence[str], type_: str, *, is_key: bool) -> Sequence[str | None] | None:
    """What the cell readers would give, if every field is plain for its type. Otherwise None."""
    if type_ == "string":
        values = list(map(trim, fields)) if is_key else fields
    elif type_ == "date" and _are_iso_dates(fields):
        values = fields
    elif is_numeric(type_) and (lines := _lines(fields, _number_pattern(type_))):
        values = _TRAILING_ZEROS.sub("", lines).splitlines()
    else:
        return None
    if "" not in values:
        return values
    return None if is_key else [value or None for value in values]


def _lines(fields: Sequence[str], pattern: str) -> str | None:
    """The fields, one a line, if each is empty or matches."""
    lines = "\n".join(fields) + "\n"
    return lines if lines.count("\n") == len(fields) and re.fullmatch(rf"(?:(?:{pattern})?\n)*+", lines) else None


def _number_pattern(type_: str) -> str:
    """Numbers that surely fit, with too few decimals to be taken for thousands."""
    _, greatest, scale = bounds(type_)
    digits = min(greatest.adjusted(), 38)
    whole = rf"0|-?[1-9][0-9]{{0,{digits - 1}}}" if digits > 0 else "0"
    decimals = 2 if scale is None else min(scale, 2)
    return rf"(?:{whole})(?:\.[0-9]{{1,{decimals}}})?" if decimals else whole


def _are_iso_dates(fields: Sequence[str]) -> bool:
    days = list(set(fields) - {""})
    try:
        list(map(date.fromisoformat, days))
    except ValueError:
        return False
    return _lines(days, "[0-9]{4}-[0-9]{2}-[0-9]{2}") is not None
