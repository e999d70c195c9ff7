"""An additive cell at the end of a day, and what was decided on that day."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from clinical_scd2.rules.money.entries import Addition, Move
from clinical_scd2.rules.money.grounds import OwnMove
from clinical_scd2.rules.money.ids import fingerprint
from clinical_scd2.rules.numbers import ZERO, plain
from clinical_scd2.rules.question import NO, YES, Answer, DuplicateReason, Status

Bookings = dict[str, Decimal]  # how much of each addition, by id
_MOST_SUMS = 4096


class OpenAddition(NamedTuple):
    """An addition that the master has not booked, or not all of it."""

    row: Addition
    amount: Decimal
    left: Decimal


class TrialAnswer(NamedTuple):
    """A verdict that is not in the ledger: a settlement, or an answer that is being given or tried."""

    verdict: str
    bookings: Bookings | None = None  # where the verdict alone does not say
    status: Status = "answered"


class Decision(NamedTuple):
    """What became of one row or one move."""

    subject: Addition | Move
    amount: Decimal
    status: Status | Literal["unasked"]
    moved: Decimal  # by how much it moved the value shown
    verdict: str | None = None
    reasons: tuple[DuplicateReason, ...] = ()  # against a row
    open: tuple[OpenAddition, ...] = ()  # before a move
    bookings: Bookings | None = None
    lapsed: Answer | None = None

    def covers(self) -> str:
        """The fingerprint of what an answer to this is about. An id does not hold the amount of a set."""
        about = [why.other.id if why.other else why.code for why in self.reasons]
        about += [each.row.id + plain(each.amount) if each.row.is_set else each.row.id for each in self.open]
        return fingerprint(self.subject.id + plain(self.amount), *about)

    def allows(self, verdict: str) -> bool:
        """The rules never decide against a person's answer, even one that has lapsed: they ask again."""
        return not self.lapsed or self.lapsed.origin != "person" or self.lapsed.verdict == verdict

    def may_book_whole(self, in_doubt: Sequence[Decimal]) -> bool:
        """Whether this move might book whole additions, had an earlier move that had a choice chosen otherwise."""
        if not in_doubt:
            return False
        sums = {ZERO}
        for amount in (*in_doubt, *(each.amount for each in self.open)):
            sums |= {total + amount for total in sums}
            if self.amount in sums or len(sums) > _MOST_SUMS:
                return True
        return False


class DayBalance(NamedTuple):
    total: Decimal  # the value shown
    open: tuple[OpenAddition, ...] = ()  # oldest first
    own_moves: tuple[OwnMove, ...] = ()  # the recent ones
    # What was booked since a move could have booked other amounts than it did. Empty once nothing is open.
    in_doubt: tuple[Decimal, ...] = ()
    rows: Sequence[Decision] = ()
    move: Decision | None = None
    cancelled: Sequence[tuple[str, dt.date]] = ()  # the ids that rule 6 closed since the day before, and when

    def decisions(self) -> list[Decision]:
        return [*self.rows, self.move] if self.move else [*self.rows]


def sum_left(additions: Sequence[OpenAddition]) -> Decimal:
    return sum([each.left for each in additions], ZERO)


def bookings_for(verdict: str, additions: Sequence[OpenAddition]) -> Bookings | None:
    """Rule 7: an amount comes off the oldest additions of its sign. None if it is beyond their sum."""
    if verdict in (YES, NO):
        return {each.row.id: each.left for each in additions if verdict == YES}
    bookings, rest = {}, Decimal(verdict)
    for each in additions:
        if not rest:
            break
        if (each.left > 0) == (rest > 0):
            bookings[each.row.id] = part = min(each.left, rest, key=abs)
            rest -= part
    return None if rest else bookings


def after_booking(additions: Sequence[OpenAddition], bookings: Bookings) -> tuple[OpenAddition, ...]:
    return tuple(
        each if part is None else each._replace(left=each.left - part)
        for each in additions
        if (part := bookings.get(each.row.id)) is None or part != each.left
    )
