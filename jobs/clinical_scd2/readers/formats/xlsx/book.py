"""A workbook's worksheets, with the settings and styles that they need."""

import posixpath
import zlib
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from defusedxml import DefusedXmlException
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.packaging.workbook import WorkbookPackage
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import Sheet, check_size
from clinical_scd2.readers.formats.number_formats import BUILT_IN_FORMATS, number_format
from clinical_scd2.readers.formats.xlsx.archive import Archive
from clinical_scd2.readers.formats.xlsx.cells import WorkbookStyles, is_true, text_of, unescaped
from clinical_scd2.readers.formats.xlsx.sheet import SheetReader

_BROKEN_ARCHIVE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_BROKEN_XML = (ParseError, LookupError, ValueError, TypeError, OverflowError)


def read_xlsx(data: bytes) -> list[Sheet]:
    """Every worksheet, hidden ones too. Charts and macros are never opened."""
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
    sheets = [(each, links[each.id][1]) for each in workbook.sheets if each.id and links[each.id][0] == "worksheet"]
    archive.check_size([part for _, part in sheets])
    # openpyxl takes an absent fullCalcOnLoad for true.
    calculation: dict[str, str] = next((each.attrib for each in tree.iterfind("{*}calcPr")), {})
    book = WorkbookStyles(
        epoch=MAC_EPOCH if workbook.properties.date1904 else WINDOWS_EPOCH,
        calculates_on_load=is_true(calculation.get("fullCalcOnLoad")),
        stale=_why_stale(calculation),
    )
    parts = {"sharedStrings": "xl/sharedStrings.xml", "styles": ""} | dict(links.values())
    for _, element in archive.elements(parts["sharedStrings"], ["si"]) if parts["sharedStrings"] in archive else ():
        book.strings.append(text_of(element))
        check_size(0, len(book.strings))
    if parts["styles"] in archive:
        needed = "numFmts numFmt numFmtId formatCode fonts font strike val cellXfs xf fontId"
        _add_styles(book, Stylesheet.from_tree(archive.tree(parts["styles"], needed)))
    return [SheetReader(book).read(archive, part, unescaped(each.name), each.state) for each, part in sheets]


def _why_stale(calculation: dict[str, str]) -> str | None:
    if calculation.get("calcMode") == "manual":
        return "formula_manual"
    return None if is_true(calculation.get("calcCompleted", "1")) else "formula_interrupted"


def _links(archive: Any, part: str) -> dict[Any, tuple[str, str]]:
    """The kind and the name of each part that `part` refers to, by id. The archive's own are those of the part ""."""
    links = get_dependents(archive, listing) if (listing := get_rels_path(part)) in archive else ()
    return {link.Id: (posixpath.basename(link.Type), link.target) for link in links}


def _add_styles(book: WorkbookStyles, styles: Any) -> None:
    codes = BUILT_IN_FORMATS | styles.custom_formats
    struck_fonts = {at for at, font in enumerate(styles.fonts) if font.strike}
    for at, style in enumerate(styles.cellXfs.xf):
        book.formats[at] = number_format(codes.get(style.numFmtId, "General"))
        if style.fontId in struck_fonts:
            book.struck.add(at)
