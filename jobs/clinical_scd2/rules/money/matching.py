"""Decides one addition or one move: by an answer if one covers it, else by rules 1 to 4 and by the day's rates."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from itertools import accumulate

from clinical_scd2.rules.money.model import Bookings, Decision, Move, TrialAnswer, bookings_for, sum_left
from clinical_scd2.rules.numbers import ZERO, Numbers, plain
from clinical_scd2.rules.question import NO, YES, Answer

MOST_COMBINED = 8
Group = tuple[int, ...]  # places among the amounts
Rounding = Callable[[Decimal, Decimal], bool]  # whether a move may stand for a sum that it does not equal
_MOST_ROUNDED_AWAY = Decimal("0.02")  # as a share of the sum


def decide_addition(
    asked: Decision, trial_answer: TrialAnswer | None, answer: Answer | None, master_books: bool
) -> Decision:
    """Decide whether an addition counts, by rules 4 and 7."""
    if trial_answer := trial_answer or _if_it_covers(asked, answer):
        included = {YES: asked.amount, NO: ZERO}.get(trial_answer.verdict)
        included = Decimal(trial_answer.verdict) if included is None else included
        if 0 <= included / asked.amount <= 1:
            return asked._replace(
                status=trial_answer.status, moved=asked.amount - included, verdict=trial_answer.verdict
            )
        return asked
    if answer:
        asked = asked._replace(lapsed=answer)
    if asked.reasons or (master_books and not asked.allows(NO)):
        return asked
    return Decision(asked.subject, asked.amount, "unasked", asked.amount, lapsed=answer)


def decide_move(
    asked: Decision,
    trial_answer: TrialAnswer | None,
    answer: Answer | None,
    rounding: Rounding,
    in_doubt: Sequence[Decimal],
) -> tuple[Decision, bool]:
    """Decide a move that meets open additions, by rules 1, 3 and 7, and tell whether it could have booked others."""
    if trial_answer:
        return _as_answered(asked, trial_answer), False
    if (recorded := _if_it_covers(asked, answer)) and (decision := _as_answered(asked, recorded)).status != "open":
        return decision, False
    asked = asked._replace(lapsed=answer)
    left = [each.left for each in asked.open]
    sums = Groups(left)
    if not (groups := sums.adding_up_to(asked.amount, rounding) or _beside_a_rate(asked, sums)):
        return asked, False
    booked = [asked.open[place] for place in groups[0]]
    total = sum_left(booked)
    if total != asked.amount and asked.may_book_whole(in_doubt):  # exact goes before rounded
        return asked, False
    verdict = plain(total) if booked else NO
    if not (asked.allows(verdict) or (len(booked) == len(left) and asked.allows(YES))):
        return asked, False
    choices = {tuple(sorted(left[place] for place in group)) for group in groups}
    had_a_choice = sum(sum(amounts) == total for amounts in choices) > 1
    return _as_answered(asked, TrialAnswer(verdict, {each.id: each.left for each in booked}, "matched")), had_a_choice


def _beside_a_rate(asked: Decision, sums: "Groups") -> list[Group]:
    """Return the groups, perhaps the empty one, whose booking leaves just a rate. None if their sums disagree."""
    move = asked.subject
    assert isinstance(move, Move)
    groups = sums.within(move.bookable_at_a_rate()) + ([()] if move.rate_with(ZERO) else [])
    totals = {sum_left([asked.open[place] for place in group]) for group in groups}
    return groups if len(totals) == 1 else []


def _if_it_covers(asked: Decision, answer: Answer | None) -> TrialAnswer | None:
    """Return a recorded answer as one to apply, unless what it was about has changed."""
    if answer is None or answer.covers != asked.covers():
        return None
    return TrialAnswer(answer.verdict, {id: Decimal(amount) for id, amount in answer.booked} or None)


def _as_answered(asked: Decision, trial_answer: TrialAnswer) -> Decision:
    """Decide a move as an answer says. It stays open if what the answer books is not there to be booked."""
    bookings = trial_answer.bookings or bookings_for(trial_answer.verdict, asked.open)
    if bookings is None or (
        trial_answer.bookings and not _can_book(asked, bookings, trial_answer.status == "answered")
    ):
        return asked
    moved = asked.amount - sum(bookings.values(), ZERO)
    return asked._replace(status=trial_answer.status, moved=moved, verdict=trial_answer.verdict, bookings=bookings)


def _can_book(asked: Decision, bookings: Bookings, is_answer: bool) -> bool:
    """Tell whether each booked amount is open.

    An answer of the upgrade may book a set of the move's own day beyond its amount, which puts it after the move.
    """
    bookable = [
        (is_answer and each.addition.is_set and each.addition.counts_on == asked.subject.date)
        or 0 < part / each.left <= 1
        for each in asked.open
        if (part := bookings.get(each.id))
    ]
    return bookable.count(True) == len(bookings)


def exactly(move: Decimal, total: Decimal) -> bool:
    return move == total


def roughly(numbers: Numbers) -> Rounding:
    """Allow any difference below 1. That is enough to raise a doubt, but since version 3 not to book money."""
    return (lambda move, total: abs(move - total) < 1) if numbers.has_decimals else exactly


def as_rounded(numbers: Numbers) -> Rounding:
    """Allow a move that is the sum rounded or cut to fewer decimals, if that changes it by only a small share."""

    def is_rounded(move: Decimal, total: Decimal) -> bool:
        return abs(move - total) <= _MOST_ROUNDED_AWAY * abs(total) and any(
            abs(move - total.quantize(Decimal(1).scaleb(-decimals), way)) <= numbers.noise
            for decimals in range(numbers.scale + 1)
            for way in (ROUND_HALF_UP, ROUND_HALF_EVEN, ROUND_DOWN)
        )

    return is_rounded if numbers.has_decimals else exactly


class Groups:
    """The groups of some amounts that a move may book.

    That is every group of up to MOST_COMBINED amounts. Of more: each one alone, and each run from the oldest on.
    """

    def __init__(self, amounts: Sequence[Decimal]) -> None:
        self._count = len(amounts)
        if self._count > MOST_COMBINED:
            self._sums = [*amounts, *list(accumulate(amounts))[1:]]
        else:
            self._sums = [ZERO]
            for amount in amounts:  # so that the bits of a sum's place are its members
                self._sums += [total + amount for total in self._sums]
        self._by_sum = sorted(range(len(self._sums)), key=self._sums.__getitem__)

    def adding_up_to(self, target: Decimal, rounding: Rounding) -> list[Group]:
        """Return the nonzero groups that make `target`: exact before rounded, then the fewest, then the oldest."""
        sums, margin = self._sums, int(rounding is not exactly)
        first = bisect_left(self._by_sum, target - margin, key=sums.__getitem__)
        end = bisect_right(self._by_sum, target + margin, first, key=sums.__getitem__)
        found = [
            (sums[at] != target, len(group := self._members(at)), group)
            for at in self._by_sum[first:end]
            if sums[at] and (sums[at] == target or rounding(target, sums[at]))
        ]
        return [group for *_, group in sorted(found)]

    def within(self, ranges: Sequence[tuple[Decimal, Decimal]]) -> list[Group]:
        """Return the nonzero groups whose sum is in any of the ranges: the fewest, then the oldest."""
        fitting = (at for at, total in enumerate(self._sums) if total and any(a <= total <= b for a, b in ranges))
        return sorted(map(self._members, fitting), key=lambda group: (len(group), group)) if ranges else []

    def _members(self, at: int) -> Group:
        if self._count <= MOST_COMBINED:
            return tuple(place for place in range(self._count) if at >> place & 1)
        return (at,) if at < self._count else tuple(range(at - self._count + 2))
