"""Lays out records as aligned text, or as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any, TextIO

from rich.cells import cell_len

from clinical_scd2.core.text import printable

Record = Sequence[Any]
_ROWS_MEASURED = 1000
_FORMULA = re.compile(r"\s*[=@+-]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def cell_text(value: Any, separators: bool = False) -> str:
    if separators and isinstance(value, Decimal):
        return f"{value:,f}"
    return "" if value is None else f"{value:f}" if isinstance(value, Decimal) else printable(str(value))


def table_lines(columns: Sequence[str], records: Iterable[Record], *, separators: bool = False) -> Iterator[str]:
    """Yield one line a record, never wrapped or cut. The first rows set the widths, so that the rest can stream."""
    rest = iter(records)
    first = list(islice(rest, _ROWS_MEASURED))
    places = range(len(columns))
    widths = [max(map(cell_len, {cell_text(record[at], separators) for record in (columns, *first)})) for at in places]
    numeric = [any(isinstance(record[at], int | float | Decimal) for record in first) for at in places]
    layout = [(str.rjust if right else str.ljust, width) for width, right in zip(widths, numeric, strict=True)]
    for record in chain([columns, ["-" * width for width in widths]], first, rest):
        cells = []
        for value, (aligned, width) in zip(record, layout, strict=True):
            text = cell_text(value, separators)
            cells.append(aligned(text, width if text.isascii() else width + len(text) - cell_len(text)))
        yield "  ".join(cells).rstrip()


def write_csv(stream: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_csv_field, row) for row in chain([columns], records))


def _csv_field(value: Any) -> str:
    """Spell a value for CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return cell_text(value)
    is_formula = _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value)
    return ("'" if is_formula else "") + printable(value, keep="\t\r\n" if "\n" in value else "\t")
