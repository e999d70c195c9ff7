"""A change workbook, from its bytes to its edits."""

from collections.abc import Iterator
from datetime import date

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.readers.errors import FileError, quoted_list, too_large
from clinical_scd2.readers.files import MAX_FILE_MB, is_excel
from clinical_scd2.readers.formats.delimited import read_csv
from clinical_scd2.readers.formats.grid import Row, Sheet
from clinical_scd2.readers.formats.xlsx.book import read_xlsx
from clinical_scd2.readers.totals_and_titles import studies_above
from clinical_scd2.readers.values.amounts import Currencies
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook.change_table import ChangeTable
from clinical_scd2.readers.workbook.headers import DETAILS, Header, Vocabulary
from clinical_scd2.readers.workbook.reading import Reading, order_refusals
from clinical_scd2.readers.workbook.shape import Shape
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
    vocabulary = Vocabulary(shape)
    tables = [(sheet, list(_tables(sheet, vocabulary))) for sheet in sheets]
    if not any(header.targets or header.faults or rows for _, found in tables for header, rows in found):
        raise _no_header(sheets, shape)
    reading, currencies = Reading(), Currencies()
    for sheet, found in tables:
        if sheet.rows and not found:
            reading.findings.append(noted("sheet_skipped", sheet=sheet.name))
        for header, rows in found:
            for at, label in header.notes.items():
                reading.findings.append(noted("column_kept_as_note", sheet.place(header.row.number, at), label=label))
            ChangeTable(sheet, header, rows, shape, on, currencies).read_into(reading)
        if found:
            reading.findings += _changes_above(sheet, found[0][0])
    reading.findings += order_refusals(reading.edits)
    return reading


def _tables(sheet: Sheet, vocabulary: Vocabulary) -> Iterator[tuple[Header, list[Row]]]:
    """Each header row with the rows under it. A header may come again further down, with other columns."""
    header: Header | None = None
    rows: list[Row] = []
    for row in sheet.rows:
        key = row.cells.get(next(iter(header.keys.values()), -1)) if header else None
        names_study = key is not None and vocabulary.name_of(key)[0] is None
        # A hidden sheet with no keys is a source of drop-down lists.
        if not names_study and (found := vocabulary.header(row)) and (found.keys or not sheet.hidden):
            if header:
                yield header, rows
            header, rows = found, []
        elif header:
            rows.append(row)
    if header:
        yield header, rows


def _changes_above(sheet: Sheet, header: Header) -> list[Finding]:
    key_columns = list(header.keys.values())
    strays = studies_above(sheet.rows, header.row, key_columns, header.targets) if key_columns else []
    return [refused("row_above_header", sheet.place(row.number, key_columns[0])) for row in strays]


def _no_header(sheets: list[Sheet], shape: Shape) -> FileError:
    top = [row for sheet in sheets for row in sheet.rows[:10]]
    if not top:
        return FileError("workbook_empty")
    widest = max(top, key=lambda row: len(row.cells))
    found = quoted_list(map(shown, widest.cells.values()))
    return FileError(
        "workbook_no_header", keys=list(shape.keys), columns=list(shape.compare_cols), row=widest.number, found=found
    )
