"""A change workbook, from its bytes to its changes."""

from collections.abc import Iterator
from datetime import date

from clinical_scd2.core.errors import Problem, refusal
from clinical_scd2.readers.amounts import Currencies
from clinical_scd2.readers.change_table import ChangeTable
from clinical_scd2.readers.changes import Change, Workbook, order_problems
from clinical_scd2.readers.delimited import read_csv
from clinical_scd2.readers.files import MAX_FILE_MB, is_excel
from clinical_scd2.readers.furniture import ABOVE_HEADER, studies_above
from clinical_scd2.readers.grid import FileError, Row, Sheet, quoted, too_large
from clinical_scd2.readers.headers import DETAILS, Header, Vocabulary
from clinical_scd2.readers.shape import Shape
from clinical_scd2.readers.values import shown
from clinical_scd2.readers.xlsx.book import read_xlsx

__all__ = ["Change", "Shape", "Workbook", "order_problems", "read_workbook"]


def read_workbook(name: str, data: bytes, shape: Shape, on: date | None) -> Workbook:
    """The workbook dated `on`. Problems of cells are returned; a file that cannot be read raises InputError."""
    try:
        return _read(_sheets(name, data, shape), shape, on)
    except FileError as error:
        raise refusal(name, [Problem("", str(error))]) from None


def _sheets(name: str, data: bytes, shape: Shape) -> list[Sheet]:
    if len(data) > MAX_FILE_MB * 2**20:
        raise too_large(f"{MAX_FILE_MB} MB")
    if is_excel(name, data[:8]):
        return read_xlsx(data)
    edits = [f"{column}{op}" for column in shape.compare_cols for op in ("", " (add)", " (set)")]
    return [read_csv(data, shape.encoding, [*shape.keys, *edits, *DETAILS])]


def _read(sheets: list[Sheet], shape: Shape, on: date | None) -> Workbook:
    vocabulary = Vocabulary(shape)
    tables = [(sheet, list(_tables(sheet, vocabulary))) for sheet in sheets]
    if not any(header.edits or header.faults or rows for _, found in tables for header, rows in found):
        raise FileError(_why_no_header(sheets, shape))
    workbook, currencies = Workbook(), Currencies()
    for sheet, found in tables:
        if sheet.rows and not found:
            workbook.remarks.append(f"The sheet {quoted(sheet.name)} has no header row of changes, and is skipped.")
        for header, rows in found:
            for at, label in header.notes.items():
                workbook.remarks.append(f"{sheet.place(header.row.number, at)} {quoted(label)} is kept as a note.")
            ChangeTable(sheet, header, rows, shape, on, currencies).read_into(workbook)
        if found:
            workbook.problems += _changes_above(sheet, found[0][0])
    workbook.problems += order_problems(workbook.changes)
    return workbook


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


def _changes_above(sheet: Sheet, header: Header) -> list[Problem]:
    key_columns = list(header.keys.values())
    strays = studies_above(sheet.rows, header.row, key_columns, header.edits) if key_columns else []
    return [Problem(sheet.place(row.number, key_columns[0]), ABOVE_HEADER) for row in strays]


def _why_no_header(sheets: list[Sheet], shape: Shape) -> str:
    top = [row for sheet in sheets for row in sheet.rows[:10]]
    if not top:
        return "it is empty: no cell is filled. Start from `scd2 template`."
    widest = max(top, key=lambda row: len(row.cells))
    found = ", ".join(quoted(shown(cell)) for cell in list(widest.cells.values())[:8])
    return (
        f"it has no header row with {' and '.join(shape.keys)} and a column to change "
        f"({', '.join(shape.compare_cols)}). Row {widest.number} has {found}. "
        "Correct the headers, or start from `scd2 template`."
    )
