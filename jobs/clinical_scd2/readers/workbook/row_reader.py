"""Reads the cells of one row of changes as edits."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import TypeVar, cast

from clinical_scd2.core.edit import Edit, Key, Op
from clinical_scd2.core.people import is_same_login
from clinical_scd2.core.text import key_text, nearest
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Faults, Row, Sheet, as_key, is_blank, trim
from clinical_scd2.readers.formats.units import Currencies
from clinical_scd2.readers.tables.cell_kinds import is_null_mark
from clinical_scd2.readers.values.amounts import ACCOUNTING_DASH
from clinical_scd2.readers.values.cells import DATE_TYPES, read_day, read_text, value_reader
from clinical_scd2.readers.values.conventions import Conventions
from clinical_scd2.readers.workbook.headers import (
    APPROVED_BY,
    DETAILS,
    EFFECTIVE_DATE,
    NEW_STUDY,
    REQUESTED_BY,
    TRANSFER_TO,
    Header,
)
from clinical_scd2.readers.workbook.note_columns import withholds_approval
from clinical_scd2.readers.workbook.schema import ParsedWorkbook, WorkbookSchema
from clinical_scd2.readers.workbook.words import NO, YES

CLEAR = "(clear)"
Values = dict[int, str | None]  # by column
Outcome = tuple[Op, str | None]
T = TypeVar("T")


class RowReader:
    """Reads the rows under one header. `faults` gathers by row and column."""

    def __init__(
        self,
        sheet: Sheet,
        header: Header,
        rows: list[Row],
        schema: WorkbookSchema,
        on: date | None,
        currencies: Currencies,
    ) -> None:
        self.faults: Faults = {(header.row.number, at): why for at, why in header.faults.items()}
        self.key_columns = [header.keys[key] for key in schema.keys if key in header.keys]
        self.targets = {at: target for at, target in header.targets.items() if at not in header.faults}
        self._sheet, self._header, self._schema, self._on = sheet, header, schema, on
        names = {at: key for key, at in header.keys.items()} | {at: each.column for at, each in self.targets.items()}
        types = {at: schema.types.get(name, "string") for at, name in names.items()}
        self.numbers = [at for at, type_ in types.items() if is_numeric(type_)]
        dates = [at for at, type_ in types.items() if type_ in DATE_TYPES] + [header.details.get(EFFECTIVE_DATE, -1)]

        def cells(columns: Collection[int]) -> Callable[[], Iterator[Cell]]:
            return lambda: (row.cells.get(at, "") for row in rows for at in columns)

        settings = (schema.decimal_mark, schema.date_order, sheet.delimiter, schema.timezone)
        self._conventions = Conventions(cells(self.numbers), cells(dates), *settings)
        self._readers = {at: value_reader(names[at], types[at], self._conventions, currencies) for at in types}
        for at, unit in header.currencies.items():
            try:
                currencies.check(header.targets[at].column, unit)
            except CellError as error:
                self.faults[header.row.number, at] = error
        self._choices = {name: {each.casefold(): each for each in listed} for name, listed in schema.choices.items()}

    def read(self, row: Row, edited: list[int], notes: dict[str, str], parsed: ParsedWorkbook) -> Values | None:
        """Add the row and its edits to `parsed`, and return their values, or None if the row has a fault."""
        faults_before = len(self.faults)
        outcomes = {at: outcome for at in edited if (outcome := self._attempt(self._outcome, row, at))}
        if not outcomes and len(self.faults) == faults_before:  # only dashes, which need no study
            return {}
        keys = tuple(self._attempt(self._key, row, at) or "" for at in self.key_columns)
        if all(keys):
            parsed.studies[self._sheet.place(row.number, self.key_columns[0])] = keys
        given = {name: at for name, at in self._header.details.items() if not is_blank(row.cells.get(at, ""))}
        day = self._attempt(self._day, row, given[EFFECTIVE_DATE]) if EFFECTIVE_DATE in given else self._on
        details = {name: self._attempt(self._text, row, at) for name, at in given.items() if name != EFFECTIVE_DATE}
        if outcomes:
            self._check_details(row, given, details)
        is_new = NEW_STUDY in given and self._attempt(self._is_yes, row, given[NEW_STUDY])
        receiver = self._receiver(row, keys, details.get(TRANSFER_TO), outcomes)
        if len(self.faults) > faults_before:
            return None
        if is_new:
            parsed.new_studies.add(keys)
        reason, requester, reference, approver = map(details.get, DETAILS[1:5])

        def add(study: Key, at: int, cell_at: int, value: str | None, transfer: str | None = None) -> None:
            own = notes | ({"transfer": transfer} if transfer else {})
            kept = json.dumps(own, ensure_ascii=False) if own else None
            change = self.targets[at].column, outcomes[at][0], value, len(parsed.edits)
            about = reason, requester, kept, reference, approver, transfer, "yes" if is_new else None
            parsed.edits.append(Edit(study, cast(date, day), *change, self._sheet.place(row.number, cell_at), *about))

        for at, (op, value) in outcomes.items():
            if receiver and op == "add":
                add(keys, at, at, f"-{value}", f"to {key_text(receiver)}")
                add(receiver, at, given[TRANSFER_TO], value, f"from {key_text(keys)}")
                parsed.studies[parsed.edits[-1].cell] = receiver
            else:
                add(keys, at, at, value)
        return {at: value for at, (_, value) in outcomes.items()}

    def _receiver(self, row: Row, keys: Key, text: str | None, outcomes: Mapping[int, Outcome]) -> Key | None:
        """Return the study that a row's amounts go to, if it is a transfer."""
        if not text or is_null_mark(text):
            return None
        at = self._header.details[TRANSFER_TO]
        parts = tuple(as_key(trim(part)) for part in (text.split(",") if len(keys) > 1 else [text]))
        amounts = [Decimal(value or 0) for op, value in outcomes.values() if op == "add"]
        if len(parts) != len(keys) or not all(parts):
            self.faults[row.number, at] = CellError("key_parts", study=parts, keys=list(self._schema.keys))
        elif [part.casefold() for part in parts] == [part.casefold() for part in keys]:
            self.faults[row.number, at] = CellError("transfer_to_itself", study=keys)
        elif outcomes and (not amounts or min(amounts) <= 0):
            self.faults[row.number, at] = CellError("transfer_without_amount")
        return parts

    def _is_yes(self, cell: Cell, at: int) -> bool:
        text = self._text(cell, at)
        if not (YES.fullmatch(text) or NO.fullmatch(text) or is_null_mark(cell)):
            raise CellError("not_yes_or_no", text=text)
        return bool(YES.fullmatch(text))

    def _check_details(self, row: Row, given: dict[str, int], details: dict[str, str | None]) -> None:
        header, required = self._header, self._schema.required
        if absent := [name for name in required if name not in header.details]:
            self.faults[header.row.number, self.key_columns[0]] = CellError("required_column_missing", columns=absent)
        for name in (name for name in required if name in header.details):
            if name not in given or is_null_mark(row.cells[given[name]]):
                self.faults[row.number, header.details[name]] = CellError("required_cell_empty", column=name)
        if approver := details.get(APPROVED_BY):
            place = row.number, given[APPROVED_BY]
            if withholds_approval(approver):
                self.faults[place] = CellError("row_not_approved", label=APPROVED_BY, text=approver)
            elif APPROVED_BY in required and YES.fullmatch(approver):
                self.faults[place] = CellError("approver_not_named", text=approver)
            elif APPROVED_BY in required and is_same_login(approver, details.get(REQUESTED_BY) or ""):
                self.faults.setdefault(place, CellError("approver_is_requester", text=approver))

    def _attempt(self, read: Callable[[Cell, int], T], row: Row, at: int) -> T | None:
        try:
            return read(row.cells.get(at, ""), at)
        except CellError as error:
            self.faults[row.number, at] = error
            return None

    def _text(self, cell: Cell, _at: int) -> str:
        return trim(read_text(cell)).replace("\r\n", "\n")

    def _value(self, cell: Cell, at: int) -> str:
        value = trim(self._readers[at](cell))
        if "\n" in value or "\r" in value:
            raise CellError("value_line_break", text=value)
        return value

    def _key(self, cell: Cell, at: int) -> str:
        if is_blank(cell):
            raise CellError("row_without_study")
        return as_key(self._value(cell, at))

    def _day(self, cell: Cell, _at: int) -> date:
        day = read_day(cell, self._conventions)
        if self._on and day > self._on:
            raise CellError("row_after_workbook", day=day, on=self._on)
        return day

    def _outcome(self, cell: Cell, at: int) -> Outcome | None:
        column, op = self.targets[at]
        if isinstance(cell, str):
            if trim(cell).lower() == CLEAR:
                return "set", None
            if op == "add" and ACCOUNTING_DASH.fullmatch(trim(cell)):
                return None
        value = self._value(cell, at)
        if op == "set" and (choices := self._choices.get(column)):
            if value.casefold() not in choices:
                listed = list(choices.values())
                raise CellError("value_not_allowed", text=value, nearest=nearest(value[:100], listed), choices=listed)
            value = choices[value.casefold()]
        return op, value
