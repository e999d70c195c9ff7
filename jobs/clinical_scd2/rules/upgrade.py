"""Carries a cell from older rules to today's.

Version 1 treated an additive column as one that is set: a move caught up with the edits, or overrode them.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, localcontext
from itertools import accumulate

from clinical_scd2.rules.answers import as_answer
from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.days import days_of
from clinical_scd2.rules.money.account import Account, holds_money
from clinical_scd2.rules.money.model import Decision, TrialAnswer, bookings_for, sum_left
from clinical_scd2.rules.numbers import EXACT, numbers_of, plain
from clinical_scd2.rules.overrides import catch_up_or_override
from clinical_scd2.rules.question import NO, YES, Answer
from clinical_scd2.rules.rates import Rate
from clinical_scd2.rules.replay_cell import replay_cell

_BY = "upgrade"
_REASON = "implied by the rule of ledger format 1"


def upgraded(
    before: CellTimeline,
    at: dt.datetime,
    closed_under: Sequence[tuple[dt.date, int]] = (),
    rates: Mapping[dt.date, tuple[Rate, ...]] | None = None,
) -> tuple[list[Answer], dt.date | None]:
    """Compare a cell under its older rules with the same under today's, which spare the days `closed_under` others.

    Return the answers that keep the guesses of version 1, and the first day with another figure or question.
    """
    after = replace(before, older_rules=closed_under, rates=rates or {})
    has_guessed = before.rules_on(dt.date.max) == 1
    old = _by_the_old_rule(before) if has_guessed else replay_cell(before)
    answers = _implied(after, old, at) if has_guessed else []
    new = replay_cell(replace(after, answers=[*after.answers, *answers]))
    days = [then[0] for then, now in zip(old.days, new.days, strict=False) if then != now]
    was, now = ({(asked.date, asked.id) for asked in found.questions if asked.status == "open"} for found in (old, new))
    return answers, min([*days, *(day for day, _ in was ^ now)], default=None)


def replay_version_1(cell: CellTimeline) -> CellResult:
    """Return the days and the log that version 1 gave, with the answers that it implied."""
    old = _by_the_old_rule(cell)
    answers = _implied(cell, old, dt.datetime.min.replace(tzinfo=dt.UTC))
    new = replay_cell(replace(cell, answers=answers))
    return replace(old, questions=[each for each in new.questions if each.status != "open"], additions=new.additions)


def _by_the_old_rule(cell: CellTimeline) -> CellResult:
    days, waiting = days_of(cell)
    result = catch_up_or_override(days, numbers_of(cell.type), edits_cancel=False)
    result.entries += waiting
    return result


def _implied(cell: CellTimeline, old: CellResult, at: dt.datetime) -> list[Answer]:
    """Return the answers under which today's rules give the figures of version 1."""
    if not holds_money(cell) or old.overflow:
        return []
    caught_up = {entry.day for entry in old.entries if entry.status == "caught up"}
    answers = []
    with localcontext(EXACT):
        account = Account(cell)
        trial_answers = account.trial_answers
        for place, (day, (_, shown, _)) in enumerate(zip(account.days, old.days, strict=True)):
            before = account.before(place)
            balance = account.after(before, place, trial_answers)
            while held := [decision.subject.id for decision in balance.additions if decision.status == "open"]:
                trial_answers |= dict.fromkeys(held, TrialAnswer(NO))  # the old rule counted every addition
                balance = account.after(before, place, trial_answers)
            if (move := balance.move) and move.open:
                if day.date in caught_up:
                    included = move.amount
                elif account.master_is_first(day):
                    included = sum_left(move.open)
                else:
                    included = balance.total - move.moved + move.amount - account.numbers.amount(shown)
                agrees = move.status != "open" and included == move.amount - move.moved
                if not agrees and included.is_finite() and (trial_answer := _including(included, move)):
                    trial_answers[move.subject.id] = trial_answer
                    balance = account.after(before, place, trial_answers)
            account.balances.append(balance)
            decided = [each for each in balance.decisions() if each.subject.id in trial_answers and each.verdict]
            answers += [as_answer(cell, each, "upgrade", _BY, at, _REASON) for each in decided]
    return answers


def _including(amount: Decimal, move: Decision) -> TrialAnswer | None:
    """Return the answer by which a move books exactly `amount`: the oldest additions, as in version 1, if they fit."""
    additions, verdict = move.open, plain(amount)
    if amount == sum_left(additions):
        return TrialAnswer(YES)
    if not amount:
        return TrialAnswer(NO)
    for count, total in enumerate(accumulate(each.left for each in additions), 1):
        if total == amount:
            return TrialAnswer(verdict, {each.id: each.left for each in additions[:count]})
    for count, unbooked in enumerate(additions):
        if unbooked.addition.is_set and unbooked.addition.counts_on == move.subject.date:  # it came after the move
            earlier = {other.id: other.left for other in additions[:count]}
            return TrialAnswer(verdict, earlier | {unbooked.id: amount - sum_left(additions[:count])})
    return TrialAnswer(verdict) if bookings_for(verdict, additions) else None
