"""An additive cell from day to day: rules 1 to 4, and 6 to 8."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from clinical_scd2.rules.cell import CellTimeline
from clinical_scd2.rules.days import CANCELLED_AFTER, days_of
from clinical_scd2.rules.money.duplicates import SAME_MOVE_WITHIN, Duplicates
from clinical_scd2.rules.money.matching import Rounding, as_rounded, decide_move, decide_row, roughly
from clinical_scd2.rules.money.model import (
    DayBalance,
    Decision,
    MoneyDay,
    Move,
    OpenAddition,
    OwnMove,
    TrialAnswer,
    after_booking,
    money_days,
)
from clinical_scd2.rules.numbers import ZERO, Numbers, numbers_of
from clinical_scd2.rules.question import Answer

TrialAnswers = Mapping[str, TrialAnswer]


def holds_money(cell: CellTimeline) -> bool:
    return cell.additive and numbers_of(cell.type) is not None


class Account:
    """`balances` has one for each of the `days` so far, under the `trial_answers`, which outrank the cell's answers."""

    def __init__(self, cell: CellTimeline, trial_answers: TrialAnswers | None = None) -> None:
        numbers = numbers_of(cell.type)
        assert numbers
        self.cell = cell
        self.numbers: Numbers = numbers
        days, self.waiting = days_of(cell)
        self.days = money_days(cell, days, numbers)
        self.reasons = Duplicates(cell, self.days, roughly(numbers))
        self.answers = _latest_answers(cell, self.days) if cell.answers else {}
        self.trial_answers = dict(trial_answers or {})
        self.balances: list[DayBalance] = []

    def before(self, at: int) -> DayBalance:
        return self.balances[at - 1] if at else DayBalance(self.days[0].level)

    def replayed(self, start: int, end: int, trial_answers: TrialAnswers) -> Iterator[DayBalance]:
        """The books of some days, had there been other rulings."""
        balance = self.before(start)
        for at in range(start, end):
            yield (balance := self.after(balance, at, trial_answers))

    def after(self, before: DayBalance, at: int, trial_answers: TrialAnswers) -> DayBalance:
        """The book at the end of the day at `at`."""
        day = self.days[at]
        additions, cancelled = without_cancelled(before.open, day.date)
        balance = DayBalance(
            before.total, additions, before.own_moves, before.in_doubt if additions else (), (), None, cancelled
        )
        if day.move and self.master_is_first(day):
            balance = self._with_move(balance, at, day.move, trial_answers)
        if day.rows:
            balance = self._with_rows(balance, at, trial_answers)
        if day.move and not balance.move:
            balance = self._with_move(balance, at, day.move, trial_answers)
        return balance

    def master_is_first(self, day: MoneyDay) -> bool:
        """An addition is open from the start of its day, so that the day's move can book it, if any move can."""
        return day.is_adoption or not self.cell.master_books

    def rounding_on(self, day: dt.date) -> Rounding:
        return (roughly if self.cell.rules_on(day) < 3 else as_rounded)(self.numbers)

    def _is_rounding(self, move: Decision) -> bool:
        """Tell whether what a move did beyond its bookings is only rounding, and so no move of the master's own."""
        return not move.moved or self.rounding_on(move.subject.date)(move.amount, move.amount - move.moved)

    def _with_rows(self, balance: DayBalance, at: int, trial_answers: TrialAnswers) -> DayBalance:
        total, opened, decisions = balance.total, [], []
        for row in self.days[at].rows:
            amount = row.value - total if row.is_set else row.value
            if amount and amount.is_finite():
                reasons = self.reasons.of(row, at, balance.own_moves)
                asked = Decision(row, amount, "open", ZERO, None, reasons)
                decision = decide_row(
                    asked, trial_answers.get(row.id), self.answers.get(row.id), self.cell.master_books
                )
            else:
                decision = Decision(row, ZERO, "unasked", ZERO)
            if decision.moved:
                total += decision.moved
                opened.append(OpenAddition(row, amount, decision.moved))
            decisions.append(decision)
        return DayBalance(
            total,
            (*balance.open, *opened),
            balance.own_moves,
            balance.in_doubt,
            decisions,
            balance.move,
            balance.cancelled,
        )

    def _with_move(self, balance: DayBalance, at: int, move: Move, trial_answers: TrialAnswers) -> DayBalance:
        additions, own_moves, in_doubt = balance.open, balance.own_moves, balance.in_doubt
        if additions and self.cell.master_books:
            asked = Decision(move, move.amount, "open", ZERO, open=additions)
            tried_answer, answer = trial_answers.get(move.id), self.answers.get(move.id)
            decision, had_a_choice = decide_move(asked, tried_answer, answer, self.rounding_on(move.date), in_doubt)
        else:  # rules 2 and 8
            decision, had_a_choice = Decision(move, move.amount, "unasked", move.amount), False
        if bookings := decision.bookings:
            if had_a_choice or in_doubt:
                in_doubt += tuple(each.amount for each in additions if bookings.get(each.row.id) == each.left)
            additions = after_booking(additions, bookings)
        is_rounding = bookings and self._is_rounding(decision)
        if decision.moved and not is_rounding and not self.master_is_first(self.days[at]):
            recent = [each for each in own_moves if move.date - each.move.date < SAME_MOVE_WITHIN]
            own_moves = (*recent, OwnMove(at, move, decision.moved))
        total = balance.total + decision.moved
        return DayBalance(
            total, additions, own_moves, in_doubt if additions else (), balance.rows, decision, balance.cancelled
        )


def without_cancelled(
    additions: tuple[OpenAddition, ...], today: dt.date
) -> tuple[tuple[OpenAddition, ...], list[tuple[str, dt.date]]]:
    """Rule 6: the additions that are still open today, and the ids of the others, each with the day that closed it."""
    cancelled: list[tuple[str, dt.date]] = []
    ahead = Decimal(0)
    for count, each in enumerate(additions, 1):
        if today - each.row.date < CANCELLED_AFTER:
            break
        if not (ahead := ahead + each.left):
            cancelled += [(gone.row.id, each.row.date + CANCELLED_AFTER) for gone in additions[len(cancelled) : count]]
    return additions[len(cancelled) :], cancelled


def _latest_answers(cell: CellTimeline, days: Sequence[MoneyDay]) -> dict[str, Answer]:
    """By id. A move whose amount or date was corrected has another id, and inherits the answer as one that lapsed."""
    latest = {answer.id: answer for answer in cell.answers}
    moves = {day.move.id: day.move for day in days if day.move}
    inherited = {}
    for answer in latest.values():
        if not answer.file and answer.id not in moves:
            date, amount = dt.date.fromisoformat(answer.date), Decimal(answer.amount)
            near = sorted(moves.values(), key=lambda move: abs(move.date - date))
            like = (move for move in near if move.date == date or move.amount == amount)
            heir = next(like, None)
            if heir and abs(heir.date - date) <= SAME_MOVE_WITHIN and heir.date > (cell.closed_through or dt.date.min):
                inherited[heir.id] = answer
    return inherited | latest
