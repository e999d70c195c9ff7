"""Carries an additive cell's balance from day to day, by rules 1 to 4 and 6 to 8."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from clinical_scd2.rules.cell import CellTimeline
from clinical_scd2.rules.days import CANCELLED_AFTER, days_of
from clinical_scd2.rules.money.duplicates import SAME_MOVE_WITHIN, Duplicates
from clinical_scd2.rules.money.matching import Rounding, as_rounded, decide_addition, decide_move, roughly
from clinical_scd2.rules.money.model import (
    DayBalance,
    Decision,
    Handover,
    MoneyDay,
    Move,
    OpenAddition,
    OwnMove,
    TrialAnswer,
    after_booking,
    id_of,
    money_days,
)
from clinical_scd2.rules.numbers import ZERO, Numbers, numbers_of
from clinical_scd2.rules.question import Answer

TrialAnswers = Mapping[str, TrialAnswer]


class Account:
    """An additive cell with its balances, one for each of the `days` worked through so far.

    `trial_answers` outrank the cell's recorded answers. Here and nearby, `at` is an index into `days`.
    """

    def __init__(
        self, cell: CellTimeline, trial_answers: TrialAnswers | None = None, handovers: Sequence[Handover] = ()
    ) -> None:
        numbers = numbers_of(cell.type)
        assert numbers
        self.cell = cell
        self.numbers: Numbers = numbers
        days, self.waiting = days_of(cell)
        self.days = money_days(cell, days, numbers, handovers)
        self.duplicates = Duplicates(cell, self.days, roughly(numbers))
        self.answers = _latest_answers(cell, self.days) if cell.answers else {}
        self.trial_answers = dict(trial_answers or {})
        self.balances: list[DayBalance] = []

    def before(self, at: int) -> DayBalance:
        if at:
            return self.balances[at - 1]
        return DayBalance(self.days[0].level_before - sum(each.level for each in self.days[0].handovers))

    def handover(self, on: dt.date, *, is_late: bool) -> Handover:
        """Return what this cell passes on when its study is re-keyed, which may be later than it left."""
        balance = self.balances[-1]
        additions = [addition for day in self.days for addition in day.known_additions]
        still_open = without_cancelled(balance.open, on)[0]
        if not is_late:
            return Handover(on, self.days[-1].level, balance.total, still_open, balance.own_moves, additions)
        anew = [each.addition._replace(id=id_of(each.id), value=each.left, is_set=False) for each in still_open]
        return Handover(on, ZERO, ZERO, (), (), additions, anew)

    def replayed(self, start: int, end: int, trial_answers: TrialAnswers) -> Iterator[DayBalance]:
        """Yield the balances that some days would have under other answers."""
        balance = self.before(start)
        for at in range(start, end):
            yield (balance := self.after(balance, at, trial_answers))

    def after(self, before: DayBalance, at: int, trial_answers: TrialAnswers) -> DayBalance:
        """Return the balance at the end of a day, given the one `before` it."""
        day = self.days[at]
        additions, cancelled = without_cancelled(before.open, day.date)
        balance = DayBalance(
            before.total, additions, before.own_moves, before.in_doubt if additions else (), (), None, cancelled
        )
        for handover in day.handovers:
            balance = balance._replace(
                total=balance.total + handover.total,
                open=tuple(sorted(balance.open + handover.open, key=lambda each: each.addition.date)),
                own_moves=(*balance.own_moves, *(own._replace(at=at - 1) for own in handover.own_moves)),
            )
        if day.move and self.master_is_first(day):
            balance = self._with_move(balance, at, day.move, trial_answers)
        if day.additions:
            balance = self._with_additions(balance, at, trial_answers)
        if day.move and not balance.move:
            balance = self._with_move(balance, at, day.move, trial_answers)
        return balance

    def master_is_first(self, day: MoneyDay) -> bool:
        """Tell whether the day's move comes before its additions. Normally it follows them, so as to book them."""
        return day.is_adoption or not self.cell.master_books

    def rounding_on(self, day: dt.date) -> Rounding:
        return (roughly if self.cell.rules_on(day) < 3 else as_rounded)(self.numbers)

    def _is_rounding(self, move: Decision) -> bool:
        """Tell whether what a move did beyond its bookings is only rounding, and so no move of the master's own."""
        return not move.moved or self.rounding_on(move.subject.date)(move.amount, move.amount - move.moved)

    def _with_additions(self, balance: DayBalance, at: int, trial_answers: TrialAnswers) -> DayBalance:
        total, opened, decisions = balance.total, [], []
        for addition in self.days[at].additions:
            amount = addition.value - total if addition.is_set else addition.value
            if amount and amount.is_finite():
                reasons = self.duplicates.of(addition, at, balance.own_moves)
                asked = Decision(addition, amount, "open", ZERO, None, reasons)
                trial_answer, answer = trial_answers.get(addition.id), self.answers.get(addition.id)
                decision = decide_addition(asked, trial_answer, answer, self.cell.master_books)
            else:
                decision = Decision(addition, ZERO, "unasked", ZERO)
            if decision.moved:
                total += decision.moved
                opened.append(OpenAddition(addition, amount, decision.moved))
            decisions.append(decision)
        return balance._replace(total=total, open=(*balance.open, *opened), additions=decisions)

    def _with_move(self, balance: DayBalance, at: int, move: Move, trial_answers: TrialAnswers) -> DayBalance:
        additions, own_moves, in_doubt = balance.open, balance.own_moves, balance.in_doubt
        if additions and self.cell.master_books:
            asked = Decision(move, move.amount, "open", ZERO, open=additions)
            trial_answer, answer = trial_answers.get(move.id), self.answers.get(move.id)
            decision, had_a_choice = decide_move(asked, trial_answer, answer, self.rounding_on(move.date), in_doubt)
        else:  # rules 2 and 8
            decision, had_a_choice = Decision(move, move.amount, "unasked", move.amount), False
        if bookings := decision.bookings:
            if had_a_choice or in_doubt:
                in_doubt += tuple(each.amount for each in additions if bookings.get(each.id) == each.left)
            additions = after_booking(additions, bookings)
        is_rounding = bookings and self._is_rounding(decision)
        if decision.moved and not is_rounding and not self.master_is_first(self.days[at]):
            recent = [own for own in own_moves if move.date - own.move.date < SAME_MOVE_WITHIN]
            own_moves = (*recent, OwnMove(at, move, decision.moved))
        total = balance.total + decision.moved
        return DayBalance(
            total, additions, own_moves, in_doubt if additions else (), balance.additions, decision, balance.cancelled
        )


