"""An additive cell from day to day: rules 1 to 4, and 6 to 8."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from clinical_scd2.rules.cell import Cell
from clinical_scd2.rules.days import CANCELLED_AFTER, days_of
from clinical_scd2.rules.money.book import Book, Decision, Open, Ruling, after_booking
from clinical_scd2.rules.money.deciding import decide_move, decide_row
from clinical_scd2.rules.money.entries import Entries, Move, entries_of
from clinical_scd2.rules.money.grounds import SAME_MOVE_WITHIN, Grounds, OwnMove
from clinical_scd2.rules.money.groups import Rounding, as_rounded, roughly
from clinical_scd2.rules.numbers import ZERO, Numbers, numbers_of
from clinical_scd2.rules.question import Answer

Rulings = Mapping[str, Ruling]


def holds_money(cell: Cell) -> bool:
    return cell.additive and numbers_of(cell.type) is not None


class Timeline:
    """`books` has one for each of the `days` so far, under the `rulings`, which outrank the cell's answers."""

    def __init__(self, cell: Cell, rulings: Rulings | None = None) -> None:
        numbers = numbers_of(cell.type)
        assert numbers
        self.cell = cell
        self.numbers: Numbers = numbers
        days, self.waiting = days_of(cell)
        self.days = entries_of(cell, days, numbers)
        self.grounds = Grounds(cell, self.days, roughly(numbers))
        self.answers = _latest_answers(cell, self.days) if cell.answers else {}
        self.rulings = dict(rulings or {})
        self.books: list[Book] = []

    def before(self, at: int) -> Book:
        return self.books[at - 1] if at else Book(self.days[0].level)

    def replayed(self, start: int, end: int, rulings: Rulings) -> Iterator[Book]:
        """The books of some days, had there been other rulings."""
        book = self.before(start)
        for at in range(start, end):
            yield (book := self.after(book, at, rulings))

    def after(self, before: Book, at: int, rulings: Rulings) -> Book:
        """The book at the end of the day at `at`."""
        day = self.days[at]
        additions, cancelled = without_cancelled(before.open, day.date)
        book = Book(
            before.total, additions, before.own_moves, before.in_doubt if additions else (), (), None, cancelled
        )
        if day.move and self.master_is_first(day):
            book = self._with_move(book, at, day.move, rulings)
        if day.rows:
            book = self._with_rows(book, at, rulings)
        if day.move and not book.move:
            book = self._with_move(book, at, day.move, rulings)
        return book

    def master_is_first(self, day: Entries) -> bool:
        """An addition is open from the start of its day, so that the day's move can book it, if any move can."""
        return day.is_adoption or not self.cell.master_books

    def rounding_on(self, day: dt.date) -> Rounding:
        return (roughly if self.cell.rules_on(day) < 3 else as_rounded)(self.numbers)

    def _is_rounding(self, move: Decision) -> bool:
        """Tell whether what a move did beyond its bookings is only rounding, and so no move of the master's own."""
        return not move.moved or self.rounding_on(move.subject.date)(move.amount, move.amount - move.moved)

    def _with_rows(self, book: Book, at: int, rulings: Rulings) -> Book:
        total, opened, decisions = book.total, [], []
        for row in self.days[at].rows:
            amount = row.value - total if row.is_set else row.value
            if amount and amount.is_finite():
                grounds = self.grounds.of(row, at, book.own_moves)
                asked = Decision(row, amount, "open", ZERO, None, grounds)
                decision = decide_row(asked, rulings.get(row.id), self.answers.get(row.id), self.cell.master_books)
            else:
                decision = Decision(row, ZERO, "unasked", ZERO)
            if decision.moved:
                total += decision.moved
                opened.append(Open(row, amount, decision.moved))
            decisions.append(decision)
        return Book(total, (*book.open, *opened), book.own_moves, book.in_doubt, decisions, book.move, book.cancelled)

    def _with_move(self, book: Book, at: int, move: Move, rulings: Rulings) -> Book:
        additions, own_moves, in_doubt = book.open, book.own_moves, book.in_doubt
        if additions and self.cell.master_books:
            asked = Decision(move, move.amount, "open", ZERO, open=additions)
            ruling, answer = rulings.get(move.id), self.answers.get(move.id)
            decision, had_a_choice = decide_move(asked, ruling, answer, self.rounding_on(move.date), in_doubt)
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
        total = book.total + decision.moved
        return Book(total, additions, own_moves, in_doubt if additions else (), book.rows, decision, book.cancelled)


def without_cancelled(
    additions: tuple[Open, ...], today: dt.date
) -> tuple[tuple[Open, ...], list[tuple[str, dt.date]]]:
    """Rule 6: the additions that are still open today, and the ids of the others, each with the day that closed it."""
    cancelled: list[tuple[str, dt.date]] = []
    ahead = Decimal(0)
    for count, each in enumerate(additions, 1):
        if today - each.row.date < CANCELLED_AFTER:
            break
        if not (ahead := ahead + each.left):
            cancelled += [(gone.row.id, each.row.date + CANCELLED_AFTER) for gone in additions[len(cancelled) : count]]
    return additions[len(cancelled) :], cancelled


def _latest_answers(cell: Cell, days: Sequence[Entries]) -> dict[str, Answer]:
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
