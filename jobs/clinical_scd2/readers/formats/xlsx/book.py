"""A workbook's worksheets, with the settings and styles that they need."""

import zlib
from collections.abc import Iterable
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from defusedxml import DefusedXmlException

from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import Sheet, check_size
from clinical_scd2.readers.formats.number_formats import BUILT_IN_FORMATS, NumberFormat, number_format
from clinical_scd2.readers.formats.xlsx.package import Package
from clinical_scd2.readers.formats.xlsx.sheet import read_sheet
from clinical_scd2.readers.formats.xlsx.stored import Book, is_true
from clinical_scd2.readers.formats.xlsx.strings import shared_strings, unescape

_BROKEN_ARCHIVE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_BROKEN_XML = (ParseError, ExpatError, LookupError, ValueError, OverflowError)


def read_xlsx(data: bytes) -> list[Sheet]:
    """Every worksheet, hidden ones too. Charts and macros are never opened."""
    try:
        return _worksheets(Package(data))
    except DefusedXmlException:
        raise FileError("xlsx_entities") from None
    except (*_BROKEN_ARCHIVE, *_BROKEN_XML) as error:
        raise FileError("xlsx_damaged", error=str(error)[:80]) from None


def _worksheets(package: Package) -> list[Sheet]:
    main = next((link.part for link in package.links("").values() if link.kind == "officeDocument"), "xl/workbook.xml")
    if main not in package or not (workbook := package.tree(main)).tag.endswith("workbook"):
        raise FileError("xlsx_no_workbook")
    links = package.links(main)
    listed = [(sheet, links[id_]) for sheet in workbook.iterfind("{*}sheets/{*}sheet") if (id_ := _link_id(sheet))]
    listed = [(sheet, link) for sheet, link in listed if link.kind == "worksheet"]
    _check_size_quickly(package, [link.part for _, link in listed])
    parts = {link.kind: link.part for link in links.values() if link.part in package}
    strings = parts.get("sharedStrings", "xl/sharedstrings.xml")
    styles = package.tree(parts["styles"]) if "styles" in parts else Element("styleSheet")
    calculation = _attributes(workbook, "calcPr")
    book = Book(
        strings=shared_strings(package, strings) if strings in package else [],
        formats=_formats(styles),
        struck=_struck_styles(styles),
        counts_from_1904=is_true(_attributes(workbook, "workbookPr").get("date1904")),
        calculates_on_load=is_true(calculation.get("fullCalcOnLoad")),
        calculates_by_hand=calculation.get("calcMode") == "manual",
    )
    return [
        read_sheet(package, link.part, book, unescape(sheet.attrib["name"]), sheet.get("state", "visible") != "visible")
        for sheet, link in listed
    ]


def _check_size_quickly(package: Package, parts: Iterable[str]) -> None:
    """Counts filled rows and cells in the raw bytes, so that too large a file is refused before it is parsed."""
    rows = cells = 0
    for part in parts:
        unfinished = b""
        for chunk in package.chunks(part):
            *finished, unfinished = (unfinished[-(2**20) :] + chunk).split(b"row>")
            values = [(row.count(b"v>") + row.count(b"is>")) // 2 for row in finished]
            rows += len(values) - values.count(0)
            cells += sum(values)
            check_size(rows, cells)


def _link_id(sheet: Element) -> str:
    return next((value for name, value in sheet.attrib.items() if name.endswith("}id")), "")


def _attributes(workbook: Element, tag: str) -> dict[str, str]:
    return next((element.attrib for element in workbook.iterfind(f"{{*}}{tag}")), {})


def _struck_styles(styles: Element) -> set[str]:
    strikes = [font.find("{*}strike") for font in styles.iterfind("{*}fonts/{*}font")]
    fonts = {str(at) for at, strike in enumerate(strikes) if strike is not None and is_true(strike.get("val", "1"))}
    return {str(at) for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if style.get("fontId") in fonts}


def _formats(styles: Element) -> dict[str, NumberFormat]:
    custom = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = BUILT_IN_FORMATS | {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in custom}
    return {
        str(number): number_format(codes.get(int(style.get("numFmtId", 0)), "General"))
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }
