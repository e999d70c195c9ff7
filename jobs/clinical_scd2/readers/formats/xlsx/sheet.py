"""One worksheet as rows. Cells are placed by their own references, so a wrong size tag is harmless."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, cast
from xml.etree.ElementTree import Element

from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, VALUE_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange

from clinical_scd2.readers.formats.grid import Area, Cell, Number, Row, Sheet, Unreadable, check_size, column_letters
from clinical_scd2.readers.formats.xlsx.archive import Archive
from clinical_scd2.readers.formats.xlsx.cells import WorkbookStyles, is_true, limited, text_of

_COLUMNS = 16_384
_SUM = re.compile(r"[=+]?(?:SUM\(|SUBTOTAL\(\d+,)(?:\$?(?P<column>[A-Z]+)\$?\d+[:)]|\w*\[)")


class SheetReader:
    """Reads with openpyxl's parser, and notes what it does not: which results of formulas cannot be trusted."""

    def __init__(self, book: WorkbookStyles) -> None:
        self._parser: Any = WorkSheetParser("", cast(list[str], book.strings), data_only=True)
        self._book = book
        self._rows: dict[int, Row] = {}
        self._zero_results: list[Area] = []
        self._doubted: list[tuple[Area, str]] = []
        self._has_real_result = False

    def read(self, archive: Archive, part: str, name: str, state: str | None) -> Sheet:
        hidden_columns: set[int] = set()
        merges: list[Area] = []
        filled = 0
        for tag, element in archive.elements(part, ["row", "col", "mergeCell"]):
            if tag == "row":
                self._parser.parse_row(Element(tag, r=element.attrib["r"]) if "r" in element.attrib else Element(tag))
                for number, column, cell in filter(None, map(self._cell, element)):
                    if number not in self._rows:
                        self._rows[number] = Row(number, {}, _is_hidden(element, "ht"))
                    self._rows[number].cells[column] = cell
                    filled += 1
            elif tag == "mergeCell":
                merges.append(_area(element.attrib["ref"]))
            elif _is_hidden(element, "width"):
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                hidden_columns.update(range(max(first - 1, 0), min(last, _COLUMNS)))
            check_size(len(self._rows), max(filled, len(merges)))
        return Sheet(name, self._finish(merges), state not in ("visible", None), hidden_columns)

    def _cell(self, element: Element) -> tuple[int, int, Cell] | None:
        """The row, the column and the value of a filled cell."""
        kind, stored = element.get("t", "n"), element.findtext(VALUE_TAG)
        value: Any = limited(stored or "")
        if (inline := element.find(INLINE_STRING)) is not None:
            kind, value = "s", text_of(inline)
            element.remove(inline)
        before = self._parser.col_counter
        try:
            found = self._parser.parse_cell(element)
            value = value if found["value"] is None or inline is not None else found["value"]
        except ValueError:  # a value such as NaN, which matters only if its column is read
            self._parser.col_counter = before
            found = self._parser.parse_cell(Element("c", element.attrib))
            value = is_true(value.strip()) if kind == "b" else value
        row, column = found["row"], found["column"] - 1
        cell = "" if value == "" else self._book.cell(value, kind, found["style_id"] or 0)
        if (formula := element.find(FORMULA_TAG)) is not None:
            area = _area(formula.attrib["ref"]) if formula.get("t") == "array" else Area(row, column, row, column)
            cell = self._result(cell, area, kind, stored)
            summed = _SUM.match(formula.text or "")
            if summed and summed["column"] in (None, column_letters(column)) and isinstance(cell, Number | Unreadable):
                cell = cell._replace(is_sum=True)
        return None if cell == "" else (row, column, cell)

    def _result(self, cell: Cell, area: Area, kind: str, stored: str | None) -> Cell:
        """A formula's stored result. Those that cannot be trusted are noted for `_finish`."""
        is_missing = cell == "" and not (kind == "str" and stored == "")
        if why := "formula_not_calculated" if is_missing else self._book.stale:
            self._doubted.append((area, why))
            return Unreadable("", why)
        if stored == "0" and kind != "b":
            self._zero_results.append(area)
        else:
            self._has_real_result = True
        return cell

    def _finish(self, merges: list[Area]) -> list[Row]:
        rows = [self._rows[number] for number in sorted(self._rows)]
        # Libraries store 0 for a formula. They flag the workbook, but a conversion may drop the flag.
        if self._book.calculates_on_load or not self._has_real_result:
            self._doubted += [(area, "formula_only_zero") for area in self._zero_results]
        for area, why in self._doubted:
            for row, columns in _filled_in(rows, area):
                row.cells |= {at: Unreadable("", why, getattr(row.cells[at], "is_sum", False)) for at in columns}
        # What lies unseen under a merged cell is dropped. Its rows are told if it shows a value.
        for area in merges:
            shows_value = area.top in self._rows and area.left in self._rows[area.top].cells
            for row, columns in _filled_in(rows, area):
                for at in (at for at in columns if (row.number, at) != (area.top, area.left)):
                    del row.cells[at]
                row.merges += (area,) * shows_value
        return [row for row in rows if row.cells]


def _filled_in(rows: list[Row], area: Area) -> Iterator[tuple[Row, list[int]]]:
    first = bisect_left(rows, area.top, key=lambda row: row.number)
    for row in rows[first : bisect_right(rows, area.bottom, key=lambda row: row.number)]:
        yield row, [column for column in row.cells if area.left <= column <= area.right]


def _is_hidden(element: Element, size: str) -> bool:
    return is_true(element.get("hidden")) or float(element.get(size) or 1) == 0


def _area(reference: str) -> Area:
    cells = CellRange(reference)
    return Area(cells.min_row, cells.min_col - 1, cells.max_row, cells.max_col - 1)
