"""Reads the worksheets of an Excel workbook as rows of cells."""

import math
import posixpath
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, cast
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile

from defusedxml import DefusedXmlException
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.packaging.workbook import WorkbookPackage
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, VALUE_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS

from clinical_scd2.readers.errors import FileError, too_large
from clinical_scd2.readers.formats.grid import Area, Cell, Number, Row, Sheet, Unreadable, check_size, column_letters
from clinical_scd2.readers.formats.number_formats import BUILT_IN_FORMATS, NumberFormat, number_format
from clinical_scd2.readers.formats.xlsx.archive import Archive

MAX_CELL_CHARACTERS = 1_000_000
NS = f"{{{SHEET_MAIN_NS}}}"
_RAISED = f"{NS}rPr/{NS}vertAlign[@val='superscript']"
_GENERAL = NumberFormat()
_LAST_MOMENT = datetime.combine(date.max, time(23, 59, 59))
_COLUMNS = 16_384
_SUM = re.compile(r"[=+]?(?:SUM\(|SUBTOTAL\(\d+,)(?:\$?(?P<column>[A-Z]+)\$?\d+[:)]|\w*\[)")
_BROKEN_ARCHIVE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_BROKEN_XML = (ParseError, LookupError, ValueError, TypeError, OverflowError)


def read_xlsx(data: bytes) -> list[Sheet]:
    """Read every worksheet, hidden ones too. Charts and macros are never opened."""
    try:
        return _worksheets(Archive(data))
    except DefusedXmlException:
        raise FileError("xlsx_entities") from None
    except (*_BROKEN_ARCHIVE, *_BROKEN_XML) as error:
        raise FileError("xlsx_damaged", error=str(error)[:80]) from None


def _worksheets(archive: Archive) -> list[Sheet]:
    main = dict(_links(archive, "").values()).get("officeDocument", "xl/workbook.xml")
    needed = "sheets sheet name state id sheetId workbookPr date1904 calcPr calcMode fullCalcOnLoad calcCompleted"
    if main not in archive or not (tree := archive.tree(main, needed)).tag.endswith("workbook"):
        raise FileError("xlsx_no_workbook")
    workbook: Any = WorkbookPackage.from_tree(tree)
    links = _links(archive, main)
    sheets = [(tab, links[tab.id][1]) for tab in workbook.sheets if tab.id and links[tab.id][0] == "worksheet"]
    archive.check_size([part for _, part in sheets])
    # openpyxl takes an absent fullCalcOnLoad for true.
    calculation: dict[str, str] = next((each.attrib for each in tree.iterfind("{*}calcPr")), {})
    book = WorkbookStyles(
        epoch=MAC_EPOCH if workbook.properties.date1904 else WINDOWS_EPOCH,
        calculates_on_load=is_true(calculation.get("fullCalcOnLoad")),
        stale=_why_stale(calculation),
    )
    parts = {"sharedStrings": "xl/sharedStrings.xml", "styles": ""} | dict(links.values())
    if parts["sharedStrings"] in archive:
        for _, element in archive.elements(parts["sharedStrings"], ["si"]):
            book.strings.append(text_of(element))
            check_size(0, len(book.strings))
    if parts["styles"] in archive:
        needed = "numFmts numFmt numFmtId formatCode fonts font strike val cellXfs xf fontId"
        _add_styles(book, Stylesheet.from_tree(archive.tree(parts["styles"], needed)))
    return [SheetReader(book).read(archive, part, unescaped(tab.name), tab.state) for tab, part in sheets]


@dataclass
class WorkbookStyles:
    """What the sheets of a workbook share. `formats` and `struck` go by style number."""

    epoch: datetime
    calculates_on_load: bool
    stale: str | None  # why no formula's result can be trusted, as the code of a finding
    strings: list[Cell] = field(default_factory=list)
    formats: dict[int, NumberFormat] = field(default_factory=dict)
    struck: set[int] = field(default_factory=set)

    def cell(self, value: Any, kind: str, style: int) -> Cell:
        if style in self.struck:
            return value if isinstance(value, Unreadable) else Unreadable(str(value), "cell_struck")
        if kind == "n":
            return self._number(value, self.formats.get(style, _GENERAL))
        if kind == "e":
            return Unreadable(value, "cell_error")
        if kind == "d" and not isinstance(value, datetime):
            return datetime.combine(value, time()) if isinstance(value, date) else str(value)
        return unescaped(value) if kind == "str" else value

    def _number(self, value: float | str, shown_as: NumberFormat) -> Cell:
        if isinstance(value, str) or not math.isfinite(value):
            return Unreadable(str(value), "cell_not_finite")
        if shown_as.kind != "date":
            return Number(float(value), shown_as)
        # Excel counts a 29 February 1900 that never was; below 1 there is only a time of day.
        is_false_leap_day = int(value) == 60 and self.epoch == WINDOWS_EPOCH
        if is_false_leap_day or not 1 <= value <= (_LAST_MOMENT - self.epoch).days + 0.99999:
            return Unreadable(str(value), "cell_false_date")
        return cast(datetime, from_excel(value, self.epoch))


def text_of(string: Element) -> Cell:
    """Read a shared or inline string. openpyxl cannot tell an escape from text that looks like one."""
    text, why = string.findtext(f"{NS}t", ""), None
    for run in string.findall(f"{NS}r"):
        part, strike = run.findtext(f"{NS}t", ""), run.find(f"{NS}rPr/{NS}strike")
        if part.strip() and strike is not None and is_true(strike.get("val", "1")):
            why = "cell_partly_struck"
        elif (text[-1:] + part[:1]).isdecimal() and text and run.find(_RAISED) is not None:
            why = "cell_footnote_mark"
        text = limited(text + part)
    text = unescaped(limited(text))
    return Unreadable(text, why) if why else text


def limited(text: str) -> str:
    if len(text) > MAX_CELL_CHARACTERS:
        raise too_large(MAX_CELL_CHARACTERS, "characters in a cell")
    return text


def unescaped(text: str) -> str:
    """Decode escapes such as `_x000D_`. Two of them may be the halves of one character."""
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "_x" in text else text


def is_true(flag: str | None) -> bool:
    return flag in ("1", "true")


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
        """Return the row, the column and the value of a filled cell."""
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
        """Return a formula's stored result. Those that cannot be trusted are noted for `_finish`."""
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


def _why_stale(calculation: dict[str, str]) -> str | None:
    if calculation.get("calcMode") == "manual":
        return "formula_manual"
    return None if is_true(calculation.get("calcCompleted", "1")) else "formula_interrupted"


def _links(archive: Any, part: str) -> dict[Any, tuple[str, str]]:
    """Return, by id, the kind and name of each part that `part` refers to. The part "" is the archive itself."""
    links = get_dependents(archive, listing) if (listing := get_rels_path(part)) in archive else ()
    return {link.Id: (posixpath.basename(link.Type), link.target) for link in links}


def _add_styles(book: WorkbookStyles, styles: Any) -> None:
    codes = BUILT_IN_FORMATS | styles.custom_formats
    struck_fonts = {at for at, font in enumerate(styles.fonts) if font.strike}
    for at, style in enumerate(styles.cellXfs.xf):
        book.formats[at] = number_format(codes.get(style.numFmtId, "General"))
        if style.fontId in struck_fonts:
            book.struck.add(at)
