"""Asks about a study that leaves the master with open additions, since it may only have got another key."""

import datetime as dt

from clinical_scd2.core.edit import Key
from clinical_scd2.rules.money.account import Account, without_cancelled
from clinical_scd2.rules.money.duplicates import MOST_MENTIONED
from clinical_scd2.rules.money.model import fingerprint, id_of, sum_left
from clinical_scd2.rules.numbers import ZERO, plain
from clinical_scd2.rules.question import YES, Answer, Mention, Question


def leaving_id(study: Key, first_name: str, day: dt.date) -> str:
    return id_of(*study, first_name, day.isoformat(), "left")


def leaving_question(account: Account) -> Question | None:
    """Return the question, unless the study is still there, has come back or was re-keyed. It holds no amount."""
    cell = account.cell
    if not account.days or cell.master_values[-1].present or cell.rekeyed_on or not cell.master_books:
        return None
    gone = next(value for value in cell.master_values if value.day > account.days[-1].date)
    additions = without_cancelled(account.balances[-1].open, gone.day)[0]
    id = leaving_id(cell.keys, cell.first_name or cell.column, gone.day)
    covers = fingerprint(id, *(each.id for each in additions))
    answer = account.answers.get(id)
    is_answered = answer is not None and answer.covers == covers
    is_too_old = gone.day <= (cell.closed_through or dt.date.min) or cell.rules_on(gone.day) < 3
    if not (amount := sum_left(additions)) or (is_too_old and not is_answered):
        return None
    return Question(
        id=id,
        keys=cell.keys,
        column=cell.column,
        date=gone.day,
        amount=amount,
        status="answered" if is_answered else "open",
        covers=covers,
        files=tuple(dict.fromkeys(each.addition.sent.file for each in additions)),
        kind="left",
        subject=Mention(id, gone.day, amount, gone.source),
        total=ZERO,
        total_if_yes=ZERO,
        total_if_no=ZERO,
        counts_on=gone.day,
        verdict=YES if is_answered else None,
        answer=answer if is_answered else None,
        lapsed=None if is_answered else answer,
        master_before=account.days[-1].level,
        additions=tuple(each.addition.mention(each.left) for each in additions[:MOST_MENTIONED]),
        open_count=len(additions),
        open_total=amount,
    )


def really_left(asked: Question, by: str, at: dt.datetime, reason: str) -> Answer:
    """Return the only answer that the question has."""
    about = asked.date.isoformat(), plain(asked.amount), asked.files[0]
    return Answer(asked.id, asked.keys, asked.column, YES, asked.covers, "person", by, at.isoformat(), reason, *about)
