"""Reads the rows under one header. Each gives edits, is refused, or is handed back with why it gives none."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

from clinical_scd2.core.findings import Finding, noted
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import (
    MAX_FAULTS,
    Cell,
    Faults,
    Row,
    Sheet,
    column_letters,
    filled,
    is_blank,
    trim,
)
from clinical_scd2.readers.formats.units import Currencies, states_scale
from clinical_scd2.readers.tables.cell_kinds import is_null_mark, may_be_amount
from clinical_scd2.readers.tables.titles import is_banner
from clinical_scd2.readers.tables.totals import RowKind, Totals
from clinical_scd2.readers.values.cells import retypings, shown
from clinical_scd2.readers.workbook.headers import EFFECTIVE_DATE, REASON, TRANSFER_TO, Header
from clinical_scd2.readers.workbook.note_columns import NoteColumns
from clinical_scd2.readers.workbook.row_reader import RowReader
from clinical_scd2.readers.workbook.schema import ParsedWorkbook, WorkbookSchema
from clinical_scd2.readers.workbook.unread import NO_CHANGE, TOTAL, KeyLooks

_SPLIT_AMOUNT = re.compile(r"\D{0,4}\d+,\d{1,3}(\.\d+)?\D{0,4}")


class ChangeTable:
    def __init__(
        self,
        sheet: Sheet,
        header: Header,
        rows: list[Row],
        schema: WorkbookSchema,
        on: date | None,
        currencies: Currencies,
    ) -> None:
        self._sheet, self._header, self._rows, self._schema, self._currencies = sheet, header, rows, schema, currencies
        self._reader = reader = RowReader(sheet, header, rows, schema, on, currencies)
        self._faults = reader.faults
        self._amounts = [at for at in reader.numbers if at in reader.targets]
        self._layout = Layout(sheet, header, rows, reader.numbers)
        self._totals = Totals(reader.key_columns, reader.targets, self._amounts)
        self._known = {
            *header.keys.values(),
            *header.targets,
            *header.details.values(),
            *header.uncompared,
            *header.faults,
        }
        self._notes: dict[int, dict[int, Cell]] = defaultdict(dict)  # by column, then row
        self._changed: dict[int, dict[str, float]] = {}
        self._raising: set[int] = set()

    def read_into(self, parsed: ParsedWorkbook) -> list[tuple[Row, str]]:
        """Add the rows' edits to `parsed`, and return the rows that gave none, each with its reason."""
        if len(self._reader.key_columns) != len(self._schema.keys):
            return []
        unread = []
        for row in self._rows:
            if (cells := filled(row)) and (reason := self._read_row(row, cells, parsed)):
                unread.append((row, reason))
            if len(self._faults) > MAX_FAULTS:
                break
        return unread

    def findings(self, looks: KeyLooks | None) -> list[Finding]:
        """Return the findings, once all tables are read. Without `looks`, the dimension has no amounts to lose."""
        header, notes = self._header, []
        columns = [(header.notes.get(at, ""), cells) for at, cells in self._notes.items()]
        checks = NoteColumns(columns, self._changed, self._raising, self._currencies)
        beside_keys = looks is not None and any(any(map(looks.surely, each.values())) for each in self._notes.values())
        for at in sorted(self._notes.keys() | header.notes.keys()):
            label, cells = header.notes.get(at, ""), self._notes.get(at, {})
            found = [*checks.objections(label, cells)] if cells else []
            found += checks.unread_amounts(label, cells, beside_keys=beside_keys) if looks else ()
            for row, fault in found[:MAX_FAULTS]:
                self._faults.setdefault((row, at), fault)
            code = "column_kept_as_note" if label or self._layout.has_no_header(at) else "margin_skipped"
            place = self._sheet.place(header.row.number if label else min(cells), at)
            notes.append(noted(code, place, label=label[:200] or f"column {column_letters(at)}"))
        return [*notes, *self._sheet.findings(self._faults), *self._retypings()]

    def _retypings(self) -> Iterator[Finding]:
        """Suggest wider types, except for an additive column: there a sender is told to correct the amount."""
        schema = self._schema
        if not schema.has_declared_types:
            return iter(())
        names = {at: name for at, (name, _) in self._reader.targets.items() if name not in schema.additive_cols}
        columns = {at: (name, schema.types.get(name, "string")) for at, name in names.items()}
        return retypings(self._sheet, self._faults, columns, schema.additive_cols)

    def _read_row(self, row: Row, cells: dict[int, Cell], parsed: ParsedWorkbook) -> str | None:
        verdict = self._totals.verdict(cells)
        if verdict is RowKind.WRONG_TOTAL and not self._faults:  # a faulty amount above would explain it
            self._faults[row.number, min(cells)] = CellError("total_does_not_add_up", text=shown(cells[min(cells)]))
        if verdict in (RowKind.TOTAL, RowKind.WRONG_TOTAL):
            return TOTAL
        edited = [at for at in self._reader.targets if at in cells]
        if row.merges and is_banner(row) and not edited:
            return NO_CHANGE
        misplaced = self._layout.misplaced(row, cells, edited)
        self._faults |= self._layout.unseen(row, cells, edited) | misplaced
        if misplaced:
            return None
        others = {at: cell for at, cell in cells.items() if at not in self._known}
        notes = {
            self._header.notes.get(at) or f"column {column_letters(at)}": trim(shown(cell))
            for at, cell in others.items()
            if at in self._header.notes or self._layout.has_no_header(at)
        }
        if (values := self._reader.read(row, edited, notes, parsed) if edited else {}) is None:
            return None
        for at, cell in others.items():
            self._notes[at][row.number] = cell
        amounts = {at: float(values[at] or 0) for at in self._amounts if at in values}
        for at, amount in amounts.items():
            self._totals.add(at, amount)
            if amount > 0 and self._reader.targets[at].op == "add":
                self._raising.add(row.number)
        if values:
            self._changed[row.number] = {self._reader.targets[at].column: amount for at, amount in amounts.items()}
        self._check_reason(row, cells, edited)
        return None if values else NO_CHANGE

    def _check_reason(self, row: Row, cells: dict[int, Cell], edited: list[int]) -> None:
        if (at := self._header.details.get(TRANSFER_TO, -1)) in cells and not edited and not is_null_mark(cells[at]):
            self._faults[row.number, at] = CellError("transfer_without_amount")
        at = self._header.details.get(REASON, -1)
        if at in cells and not edited and self._schema.has_amounts and may_be_amount(cells[at]):
            self._faults[row.number, at] = CellError("amount_as_reason", text=shown(cells[at]))
        elif at in cells and self._changed.get(row.number) and states_scale(shown(cells[at])):
            self._faults[row.number, at] = CellError("scale_stated", text=shown(cells[at]))


