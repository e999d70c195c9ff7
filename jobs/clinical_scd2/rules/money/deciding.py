"""One row or one move: a ruling decides it, else the answer that still covers it, else the rules, or it stays open."""

from collections.abc import Sequence
from decimal import Decimal

from clinical_scd2.rules.money.book import Bookings, Decision, TrialAnswer, bookings_for, sum_left
from clinical_scd2.rules.money.groups import Groups, Rounding
from clinical_scd2.rules.numbers import ZERO, plain
from clinical_scd2.rules.question import NO, YES, Answer


def decide_row(
    asked: Decision, tried_answer: TrialAnswer | None, answer: Answer | None, master_books: bool
) -> Decision:
    """Rules 4 and 7."""
    if tried_answer := tried_answer or _standing(asked, answer):
        included = {YES: asked.amount, NO: ZERO}.get(tried_answer.verdict)
        included = Decimal(tried_answer.verdict) if included is None else included
        if 0 <= included / asked.amount <= 1:
            return asked._replace(
                status=tried_answer.status, moved=asked.amount - included, verdict=tried_answer.verdict
            )
        return asked
    if answer:
        asked = asked._replace(lapsed=answer)
    if asked.reasons or (master_books and not asked.allows(NO)):
        return asked
    return Decision(asked.subject, asked.amount, "unasked", asked.amount, lapsed=answer)


def decide_move(
    asked: Decision,
    tried_answer: TrialAnswer | None,
    answer: Answer | None,
    rounding: Rounding,
    in_doubt: Sequence[Decimal],
) -> tuple[Decision, bool]:
    """Rules 1, 3 and 7, for a move while additions are open. Also whether it could have booked other amounts."""
    if tried_answer:
        return _ruled(asked, tried_answer), False
    if (tried_answer := _standing(asked, answer)) and (decision := _ruled(asked, tried_answer)).status != "open":
        return decision, False
    asked = asked._replace(lapsed=answer)
    left = [each.left for each in asked.open]
    if not (groups := Groups(left).adding_up_to(asked.amount, rounding)):
        return asked, False
    booked = [asked.open[place] for place in groups[0]]
    total = sum_left(booked)
    if total != asked.amount and asked.may_book_whole(in_doubt):  # exact goes before rounded
        return asked, False
    verdict = plain(total)
    if not (asked.allows(verdict) or (len(booked) == len(left) and asked.allows(YES))):
        return asked, False
    choices = {tuple(sorted(left[place] for place in group)) for group in groups}
    had_a_choice = sum(sum(amounts) == total for amounts in choices) > 1
    return _ruled(asked, TrialAnswer(verdict, {each.row.id: each.left for each in booked}, "matched")), had_a_choice


def _standing(asked: Decision, answer: Answer | None) -> TrialAnswer | None:
    if answer is None or answer.covers != asked.covers():
        return None
    return TrialAnswer(answer.verdict, {id: Decimal(amount) for id, amount in answer.booked} or None)


def _ruled(asked: Decision, tried_answer: TrialAnswer) -> Decision:
    """The move stays open if what the ruling books is not there to be booked."""
    bookings = tried_answer.bookings or bookings_for(tried_answer.verdict, asked.open)
    if bookings is None or (
        tried_answer.bookings and not _can_book(asked, bookings, tried_answer.status == "answered")
    ):
        return asked
    moved = asked.amount - sum(bookings.values(), ZERO)
    return asked._replace(status=tried_answer.status, moved=moved, verdict=tried_answer.verdict, bookings=bookings)


def _can_book(asked: Decision, bookings: Bookings, is_answer: bool) -> bool:
    """The upgrade's answers may book a set of the move's own day beyond its amount, which puts it after the move."""
    bookable = [
        (is_answer and each.row.is_set and each.row.counts_on == asked.subject.date) or 0 < part / each.left <= 1
        for each in asked.open
        if (part := bookings.get(each.row.id))
    ]
    return bookable.count(True) == len(bookings)
