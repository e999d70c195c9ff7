"""Answers, from a command or from a filled-in sheet of questions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, about, noted, refusals, refused, warned
from clinical_scd2.core.text import did_you_mean, nearest
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.workbooks.inbox import SentFile
from clinical_scd2.intake.workbooks.staging import refusing_files, staged_files
from clinical_scd2.ledger.records import AnswerFile, Inputs
from clinical_scd2.readers.answers import parse_verdict
from clinical_scd2.replay.replay import Folded
from clinical_scd2.rules.answers import answered
from clinical_scd2.rules.question import Answer, Question
from clinical_scd2.wording.findings import RefusalError


def answer(context: Context) -> Taken:
    request = context.request
    context.require_reason("answered")
    if context.is_repeat:
        return Taken()
    given = request.answers or dict.fromkeys((question.id for question in _open(context)), request.verdict)
    if not given:
        return Taken(findings=[noted("nothing-to-answer")])
    verdicts = {id.strip().lower(): parse_verdict(text, context.spec.decimal_mark) for id, text in given.items()}
    answers, findings, found = [], [], set()
    for (cell, _), ids in _cells_with(context, verdicts):
        own, faults = answered(cell, verdicts, context.header.by, context.header.at, request.reason)
        answers += own
        findings += faults
        found |= ids
    if unknown := sorted(verdicts.keys() - found):
        known = [question.id for _, outcome in context.replay.folded() for question in outcome.questions]
        findings += [refused("answer-unknown", id=id, nearest=nearest(id, known)) for id in unknown[:20]]
    if findings:
        raise RefusalError(findings)
    return Taken(Inputs(answers=answers))


def take_answer_files(context: Context, files: Sequence[SentFile]) -> Taken:
    """Each whole or not at all. They are judged against the ledger as it was, before this run's other inputs."""
    taken = Taken()
    for file in files:
        answers, findings = _from_sheet(context.after(taken), file)
        if faults := refusals(findings) or context.objections.get(file.name):
            taken += refusing_files(context, "answers", {file: faults})
        elif context.base.commits:
            record = AnswerFile(name=file.name, sha256=file.sha256, answers=[each.id for each in answers])
            taken += Taken(Inputs(answers=answers, answer_files=[record]), findings=about(file.name, findings))
            taken += staged_files(context, [(record.id, file.data, ())])
    return taken


def _open(context: Context) -> list[Question]:
    """The open questions: all, or those about the file that the request names."""
    name = context.request.target
    questions = [each for _, outcome in context.replay.folded() for each in outcome.questions if each.status == "open"]
    own = [each for each in questions if not name or name in (*each.files, each.subject.source)]
    if name and not own:
        hint = did_you_mean(name, {file for each in questions for file in (*each.files, each.subject.source)})
        raise InputError(f'Nothing was answered: no open question is about "{name}".{hint}')
    return own


def _cells_with(context: Context, wanted: Mapping[str, object]) -> Iterator[tuple[Folded, set[str]]]:
    for cell, outcome in context.replay.folded() if context.base.commits and wanted else ():
        ids = [each.id for each in outcome.questions] + [each.id for each in outcome.additions]
        if own := {id for id in ids if id in wanted}:
            yield (cell, outcome), own


def _from_sheet(context: Context, file: SentFile) -> tuple[list[Answer], list[Finding]]:
    assert file.answers
    rows = {row.id: row for row in file.answers.verdicts}
    answers: list[Answer] = []
    findings, found = list(file.answers.findings), set()
    for (cell, outcome), ids in _cells_with(context, rows):
        covers = {question.id: question.covers for question in outcome.questions}
        current = {id: rows[id].verdict for id in ids if covers.get(id) == rows[id].covers}
        findings += [warned("answer-outdated", rows[id].cell, id=id) for id in sorted(ids - current.keys())]
        own, faults = answered(cell, current, file.name, context.header.at, f"answered in {file.name}")
        findings += [replace(fault, place=rows[fault.facts["id"]].cell) for fault in faults]
        for each in own:
            row = rows.get(each.id)
            answers.append(replace(each, by=row.by or each.by, reason=row.reason or each.reason) if row else each)
        found |= ids
    findings += [warned("answer-gone", row.cell, id=id) for id, row in rows.items() if id not in found]
    return answers, findings if rows or findings else [noted("no-answers")]
