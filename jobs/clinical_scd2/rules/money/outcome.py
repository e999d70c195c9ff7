"""An additive cell's books as days, steps and additions. This is where totals become text."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal

from clinical_scd2.rules.cell import Addition, Outcome, Step
from clinical_scd2.rules.money.book import Book, Decision
from clinical_scd2.rules.money.entries import Entries, Row
from clinical_scd2.rules.money.questions import questions_of
from clinical_scd2.rules.money.timeline import Timeline, without_cancelled
from clinical_scd2.rules.numbers import ZERO


class _OverflowError(Exception):
    def __init__(self, step: Step) -> None:
        self.step = step


def outcome_of(timeline: Timeline) -> Outcome:
    outcome = Outcome(questions=questions_of(timeline), additions=_additions(timeline))
    if timeline.days:
        shown = _Shown(timeline)
        try:
            for day, book in zip(timeline.days, timeline.books, strict=True):
                if timeline.master_is_first(day) or not day.move:
                    outcome.steps += shown.after_master(day, book) + shown.after_rows(day, book)
                else:
                    rows = shown.after_rows(day, book)
                    outcome.steps += shown.after_master(day, book) + rows
                outcome.days.append((day.date, shown.text, day.master))
        except _OverflowError as overflow:
            return Outcome(overflow=overflow.step)
    outcome.steps += timeline.waiting
    return outcome


class _Shown:
    """The value shown, which a total alone does not give: 0 may be NULL, and a master of doubles may say NaN."""

    def __init__(self, timeline: Timeline) -> None:
        first, self._numbers, self._answers = timeline.days[0], timeline.numbers, timeline.answers
        self._total = first.level
        self._master = self.text = first.master
        self._edited_on: dt.date | None = None

    def after_master(self, day: Entries, book: Book) -> list[Step]:
        if day.master == self._master:
            return []
        move, before, was = book.move, self.text, self._master
        self._master, moved = day.master, move.moved if move else ZERO
        self._total += moved
        is_level = self._total == day.level and (bool(moved) or self._edited_on != day.date)
        if is_level or not self._is_number(day.master):
            self.text = day.master
        elif moved or not self._is_number(before):
            self.text = self._numbers.total_text(self._total)
            if self.text is None:
                raise _OverflowError(Step(day.date, 0, None, before, None, "applied"))
        if move and move.status == "open":
            return [Step(day.date, 0, None, was, day.master, "held")]
        answer = self._answers.get(move.subject.id) if move and move.status == "answered" else None
        own = Step(day.date, 0, None, before, self.text, "applied", answer=answer)
        if not move or not move.bookings:
            return [own]
        # A move that books additions and also moves the history is two steps.
        start = self._numbers.total_text(day.level - move.amount + moved) if moved else was
        return [own] * bool(moved) + [Step(day.date, 0, None, start, day.master, "caught up", answer=answer)]

    def after_rows(self, day: Entries, book: Book) -> list[Step]:
        return [self._after_row(at, *each) for at, each in enumerate(zip(day.rows, book.rows, strict=True), 1)]

    def _after_row(self, position: int, row: Row, decision: Decision) -> Step:
        date, before, moved = row.counts_on, self.text, decision.moved
        if decision.amount and not moved:
            is_held = decision.status == "open"
            return Step(date, position, row.sent, before, before, "held" if is_held else "included", ZERO)
        self._total += moved
        self._edited_on = date
        if row.is_set and moved == decision.amount:
            self.text = self._numbers.spelled(row.sent.edit.value)
        else:
            self.text = self._numbers.total_text(self._total) if self._is_number(before) else None
            if self.text is None:
                raise _OverflowError(Step(date, position, row.sent, before, None, "applied", moved))
        return Step(date, position, row.sent, before, self.text, "applied", moved)

    @staticmethod
    def _is_number(text: str | None) -> bool:
        return text is None or Decimal(text).is_finite()


def _additions(timeline: Timeline) -> list[Addition]:
    additions: dict[str, Addition] = {}

    def close(cancelled: Sequence[tuple[str, dt.date]], earliest: dt.date) -> None:
        for id, date in cancelled:
            additions[id].balances.append((max(date, earliest), ZERO))

    yesterday = dt.date.min
    for day, book in zip(timeline.days, timeline.books, strict=True):
        close(book.cancelled, yesterday)
        for row, decision in zip(day.rows, book.rows, strict=True):
            if decision.moved:
                additions[row.id] = Addition(row.id, decision.amount, row.sent, [(day.date, decision.moved)])
        for id, part in book.move.bookings.items() if book.move and book.move.bookings else ():
            balances = additions[id].balances
            balances.append((day.date, balances[-1][1] - part))
        yesterday = day.date
    if len(additions) > 1:
        close(without_cancelled(timeline.books[-1].open, dt.date.max)[1], yesterday)
    return list(additions.values())
