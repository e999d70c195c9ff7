"""Rows that belong to a sheet's layout and not to its data."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Number, Row, Unreadable, is_blank, trim
from clinical_scd2.readers.values.amounts import parse_amount
from clinical_scd2.readers.values.cells import shown

_IDENTIFIER = re.compile(r"(?=.*\d)[\w./-]+")
_TOTAL = re.compile(
    r"((grand|sub|net)[ -]?)?(totals?|totaal|sum|summe|gesamt)( (budget|amount|changes?))?( ?\(.*\))? ?:?",
    re.IGNORECASE,
)


def is_total(row: Row, key_columns: Collection[int], value_columns: Collection[int]) -> bool:
    """Whether a row only sums others: it names no study, has a label such as Total or a SUM, and only figures."""
    cells = {at: cell for at, cell in row.cells.items() if not is_blank(cell)}
    labels = {at for at, cell in cells.items() if isinstance(cell, str) and _TOTAL.fullmatch(trim(cell))}
    has_sum = any(isinstance(cell, Number | Unreadable) and cell.is_sum for cell in cells.values())
    if has_sum:
        labels |= {at for at, cell in cells.items() if isinstance(cell, str) and "total" in cell.lower().split()}
    if not (labels or has_sum) or any(at in cells and at not in labels for at in key_columns):
        return False
    return all(_is_figure(cell) for at, cell in cells.items() if at in value_columns and at not in labels)


def may_be_total(key: Cell) -> bool:
    """A quick test of the first key's cell, which spares most rows `is_total`."""
    if not isinstance(key, str) or (key[-1:].isdigit() and " " not in key):
        return False
    return not trim(key) or "total" in key.lower() or bool(_TOTAL.fullmatch(trim(key)))


def is_banner(row: Row) -> bool:
    """Whether a row is one text merged across columns, as a subheading or a footnote is."""
    if len(row.cells) != 1 or not isinstance(next(iter(row.cells.values())), str):
        return False
    return any(area.top == area.bottom and area.left in row.cells for area in row.merges)


def is_footnote(cells: dict[int, Cell], previous_key: Cell) -> bool:
    """Whether a row's filled `cells` are one phrase, below a study whose key is an identifier."""
    first = next(iter(cells.values()))
    return len(cells) == 1 and len(shown(first).split()) > 1 and _is_identifier(previous_key)


def studies_above(
    rows: Iterable[Row], header: Row, key_columns: Collection[int], value_columns: Collection[int]
) -> list[Row]:
    """Rows above the header that are no titles: they have an identifier under the keys, and a value."""
    return [
        row
        for row in takewhile(lambda row: row.number < header.number, rows)
        if any(_is_identifier(row.cells.get(at, "")) for at in key_columns)
        and any(at in value_columns and not is_blank(cell) for at, cell in row.cells.items())
    ]


def _is_identifier(cell: Cell) -> bool:
    return bool(_IDENTIFIER.fullmatch(trim(shown(cell))[:100]))


def _is_figure(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, Number | Unreadable)
    try:
        parse_amount(trim(cell))
    except CellError:
        return False
    return True
