"""Makes the answers to record: those that a person gives, and the settlements that a close makes final."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, localcontext

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.money.account import Account, holds_money
from clinical_scd2.rules.money.leaving import leaving_question, really_left
from clinical_scd2.rules.money.model import Addition, Decision, Move, TrialAnswer, bookings_for
from clinical_scd2.rules.money.settling import settled
from clinical_scd2.rules.numbers import EXACT, ZERO, Numbers, plain
from clinical_scd2.rules.question import NO, YES, Answer, Origin, Question

_MOST_REPLAYED = 25  # in a cell with more questions, an answer's total leaves out what it does to the others


def answered(
    cell: CellTimeline, verdicts: Mapping[str, str], by: str, at: dt.datetime, reason: str
) -> tuple[list[Answer], list[Finding]]:
    """Return the answers to record for those of the ids that are this cell's, or the reasons why none can be.

    Each verdict is YES, NO or a plain number, and is judged with the earlier ones applied. One that repeats the
    latest answer, or whose move no longer meets an open addition, records nothing. A YES whose move then meets
    more additions than it was asked about is recorded as it was given, and so lapses at once.
    """
    if not holds_money(cell):
        return [], []
    with localcontext(EXACT):
        account = settled(cell)
        if (leaving := leaving_question(account)) and leaving.id in verdicts:
            if verdicts[leaving.id] != YES:
                return [], [refused("answer_not_left", id=leaving.id, study=cell.keys, day=leaving.date)]
            others, findings = answered(cell, {id: verdicts[id] for id in verdicts if id != leaving.id}, by, at, reason)
            return others + [really_left(leaving, by, at, reason)] * (not leaving.answer and not findings), findings
        before = _decisions(account)
        wanted = {id: spelled_verdict(verdicts[id]) for id in before if id in verdicts}
        account = settled(cell, {id: TrialAnswer(verdict) for id, verdict in wanted.items()})
        after = _decisions(account)
        if outgrown := [id for id in wanted if wanted[id] == YES and _open_ids(after[id]) - _open_ids(before[id])]:
            others, findings = answered(cell, {id: wanted[id] for id in wanted if id not in outgrown}, by, at, reason)
            lapsing = [before[id]._replace(verdict=YES, bookings=None) for id in outgrown]
            lapsed = [as_answer(cell, decision, "person", by, at, reason) for decision in lapsing if not findings]
            return lapsed + others, findings
        problems = [_problem(cell, after[id], verdict, account.numbers) for id, verdict in wanted.items()]
        if any(problems):
            return [], [problem for problem in problems if problem]
        given = [as_answer(cell, after[id], "person", by, at, reason) for id in wanted if after[id].verdict]
        answers = [answer for answer in given if not _repeats(answer, account.answers.get(answer.id))]
        recorded = _decisions(settled(_with_answers(cell, answers)))
        if all(recorded[answer.id].status == "answered" for answer in given):
            return answers, []
        # They are about a state that some settlement made, and that it would not make again by itself.
        return _settlements(account, dt.date.max, by, at, reason) + answers, []


def shown_questions(cell: CellTimeline, result: CellResult, *, only_open: bool) -> list[Question]:
    """Return the cell's questions for people to read, each with the totals that its answers would really give.

    An answer may settle another move or undo a settlement, and only a replay of the whole cell shows that.
    """
    questions = [question for question in result.questions if question.status == "open" or not only_open]
    may_settle = any(question.status in ("open", "settled") for question in result.questions)
    if not may_settle or not 1 < len(result.questions) <= _MOST_REPLAYED:
        return questions

    def total_if(question: Question, verdict: str) -> Decimal:
        answers, _ = answered(cell, {question.id: verdict}, "", dt.datetime.min.replace(tzinfo=dt.UTC), "")
        with localcontext(EXACT):
            account = settled(_with_answers(cell, answers))
        return account.balances[[day.date for day in account.days].index(question.counts_on)].total

    return [
        replace(asked, total_if_yes=total_if(asked, YES), total_if_no=total_if(asked, NO))
        if asked.kind != "left"
        else asked
        for asked in questions
    ]


def settlements(cell: CellTimeline, through: dt.date, by: str, at: dt.datetime, reason: str) -> list[Answer]:
    """Return the settlements up to a day, as answers that give the very same history once that day is closed."""
    if not holds_money(cell):
        return []
    with localcontext(EXACT):
        account = settled(cell)
        if not (answers := _settlements(account, through, by, at, reason)):
            return []
        closed = replace(_with_answers(cell, answers), closed_through=max(through, cell.closed_through or through))
        if _results(settled(closed)) == _results(account):
            return answers
        # Some payments fall after the day, and do not add up without the others.
        return _settlements(account, dt.date.max, by, at, reason)


def _settlements(account: Account, through: dt.date, by: str, at: dt.datetime, reason: str) -> list[Answer]:
    moves = [balance.move for balance in account.balances if balance.move and balance.move.status == "settled"]
    return [as_answer(account.cell, move, "close", by, at, reason) for move in moves if move.subject.date <= through]


def _problem(cell: CellTimeline, decision: Decision, verdict: str, numbers: Numbers) -> Finding | None:
    """Refuse an amount that has too many decimals or the wrong sign, or is more than what is open."""
    if verdict in (YES, NO):
        return None
    amount, subject = Decimal(verdict), decision.subject
    facts = {"id": subject.id, "study": cell.keys, "column": cell.column, "amount": amount}
    if numbers.amount(verdict) != amount:
        return refused("answer_too_many_decimals", **facts, decimals=numbers.scale)
    if decision.verdict:
        return None
    amounts = [each.left for each in decision.open] if isinstance(subject, Move) else [decision.amount]
    most = sum((part for part in amounts if (part > 0) == (amount > 0)), ZERO)
    if not most and any(amounts):
        return refused("answer_wrong_sign", **facts, open=sum(amounts))
    return refused("answer_beyond_the_sum", **facts, most=most)


def spelled_verdict(verdict: str) -> str:
    """Return a verdict in its one spelling, in which an amount of 0 is NO."""
    if verdict in (YES, NO):
        return verdict
    return plain(amount) if (amount := Decimal(verdict)) else NO


def _repeats(answer: Answer, latest: Answer | None) -> bool:
    return latest is not None and (latest.verdict, latest.covers) == (answer.verdict, answer.covers)


def _open_ids(decision: Decision) -> set[str]:
    return {each.id for each in decision.open}


def _with_answers(cell: CellTimeline, answers: Sequence[Answer]) -> CellTimeline:
    return replace(cell, answers=[*cell.answers, *answers])


def _decisions(account: Account) -> dict[str, Decision]:
    return {decision.subject.id: decision for balance in account.balances for decision in balance.decisions()}


def _results(account: Account) -> list[object]:
    return [(made.moved, made.bookings, made.status == "open") for made in _decisions(account).values()]


def as_answer(cell: CellTimeline, decision: Decision, origin: Origin, by: str, at: dt.datetime, reason: str) -> Answer:
    subject, verdict, bookings = decision.subject, decision.verdict, decision.bookings or {}
    assert verdict is not None
    is_implied = not bookings or bookings == bookings_for(verdict, decision.open)
    return Answer(
        id=subject.id,
        keys=cell.keys,
        column=cell.column,
        verdict=verdict,
        covers=decision.covers(),
        origin=origin,
        by=by,
        at=at.isoformat(),
        reason=reason,
        date=subject.date.isoformat(),
        amount=plain(decision.amount),
        file=subject.sent.file if isinstance(subject, Addition) else "",
        booked=() if is_implied else tuple((id, plain(part)) for id, part in bookings.items()),
    )
