"""A cell's days as rows and moves, each with its id."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.rules.cell import CellTimeline, FiledEdit
from clinical_scd2.rules.days import CellDay, is_kept
from clinical_scd2.rules.money.ids import id_of
from clinical_scd2.rules.numbers import ZERO, Numbers, plain
from clinical_scd2.rules.question import Mention


class Addition(NamedTuple):
    id: str
    date: dt.date
    counts_on: dt.date  # later, if the study was absent
    value: Decimal  # what it adds, or what it sets
    is_set: bool
    sent: FiledEdit

    def mention(self, amount: Decimal) -> Mention:
        return Mention(self.id, self.date, amount, self.sent.file, self.sent.edit.cell, self.sent.edit.reason)


class Move(NamedTuple):
    id: str
    date: dt.date
    before: Decimal
    amount: Decimal
    source: str

    def mention(self, amount: Decimal) -> Mention:
        return Mention(self.id, self.date, amount, self.source)


class MoneyDay(NamedTuple):
    """What one day brings."""

    date: dt.date
    master: str | None
    level: Decimal  # the master's last value that was a number. NULL counts as 0
    rows: Sequence[Addition]
    move: Move | None
    is_adoption: bool


def money_days(cell: CellTimeline, days: Sequence[CellDay], numbers: Numbers) -> list[MoneyDay]:
    entries: list[MoneyDay] = []
    equal_rows: dict[tuple[str, ...], int] = {}
    level = ZERO
    for day in days:
        move = None
        if (now := numbers.amount(day.master)).is_finite():
            if entries and (amount := now - level):
                id = id_of(*cell.keys, cell.column, day.date.isoformat(), "move", plain(amount))
                move = Move(id, day.date, level, amount, day.source)
            level = now
        rows = []
        for sent in day.edits:
            edit, value = sent.edit, numbers.amount(sent.edit.value)
            content = (edit.effective_date.isoformat(), edit.op, plain(value), sent.file)
            equal_rows[content] = count = equal_rows.get(content, 0) + 1
            id = id_of(*cell.keys, cell.column, *content, str(count))
            rows.append(Addition(id, edit.effective_date, day.date, value, edit.op == "set", sent))
        entries.append(MoneyDay(day.date, day.master, level, rows, move, any(map(is_kept, day.edits))))
    return entries
