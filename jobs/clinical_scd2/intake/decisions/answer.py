"""Answers that a command gives."""

from collections.abc import Iterator, Mapping

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.text import did_you_mean, nearest
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.readers.answers import parse_verdict
from clinical_scd2.replay.replay import Folded, Replay
from clinical_scd2.rules.answers import answered
from clinical_scd2.rules.question import Question
from clinical_scd2.wording.findings import RefusalError


def answer(context: Context) -> Taken:
    request = context.request
    context.require_reason("answered")
    if context.is_repeat:
        return Taken()
    given = request.answers or dict.fromkeys((question.id for question in _open(context)), request.verdict)
    if not given:
        return Taken(findings=[noted("nothing_to_answer")])
    verdicts = {id.strip().lower(): parse_verdict(text, context.spec.decimal_mark) for id, text in given.items()}
    answers, findings, found = [], [], set()
    for (cell, _), ids in cells_with(context, verdicts):
        own, faults = answered(cell, verdicts, context.header.by, context.header.at, request.reason)
        answers += own
        findings += faults
        found |= ids
    if unknown := sorted(verdicts.keys() - found):
        known = [question.id for _, outcome in context.replay.folded() for question in outcome.questions]
        findings += [refused("answer_unknown", id=id, nearest=nearest(id, known)) for id in unknown[:20]]
    if findings:
        raise RefusalError(findings)
    return Taken(Inputs(answers=answers))


def _open(context: Context) -> list[Question]:
    """The open questions: all, or those about the file that the request names."""
    name = context.request.target
    seen = Replay(context.base, context.batches)  # not those that an upgrade raises only now
    questions = [each for _, outcome in seen.folded() for each in outcome.questions if each.status == "open"]
    own = [each for each in questions if not name or name in (*each.files, each.subject.source)]
    if name and not own:
        hint = did_you_mean(name, {file for each in questions for file in (*each.files, each.subject.source)})
        raise InputError(f'Nothing was answered: no open question is about "{name}".{hint}')
    return own


def cells_with(context: Context, wanted: Mapping[str, object]) -> Iterator[tuple[Folded, set[str]]]:
    for cell, outcome in context.replay.folded() if context.base.commits and wanted else ():
        ids = [each.id for each in outcome.questions] + [each.id for each in outcome.additions]
        if own := {id for id in ids if id in wanted}:
            yield (cell, outcome), own
