"""An additive cell's decisions as questions, open or not, with the facts for their sentences."""

from collections import ChainMap
from decimal import Decimal
from typing import Any

from clinical_scd2.rules.money.book import Decision, TrialAnswer, sum_left
from clinical_scd2.rules.money.entries import Addition, Move
from clinical_scd2.rules.money.grounds import MOST_MENTIONED
from clinical_scd2.rules.money.timeline import Account
from clinical_scd2.rules.question import NO, YES, Answer, Question

_MOST_ROWS_TRIED = 20  # on a day with more, an answer's total leaves out what it does to the day's other decisions


def questions_of(account: Account) -> list[Question]:
    asked = [
        (at, each)
        for at, balance in enumerate(account.balances)
        for each in balance.decisions()
        if each.status != "unasked"
    ]
    orphans = _answers_of_rows_gone(account) if asked and account.answers else {}
    return [_question(account, at, decision, orphans) for at, decision in asked]


def _question(account: Account, at: int, decision: Decision, orphans: dict[tuple[str, str], Answer]) -> Question:
    subject, cell = decision.subject, account.cell
    assert decision.status != "unasked"
    is_recorded = decision.status == "answered" and subject.id not in account.trial_answers
    facts: dict[str, Any] = {"lapsed": decision.lapsed}
    if isinstance(subject, Move):
        facts |= {
            "kind": "move",
            "files": tuple(dict.fromkeys([each.row.sent.file for each in decision.open])),
            "master_before": subject.before,
            "additions": tuple(each.row.mention(each.left) for each in decision.open[:MOST_MENTIONED]),
            "open_count": len(decision.open),
            "open_total": sum_left(decision.open),
        }
    else:
        facts |= {"kind": "addition", "files": (subject.sent.file,), "reasons": decision.reasons}
        facts["is_set"] = subject.is_set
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
    if (isinstance(subject, Addition) or day.is_adoption) and len(day.rows) <= _MOST_ROWS_TRIED:
        trial_answers = ChainMap({subject.id: TrialAnswer(verdict)}, account.trial_answers)
        return account.after(account.before(at), at, trial_answers).total
    total_if_no = account.balances[at].total - decision.moved + decision.amount
    included = sum_left(decision.open) if isinstance(subject, Move) else decision.amount
    return total_if_no - included if verdict == YES else total_if_no


def _answers_of_rows_gone(account: Account) -> dict[tuple[str, str], Answer]:
    """By file and date: a row whose amount was corrected has another id."""
    ids = {row.id for day in account.days for row in day.rows}
    return {(each.file, each.date): each for each in account.answers.values() if each.file and each.id not in ids}
