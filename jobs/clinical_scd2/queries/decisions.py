"""Lists what was decided beside the files: each answer and re-key with who and why, and each rate."""

import datetime as dt
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Rekey
from clinical_scd2.queries.records import TypedKey, typed_key
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.money.leaving import leaving_id


class ListedAnswer(NamedTuple):
    """An answer to the question `id`, which was about an `amount` of that `date`."""

    key: TypedKey
    id: str
    column: str
    date: dt.date
    amount: Decimal
    answer: str  # yes, no or the amount that is included
    status: str  # in force, replaced by a later answer, or lapsed since what it was about has changed
    answered_by: str
    answered_at: dt.datetime
    reason: str
    origin: str  # person, close for a settlement that a close made final, or upgrade
    file: str | None  # the workbook whose row was asked about. None for a move of the master
    is_about_leaving: bool = False


class ListedRekey(NamedTuple):
    """From `date` on, the study `old` is `new`, unless that was retracted."""

    old: TypedKey
    new: TypedKey
    date: dt.date
    status: str  # accepted or retracted
    recorded_by: str
    recorded_at: dt.datetime
    reason: str


class ListedRate(NamedTuple):
    """A ratio by which the master's state `source` moved so many studies at once."""

    date: dt.date
    column: str
    rate: str
    studies: int
    source: str


ANSWER_FIELDS = ("id", "key", *ListedAnswer._fields[2:-1])


def answers(replay: Replay) -> list[ListedAnswer]:
    """Return each answer that was ever recorded, oldest first."""
    index, found = replay.index, []
    results = replay.replayed_cells() if index.answers else ()
    in_force = {asked.answer for _, result in results for asked in result.questions if asked.answer}
    for given in index.answers.values():
        latest = {answer.id: answer for answer in given}
        for answer in given:
            status = "replaced" if latest[answer.id] is not answer else "in force" if answer in in_force else "lapsed"
            about = answer.id, answer.column, dt.date.fromisoformat(answer.date), Decimal(answer.amount)
            who = answer.by, dt.datetime.fromisoformat(answer.at), answer.reason, answer.origin
            leaving = leaving_id(answer.keys, index.first_name(answer.column), dt.date.fromisoformat(answer.date))
            key = typed_key(answer.keys, index.key_types)
            found.append(
                ListedAnswer(key, *about, answer.verdict, status, *who, answer.file or None, answer.id == leaving)
            )
    return sorted(found, key=lambda answer: (answer.answered_at, answer.date, answer.key))


def rekeys(index: LedgerIndex) -> list[ListedRekey]:
    """Return each re-key, retracted ones too, in the order of their recording."""
    found = []
    for rekey in (each for each in index.inputs.values() if isinstance(each, Rekey)):
        old, new = (typed_key(key, index.key_types) for key in (rekey.old, rekey.new))
        recorded, status = index.recorded_in[rekey.id], "retracted" if index.is_retracted(rekey.id) else "accepted"
        found.append(ListedRekey(old, new, rekey.date, status, recorded.by, recorded.at, rekey.reason))
    return found


def rates(index: LedgerIndex) -> list[ListedRate]:
    """Return each rate, oldest first."""
    return sorted(
        ListedRate(on, column, rate.name, rate.studies, index.daily_states[on].title)
        for column, days in index.rates.items()
        for on, found in days.items()
        for rate in found
    )
