"""A change workbook, from its bytes to its edits."""

from datetime import date

from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import FileError, quoted_list, too_large
from clinical_scd2.readers.files import MAX_FILE_MB, is_excel
from clinical_scd2.readers.formats.currencies import Currencies
from clinical_scd2.readers.formats.delimited import read_csv
from clinical_scd2.readers.formats.grid import Sheet
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook import own_sheets
from clinical_scd2.readers.workbook.headers import DETAILS
from clinical_scd2.readers.workbook.reading import ParsedWorkbook, order_refusals
from clinical_scd2.readers.workbook.shape import WorkbookSchema
from clinical_scd2.readers.workbook.sheet_changes import SheetChanges
from clinical_scd2.readers.workbook.unread import KeyLooks
from clinical_scd2.readers.workbook.words import MARKED_AS_NOTE
from clinical_scd2.wording.findings import refusal


def read_workbook(name: str, data: bytes, schema: WorkbookSchema, on: date | None) -> ParsedWorkbook:
    """The workbook dated `on`. Faults of cells are among its findings; a file that cannot be read raises.

    With no `on`, which only a preview may pass, a row without a date of its own has none.
    """
    try:
        return _read(_sheets(name, data, schema), schema, on)
    except FileError as error:
        raise refusal(name, [error.finding()]) from None


def _sheets(name: str, data: bytes, schema: WorkbookSchema) -> list[Sheet]:
    if len(data) > MAX_FILE_MB * 2**20:
        raise too_large(MAX_FILE_MB, "MB")
    if is_excel(name, data[:8]):
        from clinical_scd2.readers.formats.xlsx.book import read_xlsx  # openpyxl is slow to import

        return read_xlsx(data)
    edits = [f"{column}{op}" for column in schema.compare_cols for op in ("", " (add)", " (set)")]
    return [read_csv(data, schema.encoding, [*schema.keys, *edits, *DETAILS])]


def _read(sheets: list[Sheet], schema: WorkbookSchema, on: date | None) -> ParsedWorkbook:
    reading, currencies, changes = ParsedWorkbook(), Currencies(), []
    for sheet in sheets:
        if MARKED_AS_NOTE.search(sheet.name):
            reading.findings.append(noted("sheet_kept_as_note", sheet=sheet.name))
        elif not own_sheets.is_list_of_studies(sheet):
            changes.append(SheetChanges(sheet, schema))
        elif not own_sheets.is_as_written(sheet):
            reading.findings.append(refused("list_of_studies_edited", sheet=sheet.name))
    if not any(header.targets or header.faults or rows for each in changes for header, _, rows in each.sections):
        raise _no_header(sheets, schema)
    for each in changes:
        each.read_into(reading, on, currencies)
    # What the other cells mean depends on the keys and the amounts that were read.
    looks = KeyLooks(reading.studies.values()) if schema.has_amounts else None
    reading.findings += (finding for each in changes for finding in each.findings(looks))
    if any(is_numeric(schema.types.get(edit.column_name, "string")) for edit in reading.edits):
        reading.findings += (finding for each in changes for finding in each.unit_refusals(currencies))
    reading.findings += order_refusals(reading.edits)
    return reading


def _no_header(sheets: list[Sheet], schema: WorkbookSchema) -> FileError:
    top = [row for sheet in sheets for row in sheet.rows[:10]]
    if not top:
        return FileError("workbook_empty")
    widest = max(top, key=lambda row: len(row.cells))
    found = quoted_list(map(shown, widest.cells.values()))
    return FileError(
        "workbook_no_header", keys=list(schema.keys), columns=list(schema.compare_cols), row=widest.number, found=found
    )
