"""Reads a workbook, from its bytes to its edits."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import FileError, quoted_list, too_large
from clinical_scd2.readers.files import MAX_FILE_MB, is_excel
from clinical_scd2.readers.formats.delimited import read_csv
from clinical_scd2.readers.formats.grid import Row, Sheet, filled
from clinical_scd2.readers.formats.units import Currencies
from clinical_scd2.readers.tables.titles import (
    MAX_HEADER_ROWS,
    studies_above,
    unit_refusals,
    whole_header,
    without_names,
)
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook import own_sheets
from clinical_scd2.readers.workbook.change_table import ChangeTable
from clinical_scd2.readers.workbook.headers import DETAILS, Header, Vocabulary
from clinical_scd2.readers.workbook.own_sheets import is_guide
from clinical_scd2.readers.workbook.schema import ParsedWorkbook, WorkbookSchema, order_refusals
from clinical_scd2.readers.workbook.unread import NO_HEADER, TITLE, KeyLooks, keyed_amounts, unread_findings
from clinical_scd2.readers.workbook.words import MARKED_AS_NOTE
from clinical_scd2.wording.findings import refusal

_BLOCK_BYTES = 512  # a copy that fails, or meets a full disk, ends at a multiple of this


def read_workbook(name: str, data: bytes, schema: WorkbookSchema, on: date | None) -> ParsedWorkbook:
    """Read the workbook dated `on`. Faults of cells are among its findings; a file that cannot be read raises.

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
    sheet = read_csv(data, schema.encoding, [*schema.keys, *edits, *DETAILS])
    if sheet.rows and len(data) % _BLOCK_BYTES == 0 and not ends_its_line(data):
        raise FileError("csv_cut_at_block", row=sheet.rows[-1].number)
    return [sheet]


def ends_its_line(data: bytes) -> bool:
    """Tell whether text ends with a line break, in any encoding."""
    return data.rstrip(b"\0").endswith((b"\n", b"\r", b"\x1a"))


def _read(sheets: list[Sheet], schema: WorkbookSchema, on: date | None) -> ParsedWorkbook:
    parsed, currencies, changes = ParsedWorkbook(), Currencies(schema.currency, schema.additive_cols), []
    for sheet in sheets:
        if MARKED_AS_NOTE.search(sheet.name):
            parsed.findings.append(noted("sheet_kept_as_note", sheet=sheet.name))
        elif not own_sheets.is_list_of_studies(sheet):
            changes.append(SheetChanges(sheet, schema))
        elif not own_sheets.is_as_written(sheet):
            parsed.findings.append(refused("list_of_studies_edited", sheet=sheet.name))
    if not any(header.targets or header.faults or rows for changed in changes for header, _, rows in changed.sections):
        raise _no_header(sheets, schema)
    for changed in changes:
        changed.read_into(parsed, on, currencies)
    # What the other cells mean depends on the keys and the amounts that were read.
    looks = KeyLooks(parsed.studies.values()) if schema.has_amounts else None
    parsed.findings += (finding for changed in changes for finding in changed.findings(looks))
    if any(is_numeric(schema.types.get(edit.column_name, "string")) for edit in parsed.edits):
        parsed.findings += (finding for changed in changes for finding in changed.unit_refusals(currencies))
    parsed.findings += order_refusals(parsed.edits)
    if named := {name: unit for name in schema.additive_cols if (unit := currencies.of(name))}:
        parsed.edits = [edit._replace(currency=named.get(edit.column_name)) for edit in parsed.edits]
    return parsed


def _no_header(sheets: list[Sheet], schema: WorkbookSchema) -> FileError:
    top = [row for sheet in sheets for row in sheet.rows[:10]]
    if not top:
        return FileError("workbook_empty")
    widest = max(top, key=lambda row: len(row.cells))
    found = quoted_list(map(shown, widest.cells.values()))
    return FileError(
        "workbook_no_header", keys=list(schema.keys), columns=list(schema.compare_cols), row=widest.number, found=found
    )


class Section(NamedTuple):
    """A header, the sheet's rows that make it up, and the rows under it."""

    header: Header
    header_rows: list[Row]
    rows: list[Row]


class SheetChanges:
    def __init__(self, sheet: Sheet, schema: WorkbookSchema) -> None:
        self._sheet, self._schema = sheet, schema
        self.sections = _sections(sheet, schema)
        above = sheet.rows[: sheet.rows.index(self.sections[0].header_rows[0])] if self.sections else sheet.rows
        self._above = list(filter(filled, above))
        self._tables: list[ChangeTable] = []
        self._unread: list[tuple[Row, str]] = []  # under the headers, each with its reason

    def read_into(self, parsed: ParsedWorkbook, on: date | None, currencies: Currencies) -> None:
        for header, _, rows in self.sections:
            self._tables.append(table := ChangeTable(self._sheet, header, rows, self._schema, on, currencies))
            parsed.plain_amounts |= header.plain_amounts
            self._unread += table.read_into(parsed)

    def findings(self, looks: KeyLooks | None) -> Iterator[Finding]:
        """Yield the findings, once all sheets are read. Without `looks`, the dimension has no amounts to lose."""
        sheet = self._sheet
        if self.sections:
            header = self.sections[0].header
            key_columns = list(header.keys.values())
            strays = {row.number for row in studies_above(self._above, key_columns, header.targets)}
            yield from (refused("row_above_header", sheet.place(number, key_columns[0])) for number in sorted(strays))
            titles = [(row, TITLE) for row in self._above if row.number not in strays]
            yield from unread_findings(sheet, titles + self._unread, looks)
            yield from (finding for table in self._tables for finding in table.findings(looks))
        elif not is_guide(sheet):
            yield from unread_findings(sheet, [(row, NO_HEADER) for row in self._above], looks)
        elif looks:
            yield from keyed_amounts(sheet, self._above, looks, loosely=False)

    def unit_refusals(self, currencies: Currencies) -> Iterator[Finding]:
        if not self._sheet.hidden:
            rows = (row for section in self.sections if not section.header.faults for row in section.header_rows)
            headers = (without_names(row, self._schema.types) for row in rows)
            titles = [*self._above, *(row for row, _ in self._unread)]
            yield from unit_refusals(self._sheet, titles, headers, currencies)


def _sections(sheet: Sheet, schema: WorkbookSchema) -> list[Section]:
    """Split a sheet at its headers, since one may come again further down, with other columns."""
    vocabulary = Vocabulary(schema)
    sections: list[Section] = []
    for at, row in enumerate(sheet.rows):
        if sections and row.number <= sections[-1].header.row.number:
            sections[-1].header_rows.append(row)
            continue
        key = row.cells.get(next(iter(sections[-1].header.keys.values()), -1)) if sections else None
        if key is None or vocabulary.name_of(key)[0]:
            stack = sheet.rows[at : at + MAX_HEADER_ROWS]
            header = vocabulary.header(whole_header(stack, lambda cell: vocabulary.name_of(cell)[0], schema.keys))
            # A hidden sheet with no keys is a source of drop-down lists.
            if header and (header.keys or not sheet.hidden):
                sections.append(Section(header, [row], []))
                continue
        if sections:
            sections[-1].rows.append(row)
    return sections
