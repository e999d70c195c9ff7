"""What is hidden, merged or out of place in a table of changes."""

import re
from collections.abc import Collection

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Faults, Row, Sheet, is_blank
from clinical_scd2.readers.tables.cell_kinds import may_be_amount
from clinical_scd2.readers.workbook.headers import EFFECTIVE_DATE, Header

_SPLIT_AMOUNT = re.compile(r"\D{0,4}\d+,\d{1,3}(\.\d+)?\D{0,4}")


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
            faults[header.row.number, at] = CellError("header_not_compared", column=header.uncompared[at])
        if not edited:
            return faults
        for at in (*edited, header.details.get(EFFECTIVE_DATE, -1)):
            if at in self._sheet.hidden_columns and at in cells:
                faults[header.row.number, at] = CellError("hidden_column")
        if self._sheet.hidden:
            faults[header.row.number, self._key_column] = CellError("hidden_sheet")
        if row.hidden:
            faults[row.number, self._key_column] = CellError("hidden_row")
        return faults

    def misplaced(self, row: Row, cells: dict[int, Cell], edited: list[int]) -> Faults:
        """Why a row's cells cannot be taken to belong to the headers above them. Text beside the table is a note."""
        header, faults = self._header, {}
        for at in cells.keys() - self._headed:
            if row.width and at > self._last:
                faults[row.number, at] = CellError("field_past_header")
            elif at > self._first and self._key_column in cells and may_be_amount(cells[at]):
                faults[row.number, at] = CellError("number_without_header")
        if edited and not faults and row.width != header.row.width and self._is_shifted(row):
            faults[row.number, edited[0]] = CellError("row_shifted", fields=row.width, header=header.row.width)
        for area in row.merges:
            watched = [*header.targets, *header.keys.values(), *header.details.values()] if edited else header.targets
            if area.top > header.row.number and any(area.left <= at <= area.right for at in watched):
                faults[area.top, area.left] = CellError("cells_merged", text=str(area))
        return faults

    def _is_shifted(self, row: Row) -> bool:
        """Whether a CSV row owes its odd length to a delimiter inside a value, as in an unquoted 1,200."""
        if row.width > self._header.row.width and not self._rows_are_even:
            return True
        pairs = (f"{row.cells.get(at, '')}{self._sheet.delimiter}{row.cells.get(at + 1, '')}" for at in self._amounts)
        return any(map(_SPLIT_AMOUNT.fullmatch, pairs))
