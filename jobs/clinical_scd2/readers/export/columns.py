"""Reads an export's columns as text that casts exactly to their types."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.export.blocks import null_if_empty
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
_ISO_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_ISO_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
_ISO_MOMENT = rf"^(?P<day>{_ISO_DAY})[ T](?P<clock>{_ISO_CLOCK})(?P<zone>Z|[+-]\d\d(?::?\d\d)?|)$"
_MAY_BE_THOUSANDS = r"^-?\d{1,3}[.,]\d{3}$"
_DATES_REMEMBERED = 2**14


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
        self._remembered = lru_cache(_DATES_REMEMBERED)(self.value) if type_ in DATE_TYPES else self.value

    def read_fields(self, fields: pa.Array) -> tuple[pa.Array, Mapping[int, CellError]]:
        """Return what `read` would, but look only at the distinct fields that are not as a program writes them."""
        fields = null_if_empty(pc.utf8_trim(fields, BLANKS)) if self._is_trimmed else fields
        if self._is_key and (fields.null_count or any(pc.any(pc.starts_with(fields, mark)).as_py() for mark in "'=")):
            return self.read(fields.fill_null("").to_pylist())
        plain = self._plain(fields)
        if plain.null_count == fields.null_count:
            return plain, {}
        values, faults = self._read_distinct(pc.if_else(plain.is_null(), fields, None))
        return pc.coalesce(plain, values), faults

    def read(self, cells: Sequence[Cell]) -> tuple[pa.Array, Mapping[int, CellError]]:
        """Return the cells' values, and the faults by position."""
        values: dict[Cell, str | None] = {}
        faults: dict[Cell, CellError] = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = self._remembered(cell)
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

    def _read_distinct(self, fields: pa.Array) -> tuple[pa.Array, Mapping[int, CellError]]:
        encoded = fields.dictionary_encode()
        values, faults = self.read(encoded.dictionary.to_pylist())
        indices = enumerate(encoded.indices.to_pylist() if faults else ())
        return values.take(encoded.indices), {at: faults[index] for at, index in indices if index in faults}

    def _plain(self, fields: pa.Array) -> pa.Array:
        """Return the values of the fields that are as a program writes them, and NULL for the others."""
        if self.type == "string":
            return fields
        if is_numeric(self.type):
            return _plain_numbers(fields, self.type)
        if self.type == "date":
            with suppress(pa.ArrowInvalid):  # the calendar lacks one of them
                return _matching(fields, _ISO_DAY).cast(pa.date32()).cast(pa.string())
        elif self.type in DATE_TYPES:
            return self._plain_moments(fields)
        return pa.nulls(len(fields), pa.string())

    def _plain_moments(self, fields: pa.Array) -> pa.Array:
        """Read ISO times by their day: if it starts and ends with one offset, or with none, so do all its times."""
        day, clock, zone = pc.extract_regex(fields, _ISO_MOMENT).flatten()
        ends = (pc.binary_join_element_wise(day, end, zone, "") for end in (" 00:00:00", " 23:59:59"))
        first, last = (pc.utf8_slice_codeunits(self._read_distinct(end)[0], len("2026-04-11 00:00:00")) for end in ends)
        return pc.binary_join_element_wise(day, " ", clock, pc.if_else(pc.equal(first, last), first, None), "")


def _matching(fields: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(fields, f"^(?:{pattern})$"), fields, None)


def _plain_numbers(fields: pa.Array, type_: str) -> pa.Array:
    """Return the plain digits of the numbers that have one reading and surely fit, and NULL for the others."""
    clear = pc.if_else(pc.match_substring_regex(fields, _MAY_BE_THOUSANDS), None, fields)
    digits = pc.replace_substring(_matching(clear, _number_pattern(type_, ".", ",")), ",", "")
    if digits.null_count > clear.null_count:
        with_comma = pc.replace_substring(_matching(clear, _number_pattern(type_, ",", ".")), ".", "")
        digits = pc.coalesce(digits, pc.replace_substring(with_comma, ",", "."))
    digits = pc.if_else(pc.match_substring(digits, "."), pc.ascii_rtrim(pc.ascii_rtrim(digits, "0"), "."), digits)
    return pc.if_else(pc.equal(digits, "-0"), "0", digits)


def _number_pattern(type_: str, mark: str, separator: str) -> str:
    """Return a pattern for numbers that surely fit. One with a `separator` of thousands must have decimals."""
    _, greatest, scale = bounds(type_)
    digits, scale = min(greatest.adjusted(), 38), 38 if scale is None else scale
    decimals = rf"[{mark}]\d{{1,{scale}}}0{{0,9}}" if scale else f"[{mark}]0{{1,9}}"
    whole = rf"0|[1-9]\d{{0,{digits - 1}}}" if digits > 0 else "0"
    grouped = rf"|[1-9]\d{{0,2}}(?:[{separator}]\d{{3}}){{1,{digits // 3 - 1}}}{decimals}" if digits >= 6 else ""
    return rf"-?(?:(?:{whole})(?:{decimals})?{grouped})"
