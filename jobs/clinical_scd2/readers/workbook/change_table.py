"""The rows under one header. Each gives edits, is refused, or is handed back with the reason why it gives none."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from clinical_scd2.core.findings import Finding, noted
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.currencies import Currencies
from clinical_scd2.readers.formats.grid import MAX_FAULTS, Cell, Row, Sheet, column_letters, filled, trim
from clinical_scd2.readers.formats.scales import states_scale
from clinical_scd2.readers.tables.cell_kinds import may_be_amount
from clinical_scd2.readers.tables.titles import is_banner
from clinical_scd2.readers.tables.totals import Totals, TotalSigns
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.values.retyping import retypings
from clinical_scd2.readers.workbook.headers import REASON, Header
from clinical_scd2.readers.workbook.layout import Layout
from clinical_scd2.readers.workbook.note_columns import NoteColumns
from clinical_scd2.readers.workbook.reading import ParsedWorkbook
from clinical_scd2.readers.workbook.row_reader import RowReader
from clinical_scd2.readers.workbook.shape import WorkbookSchema
from clinical_scd2.readers.workbook.unread import NO_CHANGE, TOTAL, KeyLooks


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

    def read_into(self, reading: ParsedWorkbook) -> list[tuple[Row, str]]:
        """Returns the rows that gave no edit, each with its reason."""
        unread = []
        for row in self._rows if len(self._reader.key_columns) == len(self._schema.keys) else ():
            if (cells := filled(row)) and (reason := self._read_row(row, cells, reading)):
                unread.append((row, reason))
            if len(self._faults) > MAX_FAULTS:
                break
        return unread

    def findings(self, looks: KeyLooks | None) -> list[Finding]:
        """Once all tables are read. Without `looks`, the dimension has no amounts to lose."""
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
        """A sender is told to correct an additive amount, and never to change its type."""
        schema = self._schema
        names = {
            at: each.column for at, each in self._reader.targets.items() if each.column not in schema.additive_cols
        }
        columns = {
            at: (name, schema.types.get(name, "string")) for at, name in names.items() if schema.has_declared_types
        }
        return retypings(self._sheet, self._faults, columns, schema.additive_cols)

    def _read_row(self, row: Row, cells: dict[int, Cell], reading: ParsedWorkbook) -> str | None:
        verdict = self._totals.verdict(cells)
        if verdict is TotalSigns.WRONG_TOTAL and not self._faults:  # a faulty amount above would explain it
            self._faults[row.number, min(cells)] = CellError("total_does_not_add_up", text=shown(cells[min(cells)]))
        if verdict in (TotalSigns.TOTAL, TotalSigns.WRONG_TOTAL):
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
        if (values := self._reader.read(row, edited, notes, reading) if edited else {}) is None:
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
        at = self._header.details.get(REASON, -1)
        if at in cells and not edited and self._schema.has_amounts and may_be_amount(cells[at]):
            self._faults[row.number, at] = CellError("amount_as_reason", text=shown(cells[at]))
        elif at in cells and self._changed.get(row.number) and states_scale(shown(cells[at])):
            self._faults[row.number, at] = CellError("scale_stated", text=shown(cells[at]))
