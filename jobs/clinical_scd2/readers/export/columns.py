"""Reads an export's columns as text that casts exactly to their types."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import (
    BLANKS,
    Cell,
    Faults,
    Row,
    Unreadable,
    as_key,
    column_letters,
    is_blank,
    trim,
)
from clinical_scd2.readers.tables.cell_kinds import is_null_mark
from clinical_scd2.readers.values.cells import DATE_TYPES, Reader, shown
from clinical_scd2.readers.values.numbers import bounds

_ONLY_ZEROS = re.compile(r"0[0 ./:+TZ-]*(?:[AP]M|UTC)?")  # in a column of dates, this is no date


def column_names(header: Row, known: Iterable[str], renamed: Mapping[str, str], faults: Faults) -> dict[int, str]:
    """Return the name of each column that has a header, in its `known` spelling or as it was `renamed`."""
    spellings = {name_form(name): name for name in known}
    forms = {name_form(trim(shown(cell))) for cell in header.cells.values()}
    spellings |= {old: new for old, new in renamed.items() if name_form(new) not in forms}
    names: dict[int, str] = {}
    firsts: dict[str, int] = {}
    for at, cell in sorted(header.cells.items()):
        label = trim(shown(cell))
        if isinstance(cell, Unreadable):
            faults[header.number, at] = cell.error()
        elif label and (first := firsts.setdefault(name_form(label), at)) != at:
            faults[header.number, at] = CellError("header_twice", label=label, other=column_letters(first))
        elif label:
            names[at] = spellings.get(name_form(label), label)
    return names


class Column:
    def __init__(self, name: str, type_: str, read: Reader, *, is_key: bool, is_padded: bool = False) -> None:
        self.name, self.type, self._read, self._is_key = name, type_, read, is_key
        self._is_trimmed = is_key or is_padded

    def cast(self, fields: pa.Array) -> pa.Array | None:
        """Return quickly what `read` would give, if all the fields are as a program writes them. Otherwise None."""
        fields = pc.utf8_trim(fields, BLANKS) if self._is_trimmed else fields
        fields = pc.if_else(pc.equal(fields, ""), None, fields)
        if self._is_key and (fields.null_count or _any_match(fields, "^['=]")):
            return None
        if self.type == "date" and _all_match(fields, r"[1-9]\d{3}-\d\d-\d\d"):
            with suppress(pa.ArrowInvalid):
                return fields.cast(pa.date32()).cast(pa.string())
        if is_numeric(self.type) and _all_match(fields, _plain_number(self.type)):
            return pc.replace_substring_regex(fields, r"\.0+$|(\.[1-9])0$", r"\1")
        return fields if self.type == "string" else None

    def read(self, cells: Sequence[Cell]) -> tuple[pa.Array, Mapping[int, CellError]]:
        """Return the cells' values, and the faults by position."""
        values: dict[Cell, str | None] = {}
        faults: dict[Cell, CellError] = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = self.value(cell)
            except CellError as error:
                faults[cell] = error
        found = {at: faults[cell] for at, cell in enumerate(cells) if cell in faults} if faults else {}
        return pa.array(list(map(values.get, cells)), pa.string()), found

    def value(self, cell: Cell) -> str | None:
        text = "" if self._is_null(cell) else self._read(cell)
        if self._is_key and not (text := as_key(text)):
            raise CellError("export_key_empty", column=self.name)
        return (trim(text) if self._is_trimmed else text) or None

    def _is_null(self, cell: Cell) -> bool:
        if self.type == "string":
            return False
        is_zero_date = self.type in DATE_TYPES and _ONLY_ZEROS.fullmatch(trim(shown(cell)))
        return is_blank(cell) or is_null_mark(cell) or bool(is_zero_date)


def _any_match(fields: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(fields, pattern)).as_py())


def _all_match(fields: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(fields, f"^(?:{pattern})$"), min_count=0).as_py())


def _plain_number(type_: str) -> str:
    """Return a pattern for numbers that surely fit, with too few decimals to be taken for thousands."""
    _, greatest, scale = bounds(type_)
    digits = min(greatest.adjusted(), 38)
    whole = rf"0|-?[1-9]\d{{0,{digits - 1}}}" if digits > 0 else "0"
    decimals = 2 if scale is None else min(scale, 2)
    return rf"(?:{whole})(?:\.\d{{1,{decimals}}})?" if decimals else whole
