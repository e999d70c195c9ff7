"""One worksheet's XML as rows. Cells are placed by their own references, so a wrong size tag is harmless."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache

from clinical_scd2.readers.formats.grid import Area, Cell, Number, Row, Sheet, Unreadable, check_size, column_letters
from clinical_scd2.readers.formats.xlsx.package import Package, scan
from clinical_scd2.readers.formats.xlsx.stored import Book, is_true
from clinical_scd2.readers.formats.xlsx.strings import TAGS, TextScanner

_COLUMNS = 16_384
_SUM = re.compile(r"[=+]?(?:SUM\(|SUBTOTAL\(\d+,)(?:\$?(?P<column>[A-Z]+)\$?\d+[:)]|\w*\[)")
# A row that is only formatted, of which there may be a million. The next row's own number makes it needless.
_EMPTY_ROW = re.compile(rb'<row r="[^<>]*+>(?:(?<=/>)|(?:<c [^<>]*+(?<=/)>)*+</row>)(?=<row r=")')
_NO_RESULT, _ONLY_ZERO, _BY_HAND = "formula_not_calculated", "formula_only_zero", "formula_manual"


def read_sheet(package: Package, part: str, book: Book, name: str, hidden: bool) -> Sheet:
    scanner = _SheetScanner(book)
    chunks = (_EMPTY_ROW.sub(b"", chunk) for chunk in package.chunks(part))
    scan(chunks, scanner.start, scanner.end, scanner.gather)
    return Sheet(name, scanner.finish(), hidden, scanner.hidden_columns)


class _SheetScanner(TextScanner):
    def __init__(self, book: Book) -> None:
        super().__init__()
        self.hidden_columns: set[int] = set()
        self._book = book
        self._rows: dict[int, Row] = {}
        self._filled = 0
        self._merges: list[Area] = []
        self._zero_results: list[Area] = []
        self._doubted: list[tuple[Area, str]] = []
        self._has_real_result = False
        self._row_hidden = False
        self._row, self._column = 0, -1
        self._cell: dict[str, str] = {}
        self._formula: dict[str, str] | None = None
        self._is_sum = self._has_value = False

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag = TAGS.get(name)
        if tag == "c":
            self._cell, self._formula, self._has_value, self.text = attributes, None, False, ""
            if reference := attributes.get("r"):
                self._row, self._column = _position(reference)
            else:
                self._column += 1
        elif tag == "v" or tag == "t":
            self._has_value = True
            self.gathering = not self.phonetic
        elif tag == "is":
            self.text = ""  # some programs store a number before the text that they show
        elif tag == "row":
            self._row, self._column = int(float(attributes.get("r", self._row + 1))), -1
            self._row_hidden = _is_hidden(attributes, "ht")
        elif tag == "f":
            self._formula, self.gathering = attributes, True
        elif tag == "rPh":
            self.phonetic = True
        elif tag == "mergeCell":
            self._merges.append(_area(attributes["ref"]))
            check_size(0, len(self._merges))
        elif tag == "col" and _is_hidden(attributes, "width"):
            self.hidden_columns.update(range(max(int(attributes["min"]) - 1, 0), min(int(attributes["max"]), _COLUMNS)))

    def end(self, name: str) -> None:
        self.gathering = False
        tag = TAGS.get(name)
        if tag == "c":
            kind = self._cell.get("t", "n")
            cell = self._book.cell(kind, self._cell.get("s", "0"), self.text) if self.text else ""
            if self._formula is not None:
                cell = self._result(cell, kind, self._formula.get("ref") if self._formula.get("t") == "array" else None)
            if cell != "":
                self._keep(cell)
        elif tag == "f":
            summed, self.text = _SUM.match(self.text), ""
            self._is_sum = summed is not None and summed["column"] in (None, column_letters(self._column))
        elif tag == "rPh":
            self.phonetic = False

    def finish(self) -> list[Row]:
        rows = [self._rows[number] for number in sorted(self._rows)]
        # Libraries store 0 for a formula. They flag the workbook, but a conversion may drop the flag.
        if self._book.calculates_on_load or not self._has_real_result:
            self._doubted += [(area, _ONLY_ZERO) for area in self._zero_results]
        for area, why in self._doubted:
            for row in _rows_in(rows, area):
                for column in _filled_in(row, area):
                    row.cells[column] = Unreadable("", why, getattr(row.cells[column], "is_sum", False))
        for area in self._merges:
            self._merge(rows, area)
        return [row for row in rows if row.cells]

    def _keep(self, cell: Cell) -> None:
        row = self._rows.get(self._row)
        if row is None:
            row = self._rows[self._row] = Row(self._row, {}, self._row_hidden)
        row.cells[self._column] = cell
        self._filled += 1
        if not self._filled % 4096:
            check_size(len(self._rows), self._filled)

    def _result(self, cell: Cell, kind: str, array: str | None) -> Cell:
        """A formula's stored result. Those that cannot be trusted are noted for `finish`."""
        area = _area(array) if array else Area(self._row, self._column, self._row, self._column)
        if cell == "" and not (kind == "str" and self._has_value):
            self._doubted.append((area, _NO_RESULT))
            return Unreadable("", _NO_RESULT, self._is_sum)
        if self._book.calculates_by_hand:
            self._doubted.append((area, _BY_HAND))
            cell = cell or Unreadable("", _BY_HAND)
        elif self.text == "0" and kind != "b":
            self._zero_results.append(area)
        else:
            self._has_real_result = True
        return cell._replace(is_sum=True) if self._is_sum and isinstance(cell, Number) else cell

    def _merge(self, rows: list[Row], area: Area) -> None:
        """Drops what lies unseen under a merged cell, and tells its rows if it shows a value."""
        shows_value = area.top in self._rows and area.left in self._rows[area.top].cells
        for row in _rows_in(rows, area):
            for column in _filled_in(row, area):
                if (row.number, column) != (area.top, area.left):
                    del row.cells[column]
            if shows_value:
                row.merges += (area,)


def _rows_in(rows: list[Row], area: Area) -> Iterator[Row]:
    first = bisect_left(rows, area.top, key=lambda row: row.number)
    return (rows[at] for at in range(first, bisect_right(rows, area.bottom, key=lambda row: row.number)))


def _filled_in(row: Row, area: Area) -> list[int]:
    return [column for column in row.cells if area.left <= column <= area.right]


def _is_hidden(attributes: dict[str, str], size: str) -> bool:
    return is_true(attributes.get("hidden")) or float(attributes.get(size) or 1) == 0


def _area(reference: str) -> Area:
    first, _, last = reference.replace("$", "").partition(":")
    return Area(*_position(first), *_position(last or first))


def _position(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), _column_number(letters)


@cache
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"{letters[:10]} is not a column")
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters.upper()))) - 1
