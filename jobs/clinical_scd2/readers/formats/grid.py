"""Describes a file as rows of cells, whatever its format."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple

from clinical_scd2.core.findings import Finding
from clinical_scd2.readers.errors import CellError, FileError, too_large
from clinical_scd2.readers.formats.number_formats import NumberFormat

MAX_ROWS = 200_000
MAX_CELLS = 4_000_000
MAX_COLUMNS = 2_000  # with a header
MAX_FAULTS = 10_000  # past this many problems, reading on helps nobody
HEADING_ROWS = 100  # how far down an export's header may be
FOOT_ROWS = 30  # how many filled rows its footer may have
TEXT_FORMULA = r'^="([^"]*)"$'

_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\ufeff"
BLANKS = "".join(char for char in map(chr, range(0x3001)) if char.isspace()) + _INVISIBLE


Faults = dict[tuple[int, int], CellError]  # by row and column


class Number(NamedTuple):
    """A numeric cell. `is_sum` marks a SUM or SUBTOTAL over the cell's own column."""

    value: float
    format: NumberFormat
    is_sum: bool = False


class Unreadable(NamedTuple):
    """A cell that has no value to trust, such as an error. It matters only if its column is read.

    `why` is the code of the finding.
    """

    shown: str
    why: str
    is_sum: bool = False

    def error(self) -> CellError:
        return CellError(self.why, text=self.shown)


Cell = str | bool | datetime | Number | Unreadable


class Area(NamedTuple):
    """A block of cells: rows count from 1 and columns from 0, both ends included."""

    top: int
    left: int
    bottom: int
    right: int

    def __str__(self) -> str:
        return f"{column_letters(self.left)}{self.top}:{column_letters(self.right)}{self.bottom}"


@dataclass(slots=True)
class Row:
    """The filled cells of a row, by column. `width` is a CSV row's number of fields."""

    number: int
    cells: dict[int, Cell]
    hidden: bool = False
    merges: tuple[Area, ...] = ()
    width: int = 0


@dataclass(frozen=True)
class Sheet:
    """The filled rows of a worksheet, in order. A CSV file is one sheet, with a delimiter and no name."""

    name: str
    rows: list[Row]
    hidden: bool = False
    hidden_columns: Collection[int] = ()
    delimiter: str = ""

    def place(self, row: int, column: int) -> str:
        cell = f"{column_letters(column)}{row}"
        return f"{self.name}!{cell}" if self.name else cell

    def findings(self, faults: Faults) -> list[Finding]:
        return [faults[at].finding(self.place(*at)) for at in sorted(faults)]


@cache
def column_letters(column: int) -> str:
    rest, last = divmod(column, 26)
    return (column_letters(rest - 1) if rest else "") + chr(ord("A") + last)


def trim(text: str) -> str:
    """Return `text` without the spaces around it, no-break and zero-width ones included."""
    return text.strip() if text.isascii() else text.strip(BLANKS)


def unwrapped(text: str) -> str:
    """Return the text inside a formula such as ="0042", which programs write so that a spreadsheet leaves it alone."""
    return found[1] if text.startswith('="') and (found := re.fullmatch(TEXT_FORMULA, text)) else text


def unguarded(text: str) -> str:
    """Return a number or date without what keeps a spreadsheet from evaluating it, as in '-47.50 and ="2026-04-11"."""
    return unwrapped(text).removeprefix("'")


def as_key(text: str) -> str:
    """Return a key as a spreadsheet shows it. An apostrophe guards only digits, since a name may start with one."""
    text = trim(unwrapped(trim(text)))
    return text[1:] if text.startswith("'") and text[1:2].isdecimal() else text


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not trim(cell)


def filled(row: Row) -> dict[int, Cell]:
    """Return the cells that hold more than spaces."""
    return {at: cell for at, cell in row.cells.items() if not isinstance(cell, str) or trim(cell)}


def check_width(header: Row) -> None:
    if len(header.cells) > MAX_COLUMNS:
        raise FileError("file_too_wide", columns=len(header.cells), limit=MAX_COLUMNS)


def check_size(rows: int, cells: int) -> None:
    if rows > MAX_ROWS + 1:  # the header is free
        raise too_large(MAX_ROWS, "rows")
    if cells > MAX_CELLS:
        raise too_large(MAX_CELLS, "filled cells")
