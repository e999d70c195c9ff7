"""An additive cell's decisions as questions, open or not, with the facts for their sentences."""

from collections import ChainMap
from decimal import Decimal
from typing import Any

from clinical_scd2.rules.money.book import Decision, Ruling, sum_left
from clinical_scd2.rules.money.entries import Move, Row
from clinical_scd2.rules.money.grounds import MOST_MENTIONED
from clinical_scd2.rules.money.timeline import Timeline
from clinical_scd2.rules.question import NO, YES, Answer, Question

_MOST_ROWS_TRIED = 20  # on a day with more, an answer's total leaves out what it does to the day's other decisions


def questions_of(timeline: Timeline) -> list[Question]:
    asked = [
        (at, each) for at, book in enumerate(timeline.books) for each in book.decisions() if each.status != "unasked"
    ]
    orphans = _answers_of_rows_gone(timeline) if asked and timeline.answers else {}
    return [_question(timeline, at, decision, orphans) for at, decision in asked]


def _question(timeline: Timeline, at: int, decision: Decision, orphans: dict[tuple[str, str], Answer]) -> Question:
    subject, cell = decision.subject, timeline.cell
    assert decision.status != "unasked"
    is_recorded = decision.status == "answered" and subject.id not in timeline.rulings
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
        facts |= {"kind": "addition", "files": (subject.sent.file,), "grounds": decision.grounds}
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
        total=timeline.books[at].total,
        total_if_yes=_total_if(timeline, at, decision, YES),
        total_if_no=_total_if(timeline, at, decision, NO),
        counts_on=timeline.days[at].date,
        verdict=decision.verdict,
        answer=timeline.answers[subject.id] if is_recorded else None,
        **facts,
    )


def _total_if(timeline: Timeline, at: int, decision: Decision, verdict: str) -> Decimal:
    day, subject = timeline.days[at], decision.subject
    if (isinstance(subject, Row) or day.is_adoption) and len(day.rows) <= _MOST_ROWS_TRIED:
        rulings = ChainMap({subject.id: Ruling(verdict)}, timeline.rulings)
        return timeline.after(timeline.before(at), at, rulings).total
    total_if_no = timeline.books[at].total - decision.moved + decision.amount
    included = sum_left(decision.open) if isinstance(subject, Move) else decision.amount
    return total_if_no - included if verdict == YES else total_if_no


def _answers_of_rows_gone(timeline: Timeline) -> dict[tuple[str, str], Answer]:
    """By file and date: a row whose amount was corrected has another id."""
    ids = {row.id for day in timeline.days for row in day.rows}
    return {(each.file, each.date): each for each in timeline.answers.values() if each.file and each.id not in ids}
