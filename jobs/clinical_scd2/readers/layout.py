"""What is hidden, merged or out of place in a table of changes."""

import re
from collections.abc import Collection

from clinical_scd2.readers.furniture import merge_fault
from clinical_scd2.readers.grid import Cell, Number, Row, Sheet, is_blank
from clinical_scd2.readers.headers import EFFECTIVE_DATE, Header

Faults = dict[tuple[int, int], str]
_SPLIT_AMOUNT = re.compile(r"\D{0,4}\d+,\d{1,3}(\.\d+)?\D{0,4}")
_QUOTE_IT = 'Quote a value that holds the delimiter, such as "1,200", or add a header.'


class Layout:
    """Checks rows against their header. `cells` are a row's filled cells, and `edited` those that are changes."""

    def __init__(self, sheet: Sheet, header: Header, rows: list[Row], amounts: Collection[int]) -> None:
        self._sheet, self._header, self._amounts = sheet, header, amounts
        self._headed = {at for at, cell in header.row.cells.items() if not is_blank(cell)}
        self._first, self._last = min(self._headed), max(self._headed)
        self._key_column = next(iter(header.keys.values()), self._first)
        self._rows_are_even = len({row.width for row in rows if row.width > 1}) == 1

    def has_no_header(self, column: int) -> bool:
        """Whether a column is in or beside the table without a header. The margin on the left does not count."""
        return column > self._first and column not in self._headed

    def unseen(self, row: Row, cells: dict[int, Cell], edited: list[int]) -> Faults:
        """Changes that the sender may not have seen, or that would have no effect."""
        header, faults = self._header, {}
        for at in cells.keys() & header.uncompared.keys():
            faults[header.row.number, at] = (
                f"{header.uncompared[at]} is not compared, so a workbook cannot change it. "
                "Remove the column, rename it to keep it as a note, or add it to compare_cols."
            )
        if not edited:
            return faults
        for at in (*edited, header.details.get(EFFECTIVE_DATE, -1)):
            if at in self._sheet.hidden_columns and at in cells:
                faults[header.row.number, at] = "this hidden column holds changes. Unhide it, or delete them."
        if self._sheet.hidden:
            faults[header.row.number, self._key_column] = "this hidden sheet holds changes. Unhide it, or delete them."
        if row.hidden:
            faults[row.number, self._key_column] = (
                "this row is hidden or filtered out, but holds a change. Show it to apply it, or delete it."
            )
        return faults

    def misplaced(self, row: Row, cells: dict[int, Cell], edited: list[int]) -> Faults:
        """Why a row's cells cannot be taken to belong to the headers above them. Text beside the table is a note."""
        header, faults = self._header, {}
        for at in cells.keys() - self._headed:
            if row.width and at > self._last:
                faults[row.number, at] = f"this field is past the last header. {_QUOTE_IT}"
            elif at > self._first and self._key_column in cells and isinstance(cells[at], Number):
                faults[row.number, at] = "this number stands under no header. Move it, or give its column a header."
        if edited and not faults and row.width != header.row.width and self._is_shifted(row):
            why = f"this row has {row.width} fields and the header {header.row.width}. {_QUOTE_IT}"
            faults[row.number, edited[0]] = why
        for area in row.merges:
            watched = [*header.edits, *header.keys.values(), *header.details.values()] if edited else header.edits
            if area.top > header.row.number and any(area.left <= at <= area.right for at in watched):
                faults[area.top, area.left] = merge_fault(area)
        return faults

    def _is_shifted(self, row: Row) -> bool:
        """Whether a CSV row owes its odd length to a delimiter inside a value, as in an unquoted 1,200."""
        if row.width > self._header.row.width and not self._rows_are_even:
            return True
        pairs = (f"{row.cells.get(at, '')}{self._sheet.delimiter}{row.cells.get(at + 1, '')}" for at in self._amounts)
        return any(map(_SPLIT_AMOUNT.fullmatch, pairs))
