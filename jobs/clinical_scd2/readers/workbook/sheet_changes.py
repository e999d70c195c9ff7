"""One sheet of a workbook: its tables of changes, and an account of all its other rows."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.readers.formats.currencies import Currencies
from clinical_scd2.readers.formats.grid import Row, Sheet, filled
from clinical_scd2.readers.tables.stacked_headers import MAX_HEADER_ROWS, whole_header
from clinical_scd2.readers.tables.titles import studies_above, unit_refusals, without_names
from clinical_scd2.readers.workbook.change_table import ChangeTable
from clinical_scd2.readers.workbook.headers import Header, Vocabulary
from clinical_scd2.readers.workbook.own_sheets import is_guide
from clinical_scd2.readers.workbook.reading import ParsedWorkbook
from clinical_scd2.readers.workbook.shape import WorkbookSchema
from clinical_scd2.readers.workbook.unread import NO_HEADER, TITLE, KeyLooks, keyed_amounts, unread_findings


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

    def read_into(self, reading: ParsedWorkbook, on: date | None, currencies: Currencies) -> None:
        for header, _, rows in self.sections:
            self._tables.append(table := ChangeTable(self._sheet, header, rows, self._schema, on, currencies))
            reading.plain_amounts |= header.plain_amounts
            self._unread += table.read_into(reading)

    def findings(self, looks: KeyLooks | None) -> Iterator[Finding]:
        """Once all sheets are read. Without `looks`, the dimension has no amounts to lose."""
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
            rows = (row for each in self.sections if not each.header.faults for row in each.header_rows)
            headers = (without_names(row, self._schema.types) for row in rows)
            titles = [*self._above, *(row for row, _ in self._unread)]
            yield from unit_refusals(self._sheet, titles, headers, currencies)


def _sections(sheet: Sheet, schema: WorkbookSchema) -> list[Section]:
    """A header may come again further down, with other columns."""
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
