"""Turns an additive cell's account into its values by day, its log and its questions."""

import datetime as dt
from collections import ChainMap
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from clinical_scd2.rules.cell import AdditionBalance, CellResult, LogEntry
from clinical_scd2.rules.days import CellDay
from clinical_scd2.rules.money.account import Account, without_cancelled
from clinical_scd2.rules.money.duplicates import MOST_MENTIONED
from clinical_scd2.rules.money.leaving import leaving_question
from clinical_scd2.rules.money.model import (
    Addition,
    DayBalance,
    Decision,
    MoneyDay,
    Move,
    TrialAnswer,
    money_days,
    sum_left,
)
from clinical_scd2.rules.numbers import ZERO
from clinical_scd2.rules.question import NO, YES, Answer, Question

_MOST_TRIED = 20  # on a day with more, an answer's total leaves out what it does to the day's other decisions


def result_of(account: Account) -> CellResult:
    leaving = leaving_question(account)
    ended_on = leaving.date if leaving and leaving.answer else account.cell.rekeyed_on
    questions = questions_of(account) + ([leaving] if leaving else [])
    result = CellResult(questions=questions, additions=_awaiting(account) + _addition_balances(account, ended_on))
    if account.days:
        shown = _Shown(account)
        try:
            for day, balance in zip(account.days, account.balances, strict=True):
                shown.take_over(day)
                if account.master_is_first(day) or not day.move:
                    result.entries += shown.after_master(day, balance) + shown.after_additions(day, balance)
                else:
                    edits = shown.after_additions(day, balance)
                    result.entries += shown.after_master(day, balance) + edits
                result.days.append((day.date, shown.text, day.master))
        except _OverflowError as overflow:
            return CellResult(overflow=overflow.entry)
    result.entries += account.waiting
    return result


class _OverflowError(Exception):
    def __init__(self, entry: LogEntry) -> None:
        self.entry = entry


class _Shown:
    """Follows the value shown, which a total alone does not give: 0 may be NULL, and a double may be NaN."""

    def __init__(self, account: Account) -> None:
        first, self._numbers, self._answers = account.days[0], account.numbers, account.answers
        self._total = account.before(0).total
        self._master = self.text = None if first.move or first.handovers else first.master
        self._edited_on: dt.date | None = None

    def take_over(self, day: MoneyDay) -> None:
        """Add what re-keyed studies hand over, before anything else happens on the day."""
        if not day.handovers:
            return
        self._total += sum(each.total for each in day.handovers)
        self._master = self._numbers.total_text(day.level_before) if day.move else day.master
        is_level = self._total == day.level_before
        self.text = self._master if is_level else self._numbers.total_text(self._total)
        if self.text is None and not is_level:
            raise _OverflowError(LogEntry(day.date, 0, None, None, None, "applied"))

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
        own = LogEntry(day.date, 0, None, before, self.text, "applied", answer=answer, rate=move.rate if move else None)
        if not move or not move.bookings:
            return [own]
        # A move that books additions and also moves the history is two entries.
        start = self._numbers.total_text(day.level - move.amount + moved) if moved else was
        return [own] * bool(moved) + [LogEntry(day.date, 0, None, start, day.master, "caught up", answer=answer)]

    def after_additions(self, day: MoneyDay, balance: DayBalance) -> list[LogEntry]:
        decided = enumerate(zip(day.additions, balance.additions, strict=True), 1)
        return [self._after_addition(position, addition, decision) for position, (addition, decision) in decided]

    def _after_addition(self, position: int, addition: Addition, decision: Decision) -> LogEntry:
        date, before, moved = addition.counts_on, self.text, decision.moved
        if decision.amount and not moved:
            is_held = decision.status == "open"
            return LogEntry(date, position, addition.sent, before, before, "held" if is_held else "included", ZERO)
        self._total += moved
        self._edited_on = date
        if addition.is_set and moved == decision.amount:
            self.text = self._numbers.spelled(addition.sent.edit.value)
        else:
            self.text = self._numbers.total_text(self._total) if self._is_number(before) else None
            if self.text is None:
                raise _OverflowError(LogEntry(date, position, addition.sent, before, None, "applied", moved))
        return LogEntry(date, position, addition.sent, before, self.text, "applied", moved)

    @staticmethod
    def _is_number(text: str | None) -> bool:
        return text is None or Decimal(text).is_finite()


def _awaiting(account: Account) -> list[AdditionBalance]:
    """Return the additions for a new study, each from its own date until the master has that study."""
    waiting = CellDay(dt.date.max, None, [entry.sent for entry in account.waiting if entry.sent])
    days = account.days + (money_days(account.cell, [waiting], account.numbers) if waiting.edits else [])
    return [
        AdditionBalance(id, value, sent, [(date, value), (counts_on, ZERO)], awaits_study=True)
        for day in days
        for id, date, counts_on, value, _, sent in day.additions
        if sent.edit.new_study and date < counts_on
    ]