def holds_money(cell: CellTimeline) -> bool:
    return cell.additive and numbers_of(cell.type) is not None


def without_cancelled(
    additions: tuple[OpenAddition, ...], today: dt.date
) -> tuple[tuple[OpenAddition, ...], list[tuple[str, dt.date]]]:
    """Apply rule 6: return the additions still open today, and the others' ids with the day on which each ended."""
    cancelled: list[tuple[str, dt.date]] = []
    net = Decimal(0)
    for count, last in enumerate(additions, 1):
        if today - last.addition.date < CANCELLED_AFTER:
            break
        if not (net := net + last.left):
            cancelled += [(gone.id, last.addition.date + CANCELLED_AFTER) for gone in additions[len(cancelled) : count]]
    return additions[len(cancelled) :], cancelled


def _latest_answers(cell: CellTimeline, days: Sequence[MoneyDay]) -> dict[str, Answer]:
    """Return the latest answer for each id.

    A move whose amount or date was corrected has another id, and inherits the answer as one that has lapsed.
    """
    latest = {answer.id: answer for answer in cell.answers}
    moves = {day.move.id: day.move for day in days if day.move}
    inherited = {}
    for answer in latest.values():
        if not answer.file and answer.id not in moves:
            date, amount = dt.date.fromisoformat(answer.date), Decimal(answer.amount)
            near = sorted(moves.values(), key=lambda move: abs(move.date - date))
            alike = (move for move in near if move.date == date or move.amount == amount)
            heir = next(alike, None)
            if heir and abs(heir.date - date) <= SAME_MOVE_WITHIN and heir.date > (cell.closed_through or dt.date.min):
                inherited[heir.id] = answer
    return inherited | latest
