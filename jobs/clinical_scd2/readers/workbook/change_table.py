"""The rows under one header, as changes."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from datetime import date
from functools import partial
from typing import TypeVar, cast

from clinical_scd2.core.edit import Edit, Op
from clinical_scd2.core.findings import noted
from clinical_scd2.core.text import nearest
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import MAX_FAULTS, Cell, Faults, Row, Sheet, column_letters, is_blank, trim
from clinical_scd2.readers.totals_and_titles import is_banner, is_total, may_be_total
from clinical_scd2.readers.values.amounts import Currencies
from clinical_scd2.readers.values.cells import DATE_TYPES, read_moment, read_text, shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions
from clinical_scd2.readers.workbook.headers import EFFECTIVE_DATE, REASON, REQUESTED_BY, Header
from clinical_scd2.readers.workbook.layout import Layout
from clinical_scd2.readers.workbook.reading import Reading
from clinical_scd2.readers.workbook.shape import Shape

CLEAR = "(clear)"
_ACCOUNTING_ZERO = re.compile(r"[€$£]?\s*[-\u2013\u2014]\s*[€$£]?")
_CURRENCY_HEADERS = ("currency", "currency code", "currency_code", "ccy")
T = TypeVar("T")


class ChangeTable:
    """Reads one table of a sheet into `reading`, its findings included."""

    def __init__(
        self, sheet: Sheet, header: Header, rows: list[Row], shape: Shape, on: date | None, currencies: Currencies
    ) -> None:
        self._sheet, self._header, self._rows, self._shape, self._on = sheet, header, rows, shape, on
        self._key_columns = [header.keys[key] for key in shape.keys if key in header.keys]
        self._targets = {at: target for at, target in header.targets.items() if at not in header.faults}
        names = {at: key for key, at in header.keys.items()} | {
            at: target.column for at, target in self._targets.items()
        }
        types = {at: shape.types.get(name, "string") for at, name in names.items()}
        amounts = [at for at, type_ in types.items() if is_numeric(type_)]
        dates = [at for at, type_ in types.items() if type_ in DATE_TYPES] + [header.details.get(EFFECTIVE_DATE, -1)]
        self._conventions = Conventions(
            lambda: self._cells(amounts),
            lambda: self._cells(dates),
            shape.decimal_mark,
            shape.date_order,
            sheet.delimiter,
        )
        self._readers = {
            at: value_reader(names[at], type_, self._conventions, currencies) for at, type_ in types.items()
        }
        self._choices = {name: {each.casefold(): each for each in listed} for name, listed in shape.choices.items()}
        self._layout = Layout(sheet, header, rows, amounts)
        self._currencies = currencies
        self._amount_columns = {at: names[at] for at in amounts if at in self._targets}
        self._currency_columns = [at for at, label in header.notes.items() if label.lower() in _CURRENCY_HEADERS]
        self._faults: Faults = {(header.row.number, at): why for at, why in header.faults.items()}

    def read_into(self, reading: Reading) -> None:
        if len(self._key_columns) == len(self._shape.keys):
            for row in self._rows:
                self._read_row(row, reading)
                if len(self._faults) > MAX_FAULTS:
                    break
        reading.findings += self._sheet.findings(self._faults)

    def _cells(self, columns: Collection[int]) -> Iterator[Cell]:
        return (row.cells.get(at, "") for row in self._rows for at in columns)

    def _read_row(self, row: Row, reading: Reading) -> None:
        key_cell = self._sheet.place(row.number, self._key_columns[0])
        if may_be_total(row.cells.get(self._key_columns[0], "")) and is_total(row, self._key_columns, self._targets):
            reading.findings.append(noted("totals_row_skipped", key_cell))
            return
        if row.merges and is_banner(row) and row.cells.keys().isdisjoint(self._targets):
            return
        cells = {at: cell for at, cell in row.cells.items() if not is_blank(cell)}
        edited = [at for at in self._targets if at in cells]
        self._faults |= self._layout.unseen(row, cells, edited)
        misplaced = self._layout.misplaced(row, cells, edited)
        self._faults |= misplaced
        if misplaced or not edited:
            return
        faults_before = len(self._faults)
        keys = tuple(self._attempt(self._key, row, at) or "" for at in self._key_columns)
        if all(keys):
            reading.studies[key_cell] = keys
        day = cast(date, self._detail(self._day, row, cells, EFFECTIVE_DATE) or self._on)
        reason, requester = (self._detail(self._text, row, cells, name) for name in (REASON, REQUESTED_BY))
        outcomes = [(at, self._attempt(self._outcome, row, at)) for at in edited]
        for at in self._currency_columns:
            self._attempt(partial(self._check_currency, edited), row, at)
        if len(self._faults) > faults_before:
            return
        notes = self._notes(cells)
        for at, outcome in outcomes:
            if outcome:
                column, cell = self._targets[at].column, self._sheet.place(row.number, at)
                reading.edits.append(
                    Edit(keys, day, column, *outcome, len(reading.edits), cell, reason, requester, notes)
                )

    def _notes(self, cells: dict[int, Cell]) -> str | None:
        notes = {
            self._header.notes.get(at) or f"column {column_letters(at)}": trim(shown(cell))
            for at, cell in cells.items()
            if at in self._header.notes or self._layout.has_no_header(at)
        }
        return json.dumps(notes, ensure_ascii=False) if notes else None

    def _attempt(self, read: Callable[[Cell, int], T], row: Row, at: int) -> T | None:
        try:
            return read(row.cells.get(at, ""), at)
        except CellError as error:
            self._faults[row.number, at] = error
            return None

    def _detail(self, read: Callable[[Cell, int], T], row: Row, cells: dict[int, Cell], name: str) -> T | None:
        at = self._header.details.get(name, -1)
        return self._attempt(read, row, at) if at in cells else None

    def _check_currency(self, edited: list[int], cell: Cell, _at: int) -> None:
        for at in self._amount_columns.keys() & edited:
            self._currencies.check(self._amount_columns[at], trim(shown(cell)))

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
        return self._value(cell, at)

    def _day(self, cell: Cell, _at: int) -> date:
        day = read_moment(cell, self._conventions).date()
        if self._on and day > self._on:
            raise CellError("row_after_workbook", day=day, on=self._on)
        return day

    def _outcome(self, cell: Cell, at: int) -> tuple[Op, str | None] | None:
        column, op = self._targets[at]
        if isinstance(cell, str):
            if trim(cell).lower() == CLEAR:
                return "set", None
            if op == "add" and _ACCOUNTING_ZERO.fullmatch(trim(cell)):
                return None
        value = self._value(cell, at)
        if op == "set" and (choices := self._choices.get(column)):
            if value.casefold() not in choices:
                listed = list(choices.values())
                raise CellError("value_not_allowed", text=value, nearest=nearest(value[:100], listed), choices=listed)
            value = choices[value.casefold()]
        return op, value
