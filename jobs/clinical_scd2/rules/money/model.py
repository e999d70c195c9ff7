"""Describes an additive cell: its additions and moves with their ids, and its balance at the end of a day."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from hashlib import blake2b
from typing import Literal, NamedTuple

from clinical_scd2.rules.cell import CellTimeline, FiledEdit
from clinical_scd2.rules.days import CellDay, is_kept
from clinical_scd2.rules.numbers import ZERO, Numbers, plain
from clinical_scd2.rules.question import NO, YES, Answer, DuplicateReason, Mention, Status
from clinical_scd2.rules.rates import Rate

_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # no i, l, o or u
_PAIRS = [first + second for first in _LETTERS for second in _LETTERS]
Bookings = dict[str, Decimal]  # how much of each addition, by id
_MOST_SUMS = 4096


def id_of(*parts: str) -> str:
    """Return a question's id: 60 bits after a `q`, which keeps a spreadsheet from taking it for a number or a date."""
    bits = int.from_bytes(_hash(parts), "big")
    return "q" + "".join([_PAIRS[bits >> shift & 1023] for shift in (50, 40, 30, 20, 10, 0)])


def fingerprint(*parts: str) -> str:
    """Return a hash that is the same for the same parts, in any order."""
    return "c" + _hash(tuple(sorted(parts))).hex()


def _hash(parts: tuple[str, ...]) -> bytes:
    return blake2b("\0".join(parts).encode("utf-8", "surrogatepass"), digest_size=8).digest()


class Addition(NamedTuple):
    id: str
    date: dt.date
    counts_on: dt.date  # later, if the study was absent
    value: Decimal  # what it adds, or what it sets
    is_set: bool
    sent: FiledEdit

    def mention(self, amount: Decimal) -> Mention:
        edit = self.sent.edit
        return Mention(
            self.id, self.date, amount, self.sent.file, edit.cell, edit.reason, edit.reference, edit.transfer
        )


class Move(NamedTuple):
    id: str
    date: dt.date
    before: Decimal
    amount: Decimal
    source: str
    rates: tuple[Rate, ...] = ()  # of its day

    def mention(self, amount: Decimal) -> Mention:
        return Mention(self.id, self.date, amount, self.source)

    def rate_with(self, booked: Decimal) -> Rate | None:
        """Return the rate that explains the rest of this move, if it booked that sum."""
        return next(
            (rate for rate in self.rates if rate.explains(self.before, self.before + self.amount, booked)), None
        )

    def bookable_at_a_rate(self) -> list[tuple[Decimal, Decimal]]:
        """Return the ranges of the sums that this move may have booked, if the rest of it is a rate."""
        return [sums for rate in self.rates for sums in rate.bookable(self.before, self.before + self.amount)]


class OwnMove(NamedTuple):
    """A move of the master, with the part of it that booked no addition."""

    at: int  # the place of its day
    move: Move
    amount: Decimal


class OpenAddition(NamedTuple):
    """An addition that the master has not booked, or not all of it."""

    addition: Addition
    amount: Decimal
    left: Decimal

    @property
    def id(self) -> str:
        return self.addition.id


class Handover(NamedTuple):
    """What a re-keyed study's cell passes on to that of its new key."""

    date: dt.date
    level: Decimal  # the master's value, so that only a change of the sum is a move
    total: Decimal
    open: tuple[OpenAddition, ...]
    own_moves: tuple[OwnMove, ...]
    additions: Sequence[Addition]  # all that it has had, which a later one may repeat
    # If the old key left well before, the new one may have come to show its open additions. So they come anew.
    in_doubt: Sequence[Addition] = ()


class MoneyDay(NamedTuple):
    """What one day brings to an additive cell."""

    date: dt.date
    master: str | None
    level: Decimal  # the master's last value that was a number. NULL counts as 0
    additions: Sequence[Addition]
    move: Move | None
    is_adoption: bool
    handovers: Sequence[Handover] = ()

    @property
    def known_additions(self) -> list[Addition]:
        """Return the day's additions, after those that re-keyed studies had."""
        return [*(addition for each in self.handovers for addition in each.additions), *self.additions]

    @property
    def level_before(self) -> Decimal:
        """Return the master's value that the day's move starts from."""
        return self.move.before if self.move else self.level


