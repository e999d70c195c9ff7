"""Lists what the rules found in the edited cells: questions, unbooked additions, and values ahead of the master."""

import datetime as dt
from decimal import Decimal
from itertools import takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from clinical_scd2.queries.records import TypedKey, typed_key
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.cell import unbooked
from clinical_scd2.wording.questions import question_paragraphs


class ListedQuestion(NamedTuple):
    """A question in words, with the amount that it holds and any answer that it has."""

    key: TypedKey
    id: str
    column: str
    date: dt.date
    amount: Decimal
    question: str
    status: str = "open"  # or answered, settled or matched
    answer: str | None = None
    answered_by: str | None = None
    answer_reason: str | None = None
    kind: str = "move"  # or addition, or left
    master_before: Decimal | None = None
    master_after: Decimal | None = None
    open: Decimal | None = None  # the sum of the additions that it is about
    references: str | None = None
    total_if_yes: Decimal | None = None
    total_if_no: Decimal | None = None
    paragraphs: tuple[str, ...] = ()  # the same words as `question`, for a page


class ListedAddition(NamedTuple):
    """An addition of which the master has not booked the part `open`, `days` after its date."""

    key: TypedKey
    id: str
    column: str
    date: dt.date
    amount: Decimal
    open: Decimal
    days: int
    file: str
    cell: str | None
    reason: str | None
    requested_by: str | None
    reference: str | None = None
    awaits_study: bool = False  # the master lacks its study, so it is in no total


class ValueAhead(NamedTuple):
    """A value that a workbook has set, and that the master does not show yet."""

    key: TypedKey
    column: str
    master_value: str | None
    history_value: str | None
    since: dt.date


# The fields that the command and the API show, in their order.
_FIGURES = ("kind", "master_before", "master_after", "open", "references", "total_if_yes", "total_if_no")
ALL_QUESTION_FIELDS = ("id", "key", *ListedQuestion._fields[2:-1])
OPEN_QUESTION_FIELDS = ("id", "key", "column", "date", "amount", "question", *_FIGURES)
UNBOOKED_FIELDS = ("id", "key", *ListedAddition._fields[2:-1])
_OLDEST_FIRST = attrgetter("date", "key", "column", "id")


def questions(replay: Replay, *, everything: bool = False) -> list[ListedQuestion]:
    """Return the open questions, oldest first. `everything` adds the answered, the settled and the matched moves."""
    key_types, found = replay.index.key_types, []
    for cell, result in replay.replayed_cells():
        for question in shown_questions(cell, result, only_open=not everything):
            by, reason = (question.answer.by, question.answer.reason) if question.answer else (None, None)
            paragraphs = tuple(question_paragraphs(question))
            asked = question.id, question.column, question.date, question.amount, " ".join(paragraphs)
            key = typed_key(cell.keys, key_types)
            figures: dict[str, Any] = {name: getattr(question, name) for name in _FIGURES} | {"paragraphs": paragraphs}
            found.append(ListedQuestion(key, *asked, question.status, question.verdict, by, reason, **figures))
    return sorted(found, key=_OLDEST_FIRST)


def unbooked_additions(replay: Replay, as_of: dt.date) -> list[ListedAddition]:
    """Return the additions that the master has not booked by the end of a day, oldest first."""
    key_types, found = replay.index.key_types, []
    for cell, result in replay.replayed_cells():
        for id, date, amount, still_open, (edit, file, _), awaits_study in unbooked(result, as_of):
            origin = file, edit.cell, edit.reason, edit.requested_by, edit.reference
            key, days = typed_key(cell.keys, key_types), (as_of - date).days
            found.append(ListedAddition(key, id, cell.column, date, amount, still_open, days, *origin, awaits_study))
    return sorted(found, key=_OLDEST_FIRST)


def values_ahead(replay: Replay, on: dt.date) -> list[ValueAhead]:
    """Return the cells whose value on a day is not the master's, oldest first.

    Only studies in force count. An additive cell is left out, since `unbooked_additions` tells of it.
    """
    key_types, found = replay.index.key_types, []
    for cell, result in replay.replayed_cells():
        presence = [seen.present for seen in cell.master_values if seen.day <= on]
        if cell.additive or presence[-1:] != [True]:
            continue
        latest_first = [(day, shown, master) for day, shown, master in reversed(result.days) if day <= on]
        if differing := list(takewhile(lambda values: values[1] != values[2], latest_first)):
            (_, shown, master), since = differing[0], differing[-1][0]
            found.append(ValueAhead(typed_key(cell.keys, key_types), cell.column, master, shown, since))
    return sorted(found, key=attrgetter("since", "key", "column"))