def _addition_balances(account: Account, ended_on: dt.date | None) -> list[AdditionBalance]:
    """Return how much of each addition was open over time. On `ended_on`, the study passed them on or left for good."""
    additions: dict[str, AdditionBalance] = {}

    def cancel(cancelled: Sequence[tuple[str, dt.date]], earliest: dt.date) -> None:
        for id, date in cancelled:
            additions[id].balances.append((max(date, earliest), ZERO))

    yesterday = dt.date.min
    for day, balance in zip(account.days, account.balances, strict=True):
        cancel(balance.cancelled, yesterday)
        for addition, amount, left in (each for handover in day.handovers for each in handover.open):
            additions[addition.id] = AdditionBalance(addition.id, amount, addition.sent, [(day.date, left)])
        for addition, decision in zip(day.additions, balance.additions, strict=True):
            if decision.moved:
                opening = [(day.date, decision.moved)]
                additions[addition.id] = AdditionBalance(addition.id, decision.amount, addition.sent, opening)
        if balance.move and balance.move.bookings:
            for id, part in balance.move.bookings.items():
                balances = additions[id].balances
                balances.append((day.date, balances[-1][1] - part))
        yesterday = day.date
    if additions:
        still_open, cancelled = without_cancelled(account.balances[-1].open, ended_on or dt.date.max)
        cancel(cancelled + [(each.id, ended_on) for each in still_open if ended_on], yesterday)
    return list(additions.values())


def questions_of(account: Account) -> list[Question]:
    asked = [
        (at, decision)
        for at, balance in enumerate(account.balances)
        for decision in balance.decisions()
        if decision.status != "unasked"
    ]
    orphans = _orphaned_answers(account) if asked and account.answers else {}
    return [_question(account, at, decision, orphans) for at, decision in asked]


def _question(account: Account, at: int, decision: Decision, orphans: dict[tuple[str, str], Answer]) -> Question:
    subject, cell = decision.subject, account.cell
    assert decision.status != "unasked"
    is_recorded = decision.status == "answered" and subject.id not in account.trial_answers
    facts: dict[str, Any] = {"lapsed": decision.lapsed}
    if isinstance(subject, Move):
        facts |= {
            "kind": "move",
            "files": tuple(dict.fromkeys([each.addition.sent.file for each in decision.open])),
            "master_before": subject.before,
            "additions": tuple(each.addition.mention(each.left) for each in decision.open[:MOST_MENTIONED]),
            "open_count": len(decision.open),
            "open_total": sum_left(decision.open),
            "rates": tuple(
                rate.name for rate in (subject.rates if decision.status == "open" else [decision.rate]) if rate
            ),
        }
    else:
        facts |= {"kind": "addition", "files": (subject.sent.file,), "reasons": decision.reasons}
        facts |= {"is_set": subject.is_set, "master_before": account.days[at].level}
        if decision.status == "open" and not decision.lapsed:
            facts["lapsed"] = orphans.get((subject.sent.file, subject.date.isoformat()))
    return Question(
        id=subject.id,
        keys=cell.keys,
        column=cell.column,
        date=subject.date,
        amount=decision.amount,
        status=decision.status,
        covers=decision.covers(),
        subject=subject.mention(decision.amount),
        total=account.balances[at].total,
        total_if_yes=_total_if(account, at, decision, YES),
        total_if_no=_total_if(account, at, decision, NO),
        counts_on=account.days[at].date,
        verdict=decision.verdict,
        answer=account.answers[subject.id] if is_recorded else None,
        **facts,
    )


def _total_if(account: Account, at: int, decision: Decision, verdict: str) -> Decimal:
    day, subject = account.days[at], decision.subject
    if (isinstance(subject, Addition) or day.is_adoption) and len(day.additions) <= _MOST_TRIED:
        trial_answers = ChainMap({subject.id: TrialAnswer(verdict)}, account.trial_answers)
        return account.after(account.before(at), at, trial_answers).total
    total_if_no = account.balances[at].total - decision.moved + decision.amount
    included = sum_left(decision.open) if isinstance(subject, Move) else decision.amount
    return total_if_no - included if verdict == YES else total_if_no


def _orphaned_answers(account: Account) -> dict[tuple[str, str], Answer]:
    """Return, by file and date, the answers whose addition is gone, as when a corrected amount gave it another id."""
    ids = {addition.id for day in account.days for addition in day.additions}
    return {(old.file, old.date): old for old in account.answers.values() if old.file and old.id not in ids}
