"""Lays out records as aligned text."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len

from clinical_scd2.core.text import printable

Record = Sequence[Any]
_ROWS_MEASURED = 1000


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