class Layout:
    """Checks rows against their header. `cells` are a row's filled cells, and `edited` those that are changes."""

    def __init__(self, sheet: Sheet, header: Header, rows: list[Row], amounts: Collection[int]) -> None:
        self._sheet, self._header, self._amounts = sheet, header, amounts
        self._headed = {at for at, cell in header.row.cells.items() if not is_blank(cell)}
        self._first, self._last = min(self._headed), max(self._headed)
        self._key_column = next(iter(header.keys.values()), self._first)
        self._rows_are_even = len({row.width for row in rows if row.width > 1}) == 1

    def has_no_header(self, column: int) -> bool:
        """Tell whether a column is in or beside the table without a header. The left margin does not count."""
        return column > self._first and column not in self._headed

    def unseen(self, row: Row, cells: dict[int, Cell], edited: list[int]) -> Faults:
        """Refuse the changes that the sender may not have seen, or that would have no effect."""
        header, faults = self._header, {}
        for at in cells.keys() & header.uncompared.keys():
            faults[header.row.number, at] = CellError("header_not_compared", column=header.uncompared[at])
        if not edited:
            return faults
        for at in (*edited, header.details.get(EFFECTIVE_DATE, -1)):
            if at in self._sheet.hidden_columns and at in cells:
                faults[header.row.number, at] = CellError("hidden_column")
        if self._sheet.hidden:
            faults[header.row.number, self._key_column] = CellError("hidden_sheet")
        if row.hidden:
            faults[row.number, self._key_column] = CellError("hidden_row")
        return faults

    def misplaced(self, row: Row, cells: dict[int, Cell], edited: list[int]) -> Faults:
        """Refuse the cells that may not belong to the headers above them. Text beside the table is a note."""
        header, faults = self._header, {}
        for at in cells.keys() - self._headed:
            if row.width and at > self._last:
                faults[row.number, at] = CellError("field_past_header")
            elif at > self._first and self._key_column in cells and may_be_amount(cells[at]):
                faults[row.number, at] = CellError("number_without_header")
        if edited and not faults and row.width != header.row.width and self._is_shifted(row):
            faults[row.number, edited[0]] = CellError("row_shifted", fields=row.width, header=header.row.width)
        for area in row.merges:
            watched = [*header.targets, *header.keys.values(), *header.details.values()] if edited else header.targets
            if area.top > header.row.number and any(area.left <= at <= area.right for at in watched):
                faults[area.top, area.left] = CellError("cells_merged", text=str(area))
        return faults

    def _is_shifted(self, row: Row) -> bool:
        """Tell whether a CSV row owes its odd length to a delimiter inside a value, as in an unquoted 1,200."""
        if row.width > self._header.row.width and not self._rows_are_even:
            return True
        pairs = (f"{row.cells.get(at, '')}{self._sheet.delimiter}{row.cells.get(at + 1, '')}" for at in self._amounts)
        return any(map(_SPLIT_AMOUNT.fullmatch, pairs))
