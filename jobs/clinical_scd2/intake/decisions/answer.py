"""Answers that a command gives."""

from collections.abc import Iterator, Mapping

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.text import did_you_mean, nearest
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.readers.answers import parse_verdict
from clinical_scd2.replay.replay import Replay, ReplayedCell
from clinical_scd2.rules.answers import answered
from clinical_scd2.rules.question import Question
from clinical_scd2.wording.findings import RefusalError


def answer(intake: Intake) -> IntakeResult:
    request = intake.request
    intake.require_reason("answered")
    if intake.is_repeat:
        return IntakeResult()
    given = request.answers or dict.fromkeys((question.id for question in _open(intake)), request.verdict)
    if not given:
        return IntakeResult(findings=[noted("nothing_to_answer")])
    verdicts = {id.strip().lower(): parse_verdict(text, intake.config.decimal_mark) for id, text in given.items()}
    answers, findings, found = [], [], set()
    for (cell, _), ids in cells_with(intake, verdicts):
        own, faults = answered(cell, verdicts, intake.header.by, intake.header.at, request.reason)
        answers += own
        findings += faults
        found |= ids
    if unknown := sorted(verdicts.keys() - found):
        known = [question.id for _, result in intake.replay.replayed_cells() for question in result.questions]
        findings += [refused("answer_unknown", id=id, nearest=nearest(id, known)) for id in unknown[:20]]
    if findings:
        raise RefusalError(findings)
    return IntakeResult(Inputs(answers=answers))


def _open(intake: Intake) -> list[Question]:
    """The open questions: all, or those about the file that the request names."""
    name = intake.request.target
    seen = Replay(intake.base, intake.batches)  # not those that an upgrade raises only now
    questions = [each for _, result in seen.replayed_cells() for each in result.questions if each.status == "open"]
    own = [each for each in questions if not name or name in (*each.files, each.subject.source)]
    if name and not own:
        hint = did_you_mean(name, {file for each in questions for file in (*each.files, each.subject.source)})
        raise InputError(f'Nothing was answered: no open question is about "{name}".{hint}')
    return own


def cells_with(intake: Intake, wanted: Mapping[str, object]) -> Iterator[tuple[ReplayedCell, set[str]]]:
    for cell, result in intake.replay.replayed_cells() if intake.base.commits and wanted else ():
        ids = [each.id for each in result.questions] + [each.id for each in result.additions]
        if own := {id for id in ids if id in wanted}:
            yield (cell, result), own
