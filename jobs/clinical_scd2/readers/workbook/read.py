"""A change workbook, from its bytes to its edits."""

from datetime import date
from typing import NamedTuple

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import FileError, quoted_list, too_large
from clinical_scd2.readers.files import MAX_FILE_MB, is_excel
from clinical_scd2.readers.formats.delimited import read_csv
from clinical_scd2.readers.formats.grid import Row, Sheet, filled
from clinical_scd2.readers.formats.xlsx.book import read_xlsx
from clinical_scd2.readers.tables.stacked_headers import MAX_HEADER_ROWS, whole_header
from clinical_scd2.readers.tables.titles import scale_refusals, studies_above
from clinical_scd2.readers.values.amounts import Currencies
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook import own_sheets
from clinical_scd2.readers.workbook.change_table import ChangeTable
from clinical_scd2.readers.workbook.headers import DETAILS, Header, Vocabulary
from clinical_scd2.readers.workbook.note_columns import MARKED_AS_NOTE
from clinical_scd2.readers.workbook.reading import Reading, order_refusals
from clinical_scd2.readers.workbook.shape import Shape
from clinical_scd2.readers.workbook.unread import NO_HEADER, TITLE, KeyLooks, keyed_amounts, unread_findings
from clinical_scd2.wording.findings import refusal


def read_workbook(name: str, data: bytes, shape: Shape, on: date | None) -> Reading:
    """The workbook dated `on`. Faults of cells are among its findings; a file that cannot be read raises.

    With no `on`, which only a preview may pass, a row without a date of its own has none.
    """
    try:
        return _read(_sheets(name, data, shape), shape, on)
    except FileError as error:
        raise refusal(name, [error.finding()]) from None


def _sheets(name: str, data: bytes, shape: Shape) -> list[Sheet]:
    if len(data) > MAX_FILE_MB * 2**20:
        raise too_large(MAX_FILE_MB, "MB")
    if is_excel(name, data[:8]):
        return read_xlsx(data)
    edits = [f"{column}{op}" for column in shape.compare_cols for op in ("", " (add)", " (set)")]
    return [read_csv(data, shape.encoding, [*shape.keys, *edits, *DETAILS])]


def _read(sheets: list[Sheet], shape: Shape, on: date | None) -> Reading:
    reading, currencies, vocabulary = Reading(), Currencies(), Vocabulary(shape)
    for sheet in sheets:
        if MARKED_AS_NOTE.search(sheet.name):
            reading.findings.append(noted("sheet_kept_as_note", sheet=sheet.name))
        elif own_sheets.is_list_of_studies(sheet) and not own_sheets.is_as_written(sheet):
            reading.findings.append(refused("list_of_studies_edited", sheet=sheet.name))
    sheets = [
        each for each in sheets if not MARKED_AS_NOTE.search(each.name) and not own_sheets.is_list_of_studies(each)
    ]
    found = [_tables(sheet, vocabulary, shape) for sheet in sheets]
    if not any(each.header.targets or each.header.faults or each.rows for parts in found for each in parts):
        raise _no_header(sheets, shape)

    reading.plain_amounts = any(
        target.op == "add" and vocabulary.name_of(part.header.row.cells[at])[1] is None
        for parts in found
        for part in parts
        for at, target in part.header.targets.items()
    )
    tables, unread = [], []
    for sheet, parts in zip(sheets, found, strict=True):
        above = sheet.rows[: sheet.rows.index(parts[0].header_rows[0])] if parts else sheet.rows
        tables.append([ChangeTable(sheet, each.header, each.rows, shape, on, currencies) for each in parts])
        unread.append([(row, TITLE if parts else NO_HEADER) for row in above if filled(row)])
        unread[-1] += [each for table in tables[-1] for each in table.read_into(reading)]

    # What the rest means depends on the keys and the amounts that were read.
    looks = KeyLooks(reading.studies.values()) if shape.has_amounts else None
    changes_amounts = any(
        is_numeric(shape.types.get(name, "string")) for name in {e.column_name for e in reading.edits}
    )
    for sheet, parts, own_tables, rest in zip(sheets, found, tables, unread, strict=True):
        strays = _changes_above(sheet, parts[0].header, [row for row, why in rest if why == TITLE]) if parts else {}
        reading.findings += strays.values()
        if not parts and own_sheets.is_guide(sheet):
            reading.findings += keyed_amounts(sheet, sheet.rows, looks, loosely=False) if looks else ()
        else:
            reading.findings += unread_findings(sheet, [each for each in rest if each[0].number not in strays], looks)
        reading.findings += (finding for table in own_tables for finding in table.findings(looks))
        if changes_amounts and not sheet.hidden:
            headers = (row for each in parts for row in each.header_rows if not each.header.faults)
            reading.findings += scale_refusals(sheet, [*(row for row, _ in rest), *headers])
    reading.findings += order_refusals(reading.edits)
    return reading


class _Part(NamedTuple):
    """A header, the sheet's rows that make it up, and the rows under it."""

    header: Header
    header_rows: list[Row]
    rows: list[Row]


def _tables(sheet: Sheet, vocabulary: Vocabulary, shape: Shape) -> list[_Part]:
    """A header may come again further down, with other columns."""
    parts: list[_Part] = []
    for at, row in enumerate(sheet.rows):
        if parts and row.number <= parts[-1].header.row.number:
            parts[-1].header_rows.append(row)
            continue
        key = row.cells.get(next(iter(parts[-1].header.keys.values()), -1)) if parts else None
        if key is None or vocabulary.name_of(key)[0]:
            whole = whole_header(
                sheet.rows[at : at + MAX_HEADER_ROWS], lambda cell: vocabulary.name_of(cell)[0], shape.keys
            )
            # A hidden sheet with no keys is a source of drop-down lists.
            if (header := vocabulary.header(whole)) and (header.keys or not sheet.hidden):
                parts.append(_Part(header, [row], []))
                continue
        if parts:
            parts[-1].rows.append(row)
    return parts


def _changes_above(sheet: Sheet, header: Header, rows: list[Row]) -> dict[int, Finding]:
    key_columns = list(header.keys.values())
    strays = studies_above(rows, key_columns, header.targets)
    return {row.number: refused("row_above_header", sheet.place(row.number, key_columns[0])) for row in strays}


def _no_header(sheets: list[Sheet], shape: Shape) -> FileError:
    top = [row for sheet in sheets for row in sheet.rows[:10]]
    if not top:
        return FileError("workbook_empty")
    widest = max(top, key=lambda row: len(row.cells))
    found = quoted_list(map(shown, widest.cells.values()))
    return FileError(
        "workbook_no_header", keys=list(shape.keys), columns=list(shape.compare_cols), row=widest.number, found=found
    )