def money_days(
    cell: CellTimeline, days: Sequence[CellDay], numbers: Numbers, handovers: Sequence[Handover] = ()
) -> list[MoneyDay]:
    """Return the cell's days, with its edits as additions and the master's changes as moves."""
    found: list[MoneyDay] = []
    times_seen: dict[tuple[str, ...], int] = {}
    level, column = ZERO, cell.first_name or cell.column
    for day in days:
        move, since = None, found[-1].date if found else dt.date.min
        taken_over = [each for each in handovers if since < each.date <= day.date]
        level += sum(each.level for each in taken_over)
        if (now := numbers.amount(day.master)).is_finite():
            if (found or taken_over or now == _awaited(day, numbers)) and (amount := now - level):
                id = id_of(*cell.keys, column, day.date.isoformat(), "move", plain(amount))
                move = Move(id, day.date, level, amount, day.source, cell.rates.get(day.date, ()))
            level = now
        additions = [addition._replace(counts_on=day.date) for each in taken_over for addition in each.in_doubt]
        for sent in day.edits:
            # An edit keeps its id when a re-key takes it to another study.
            edit, value = sent.edit, numbers.amount(sent.edit.value)
            content = (*edit.keys, column, edit.effective_date.isoformat(), edit.op, plain(value), sent.file)
            times_seen[content] = count = times_seen.get(content, 0) + 1
            id = id_of(*content, str(count))
            additions.append(Addition(id, edit.effective_date, day.date, value, edit.op == "set", sent))
        found.append(MoneyDay(day.date, day.master, level, additions, move, any(map(is_kept, day.edits)), taken_over))
    return found


def _awaited(day: CellDay, numbers: Numbers) -> Decimal:
    """Return the sum of the additions that have waited for a new study. If it opens at that, it books them."""
    return sum((numbers.amount(edit.value) for edit, _, _ in day.edits if edit.new_study and edit.op == "add"), ZERO)


class TrialAnswer(NamedTuple):
    """A verdict that is not in the ledger: a settlement, or an answer that is being given or tried."""

    verdict: str
    bookings: Bookings | None = None  # where the verdict alone does not say
    status: Status = "answered"


class Decision(NamedTuple):
    """What became of one addition or one move."""

    subject: Addition | Move
    amount: Decimal
    status: Status | Literal["unasked"]
    moved: Decimal  # by how much it moved the value shown
    verdict: str | None = None
    reasons: tuple[DuplicateReason, ...] = ()  # against an addition
    open: tuple[OpenAddition, ...] = ()  # before a move
    bookings: Bookings | None = None
    lapsed: Answer | None = None

    @property
    def rate(self) -> Rate | None:
        """Return the rate that explains the master's own part of a move."""
        move = self.subject
        return move.rate_with(self.amount - self.moved) if isinstance(move, Move) and self.moved else None

    def covers(self) -> str:
        """Return the fingerprint of what an answer to this is about. A set's amount is added, since its id lacks it."""
        about = [reason.other.id if reason.other else reason.code for reason in self.reasons]
        about += [each.id + plain(each.amount) if each.addition.is_set else each.id for each in self.open]
        return fingerprint(self.subject.id + plain(self.amount), *about)

    def allows(self, verdict: str) -> bool:
        """Tell whether the rules may give this verdict. Rather than go against a person's lapsed answer, they ask."""
        return not self.lapsed or self.lapsed.origin != "person" or self.lapsed.verdict == verdict

    def may_book_whole(self, in_doubt: Sequence[Decimal]) -> bool:
        """Tell whether this move might book whole additions, had an earlier move with a choice chosen otherwise."""
        if not in_doubt:
            return False
        sums = {ZERO}
        for amount in (*in_doubt, *(each.amount for each in self.open)):
            sums |= {total + amount for total in sums}
            if self.amount in sums or len(sums) > _MOST_SUMS:
                return True
        return False


class DayBalance(NamedTuple):
    """An additive cell at the end of a day, with the decisions of that day."""

    total: Decimal  # the value shown
    open: tuple[OpenAddition, ...] = ()  # oldest first
    own_moves: tuple[OwnMove, ...] = ()  # the recent ones
    # What was booked since a move could have booked other amounts than it did. Empty once nothing is open.
    in_doubt: tuple[Decimal, ...] = ()
    additions: Sequence[Decision] = ()
    move: Decision | None = None
    cancelled: Sequence[tuple[str, dt.date]] = ()  # the ids that rule 6 ended since the day before, and when

    def decisions(self) -> list[Decision]:
        return [*self.additions, self.move] if self.move else [*self.additions]


def sum_left(additions: Sequence[OpenAddition]) -> Decimal:
    return sum([each.left for each in additions], ZERO)


def bookings_for(verdict: str, additions: Sequence[OpenAddition]) -> Bookings | None:
    """Return what a verdict books by rule 7: the oldest additions of its sign first. None if it is beyond their sum."""
    if verdict in (YES, NO):
        return {each.id: each.left for each in additions if verdict == YES}
    bookings, rest = {}, Decimal(verdict)
    for oldest in additions:
        if not rest:
            break
        if (oldest.left > 0) == (rest > 0):
            bookings[oldest.id] = part = min(oldest.left, rest, key=abs)
            rest -= part
    return None if rest else bookings


def after_booking(additions: Sequence[OpenAddition], bookings: Bookings) -> tuple[OpenAddition, ...]:
    return tuple(
        each if part is None else each._replace(left=each.left - part)
        for each in additions
        if (part := bookings.get(each.id)) is None or part != each.left
    )
