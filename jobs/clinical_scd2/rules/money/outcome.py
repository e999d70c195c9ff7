"""An additive cell's books as days, steps and additions. This is where totals become text."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal

from clinical_scd2.rules.cell import AdditionBalance, CellResult, LogEntry
from clinical_scd2.rules.money.book import DayBalance, Decision
from clinical_scd2.rules.money.entries import Addition, MoneyDay
from clinical_scd2.rules.money.questions import questions_of
from clinical_scd2.rules.money.timeline import Account, without_cancelled
from clinical_scd2.rules.numbers import ZERO


class _OverflowError(Exception):
    def __init__(self, step: LogEntry) -> None:
        self.step = step


def result_of(account: Account) -> CellResult:
    result = CellResult(questions=questions_of(account), additions=_additions(account))
    if account.days:
        shown = _Shown(account)
        try:
            for day, balance in zip(account.days, account.balances, strict=True):
                if account.master_is_first(day) or not day.move:
                    result.steps += shown.after_master(day, balance) + shown.after_rows(day, balance)
                else:
                    rows = shown.after_rows(day, balance)
                    result.steps += shown.after_master(day, balance) + rows
                result.days.append((day.date, shown.text, day.master))
        except _OverflowError as overflow:
            return CellResult(overflow=overflow.step)
    result.steps += account.waiting
    return result


class _Shown:
    """The value shown, which a total alone does not give: 0 may be NULL, and a master of doubles may say NaN."""

    def __init__(self, account: Account) -> None:
        first, self._numbers, self._answers = account.days[0], account.numbers, account.answers
        self._total = first.level
        self._master = self.text = first.master
        self._edited_on: dt.date | None = None

    def after_master(self, day: MoneyDay, balance: DayBalance) -> list[LogEntry]:
        if day.master == self._master:
            return []
        move, before, was = balance.move, self.text, self._master
        self._master, moved = day.master, move.moved if move else ZERO
        self._total += moved
        is_level = self._total == day.level and (bool(moved) or self._edited_on != day.date)
        if is_level or not self._is_number(day.master):
            self.text = day.master
        elif moved or not self._is_number(before):
            self.text = self._numbers.total_text(self._total)
            if self.text is None:
                raise _OverflowError(LogEntry(day.date, 0, None, before, None, "applied"))
        if move and move.status == "open":
            return [LogEntry(day.date, 0, None, was, day.master, "held")]
        answer = self._answers.get(move.subject.id) if move and move.status == "answered" else None
        own = LogEntry(day.date, 0, None, before, self.text, "applied", answer=answer)
        if not move or not move.bookings:
            return [own]
        # A move that books additions and also moves the history is two steps.
        start = self._numbers.total_text(day.level - move.amount + moved) if moved else was
        return [own] * bool(moved) + [LogEntry(day.date, 0, None, start, day.master, "caught up", answer=answer)]

    def after_rows(self, day: MoneyDay, balance: DayBalance) -> list[LogEntry]:
        return [self._after_row(at, *each) for at, each in enumerate(zip(day.rows, balance.rows, strict=True), 1)]

    def _after_row(self, position: int, row: Addition, decision: Decision) -> LogEntry:
        date, before, moved = row.counts_on, self.text, decision.moved
        if decision.amount and not moved:
            is_held = decision.status == "open"
            return LogEntry(date, position, row.sent, before, before, "held" if is_held else "included", ZERO)
        self._total += moved
        self._edited_on = date
        if row.is_set and moved == decision.amount:
            self.text = self._numbers.spelled(row.sent.edit.value)
        else:
            self.text = self._numbers.total_text(self._total) if self._is_number(before) else None
            if self.text is None:
                raise _OverflowError(LogEntry(date, position, row.sent, before, None, "applied", moved))
        return LogEntry(date, position, row.sent, before, self.text, "applied", moved)

    @staticmethod
    def _is_number(text: str | None) -> bool:
        return text is None or Decimal(text).is_finite()


def _additions(account: Account) -> list[AdditionBalance]:
    additions: dict[str, AdditionBalance] = {}

    def close(cancelled: Sequence[tuple[str, dt.date]], earliest: dt.date) -> None:
        for id, date in cancelled:
            additions[id].balances.append((max(date, earliest), ZERO))

    yesterday = dt.date.min
    for day, balance in zip(account.days, account.balances, strict=True):
        close(balance.cancelled, yesterday)
        for row, decision in zip(day.rows, balance.rows, strict=True):
            if decision.moved:
                additions[row.id] = AdditionBalance(row.id, decision.amount, row.sent, [(day.date, decision.moved)])
        for id, part in balance.move.bookings.items() if balance.move and balance.move.bookings else ():
            balances = additions[id].balances
            balances.append((day.date, balances[-1][1] - part))
        yesterday = day.date
    if len(additions) > 1:
        close(without_cancelled(account.balances[-1].open, dt.date.max)[1], yesterday)
    return list(additions.values())
