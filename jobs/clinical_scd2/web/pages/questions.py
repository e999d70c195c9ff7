"""The page of questions, each as figures side by side, and the re-key that settles a study which left."""

from collections import Counter

from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.question import Question
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.drafts import Draft, own_draft, propose
from clinical_scd2.web.pages.send import key_parts, typed_key_text
from clinical_scd2.web.pages.visit import NoPageError, Visit

_MOST_GROUPS = 30


def show(visit: Visit) -> PageResult:
    is_past, words, group = bool(visit.text("answered")), visit.text("q").casefold().split(), visit.text("about")
    asked = visit.view.kept("answered", lambda: _answered(visit)) if is_past else visit.view.open_questions
    found = [each for each in asked if group in ("", _source(each)) and all(word in _searched(each) for word in words)]
    draft = own_draft(visit)
    return visit.page(
        "questions.html",
        is_past=is_past,
        asked=asked,
        listed=visit.paged(found, "/questions"),
        groups=Counter(map(_source, asked)).most_common(_MOST_GROUPS),
        chosen=draft.answers if draft else {},
        key_text=typed_key_text,
    )


def answer(visit: Visit) -> PageResult:
    answers: dict[str, str] = {}
    for name in visit.call.fields:
        kind, _, id = name.partition(":")
        if kind in ("answer", "part") and (text := visit.text(name)) and answers.setdefault(id, text) != text:
            raise NoPageError(400, "A question has two answers", "Go back, and keep either the choice or the amount.")
    if not answers:
        raise NoPageError(400, "No answer was chosen", "Go back, and choose one for at least one question.")
    return propose(visit, Draft(action="answer", answers=answers))


def rekey_form(visit: Visit) -> PageResult:
    draft = own_draft(visit)
    fields = draft.typed if draft else visit.call.fields
    return visit.page("rekey.html", typed={name: values[0] for name, values in fields.items()})


def rekey(visit: Visit) -> PageResult:
    keys = [key_parts(visit.text(name), len(visit.config.keys)) for name in ("old", "new")]
    typed = {name: [visit.text(name)] for name in ("old", "new", "day")}
    return propose(visit, Draft(action="rekey", keys=keys, day=visit.day("day"), typed=typed))


def _answered(visit: Visit) -> list[Question]:
    """Return the questions that a person has answered, with the latest answer first."""
    cells = visit.view.published.replay.replayed_cells()
    with_answers = ((cell, result) for cell, result in cells if any(each.answer for each in result.questions))
    asked = (each for cell, result in with_answers for each in shown_questions(cell, result, only_open=False))
    given = [(each.answer.at, each) for each in asked if each.answer and each.answer.origin == "person"]
    return [question for _, question in sorted(given, key=lambda pair: pair[0], reverse=True)]


def _source(question: Question) -> str:
    return question.subject.source or str(question.date)


def _searched(question: Question) -> str:
    reasons = (row.reason or "" for row in (question.subject, *question.additions))
    texts = [
        *question.keys,
        *question.files,
        _source(question),
        str(question.date),
        question.references or "",
        *reasons,
    ]
    return " ".join(texts).casefold()
