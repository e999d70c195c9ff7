"""Takes in answers, from a command or from a filled-in sheet of questions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from clinical_scd2.core.findings import Finding, about, noted, refusals, refused, warned
from clinical_scd2.core.text import nearest
from clinical_scd2.intake.approval.hold import held_if_large
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.request import AnswerCommand
from clinical_scd2.intake.workbooks.inbox import SentFile
from clinical_scd2.intake.workbooks.take import refusing_files, staged_files
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import AnswerFile, Inputs
from clinical_scd2.readers.answers import AnswerRow, parse_verdict
from clinical_scd2.replay.replay import Replay, ReplayedCell
from clinical_scd2.rules.answers import answered, spelled_verdict
from clinical_scd2.rules.question import YES, Answer, Question
from clinical_scd2.wording.findings import DeclinedError, RefusalError


def answer(intake: Intake, command: AnswerCommand) -> IntakeResult:
    if intake.is_repeat:
        return IntakeResult()
    given = command.answers
    if not isinstance(given, Mapping):
        is_yes = parse_verdict(given, intake.config.decimal_mark) == YES  # the only answer about a study that left
        given = dict.fromkeys((each.id for each in _open(intake, command.file) if is_yes or each.kind != "left"), given)
    if not given:
        return IntakeResult(findings=[noted("nothing_to_answer")])
    verdicts = {id.strip().lower(): parse_verdict(text, intake.config.decimal_mark) for id, text in given.items()}
    answers, findings, found = [], [], set()
    for (cell, _), ids in cells_with(intake, verdicts):
        own, faults = answered(cell, verdicts, intake.header.by, intake.header.at, command.reason)
        answers += own
        findings += faults
        found |= ids
    if unknown := sorted(verdicts.keys() - found):
        known = [question.id for _, result in intake.replay.replayed_cells() for question in result.questions]
        findings += [refused("answer_unknown", id=id, nearest=nearest(id, known)) for id in unknown[:20]]
    if findings:
        raise RefusalError(findings)
    return IntakeResult(Inputs(answers=answers))


def _open(intake: Intake, name: str) -> list[Question]:
    """Return the open questions: all, or those about the file `name`."""
    seen = Replay(intake.base, intake.batches)  # not those that an upgrade raises only now
    questions = [asked for _, result in seen.replayed_cells() for asked in result.questions if asked.status == "open"]
    own = [asked for asked in questions if not name or name in (*asked.files, asked.subject.source)]
    if name and not own:
        near = nearest(name, {file for asked in questions for file in (*asked.files, asked.subject.source)})
        raise DeclinedError("answered", refused("no_question_about", name=name, nearest=near))
    return own


def cells_with(intake: Intake, wanted: Mapping[str, object]) -> Iterator[tuple[ReplayedCell, set[str]]]:
    if not intake.base.commits or not wanted:
        return
    for cell, result in intake.replay.replayed_cells():
        ids = [each.id for each in result.questions] + [each.id for each in result.additions]
        if own := {id for id in ids if id in wanted}:
            yield (cell, result), own


def take_answer_files(intake: Intake, files: Sequence[SentFile]) -> IntakeResult:
    """Take in each sheet whole or not at all, checked against the ledger as it was before this run's other inputs."""
    taken, news = IntakeResult(), {file: _news(intake.base, file) for file in files}
    for file, (rows, remarks) in news.items():
        answers, findings = _from_sheet(intake.after(taken), file, rows)
        findings += remarks + [
            refused("answers_differ", row.cell, id=id, other=other.name)
            for other, (theirs, _) in news.items()
            for id, row in rows.items()
            if id in theirs and theirs[id].covers == row.covers and _said(theirs[id]) != _said(row)
        ]
        if faults := refusals(findings) or intake.objections.get(file.name):
            taken += refusing_files("answers", {file: faults})
        elif intake.base.commits:
            record = AnswerFile(name=file.name, sha256=file.sha256, answers=[each.id for each in answers])
            sheet = IntakeResult(Inputs(answers=answers, answer_files=[record]), findings=about(file.name, findings))
            sheet += staged_files(intake, [(record.id, file.data, ())])
            taken += held_if_large(intake.after(taken), sheet, file.sent_by, [row.by for row in rows.values()])
    return taken


def _news(base: LedgerIndex, file: SentFile) -> tuple[dict[str, AnswerRow], list[Finding]]:
    """Return a sheet's rows by id, without those that a sheet has said before and a later answer has replaced."""
    assert file.answers
    latest: dict[str, Answer] = {}
    by_a_sheet: dict[str, Answer] = {}
    by_this_name: dict[str, Answer] = {}
    for commit in base.commits:
        latest |= {each.id: each for each in commit.answers}
        for sheet in commit.answer_files:
            by_a_sheet |= (own := {id: latest[id] for id in sheet.answers})
            by_this_name |= own if sheet.name == file.name else {}
    earlier = by_a_sheet | by_this_name
    rows, findings = {}, list(file.answers.findings)
    for row in file.answers.verdicts:
        if row.id in earlier and _said(row) == _said(earlier[row.id]) != _said(now := latest[row.id]):
            findings.append(warned("answer_replaced", row.cell, id=row.id, by=now.by, verdict=now.verdict))
        else:
            rows[row.id] = row
    return rows, findings if file.answers.verdicts or findings else [noted("no_answers")]


def _said(answer: Answer | AnswerRow) -> tuple[str, str]:
    return spelled_verdict(answer.verdict), answer.covers


def _from_sheet(intake: Intake, file: SentFile, rows: dict[str, AnswerRow]) -> tuple[list[Answer], list[Finding]]:
    answers, findings, found = [], [], set()
    for (cell, result), ids in cells_with(intake, rows):
        covers = {question.id: question.covers for question in result.questions}
        current = {id: rows[id].verdict for id in ids if covers.get(id) == rows[id].covers}
        findings += [warned("answer_outdated", rows[id].cell, id=id) for id in sorted(ids - current.keys())]
        own, faults = answered(cell, current, file.name, intake.header.at, f"answered in {file.name}")
        findings += [replace(fault, place=rows[fault.facts["id"]].cell) for fault in faults]
        for given in own:
            row = rows.get(given.id)
            answers.append(replace(given, by=row.by or given.by, reason=row.reason or given.reason) if row else given)
        found |= ids
    return answers, findings + [warned("answer_gone", row.cell, id=id) for id, row in rows.items() if id not in found]
