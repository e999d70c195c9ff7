"""The receipts that a run owes: for the files that came, went or were refused, and those whose questions changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, Severity
from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.core.types import is_numeric, zero_of
from clinical_scd2.frames.building import join_on
from clinical_scd2.intake.request import Command, RunCommand
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.replay.replay import Replay, ReplayedCell
from clinical_scd2.rules.cell import LogEntry
from clinical_scd2.rules.numbers import EXACT
from clinical_scd2.rules.question import Question
from clinical_scd2.run.summary import Summary
from clinical_scd2.run.trial import Trial
from clinical_scd2.wording.findings import refusal_texts, sentence
from clinical_scd2.wording.questions import question_text
from clinical_scd2.wording.tabular import cell_text, table_lines

STATUSES = ("accepted", "held", "refused", "retracted", "unread")
_PASSED_OVER = ("inbox_future", "inbox_other_kind", "retracted_copy")
_ROWS_LISTED = 200
_SENTENCES_LISTED = 10
_COLUMNS = ("study", "column", "date", "change", "before", "after", "")
_REMARKS = {
    "held": "held: see the question",
    "waiting": "waits until the master has the study",
    "included": "was already included",
    "overridden": "the master has changed it since",
}


class Receipt(NamedTuple):
    status: str
    text: str


def due_receipts(
    trial: Trial, summary: Summary, command: Command, status_of: Callable[[str], str | None]
) -> dict[str, Receipt]:
    """By the file's name. `status_of` tells what its receipt in the outbox says."""
    index, published = trial.index, trial.index.until(trial.told)
    unread = (finding for finding in summary.findings if finding.code in _PASSED_OVER)
    receipts = {each.facts["name"]: Receipt("unread", _text([sentence(each)])) for each in unread}
    receipts |= dict(_of_refused(trial, summary))
    held: dict[str, list[Question]] = {}
    for question in (each for each in summary.open_questions if each.kind == "addition"):
        held.setdefault(question.files[0], []).append(question)

    def is_due(workbook: Workbook) -> bool:
        said = status_of(workbook.name)
        if workbook.id not in published.inputs:
            return True
        if said in ("refused", "unread"):  # that save has been taken back
            return isinstance(command, RunCommand) and workbook.date <= (command.date or workbook.date)
        return (not trial.plan.is_idle or published.sequence < index.sequence) and (
            said == "held" or workbook.name in held
        )

    due = [each for each in index.workbooks if each.sha256 and each.name not in receipts and is_due(each)]
    steps, types = _steps(trial, due), index.columns if due else {}
    for workbook in due:
        remarks = [each for each in summary.findings if each.source == workbook.name and each.severity is Severity.NOTE]
        asked = held.get(workbook.name, [])
        receipts[workbook.name] = _of_workbook(workbook, steps[workbook.id], asked, remarks, types)
        status, text = receipts[workbook.name]
        receipts[workbook.name] = Receipt(status, text + _withdrawn(trial, workbook))
    for commit in index.commits[published.sequence :]:
        for file in commit.answer_files:
            lines = [f"{file.name} was accepted: {counted(len(file.answers), 'answer')} recorded."]
            lines += [sentence(each) for each in summary.findings if each.source == file.name]
            receipts[file.name] = Receipt("accepted", _text(lines))
        for retraction in commit.retractions:
            gone = index.inputs[retraction.input]
            if isinstance(gone, Workbook) and gone.name not in receipts:
                lines = [f"{gone.name} was retracted by {commit.by}, and none of it counts: {retraction.reason}"]
                receipts[gone.name] = Receipt("retracted", _text(lines))
    return receipts


def _of_refused(trial: Trial, summary: Summary) -> Iterator[tuple[str, Receipt]]:
    index = trial.index
    files = {each.name for commit in index.commits for each in commit.refusals if each.kind in ("workbook", "answers")}
    for name in files & {finding.source for finding in summary.refused}:
        (text,) = refusal_texts(finding for finding in summary.refused if finding.source == name)
        stands = any(workbook.name == name for workbook in index.workbooks)
        earlier = ["What was accepted under this name before still counts."] if stands else []
        yield name, Receipt("refused", _text([*text.split("\n"), "", *earlier, "Each run tries the file again."]))


def _steps(trial: Trial, workbooks: list[Workbook]) -> dict[str, list[LogEntry]]:
    steps: dict[str, list[LogEntry]] = {workbook.id: [] for workbook in workbooks}
    for _, result in _folded(trial, [workbook.id for workbook in workbooks if workbook.edits]):
        for step in result.steps:
            if step.sent and step.sent.batch in steps:
                steps[step.sent.batch].append(step)
    return steps


def _folded(trial: Trial, batches: list[str]) -> Iterable[ReplayedCell]:
    if not batches:
        return ()
    if trial.scope.everything or set(batches) <= set(trial.scope.edit_batches):
        return trial.replay.replayed_cells()
    studies = trial.replay.studies_in([], batches)
    return Replay(trial.index, trial.batches, lambda df: join_on(df, studies, trial.keys, "left_semi")).replayed_cells()


def _of_workbook(
    workbook: Workbook, steps: list[LogEntry], held: list[Question], remarks: list[Finding], types: Mapping[str, str]
) -> Receipt:
    net: dict[str, Decimal] = {}
    for step in steps:
        if step.sent and step.added is not None:
            column = step.sent.edit.column_name
            net[column] = net.get(column, zero_of(types[column])) + step.added
    if held:
        rows = counted(len(held), "row is", "rows are")
        lines = [f"{workbook.name} was accepted, but {rows} held out of the totals until a question is answered."]
    else:
        lines = [f"{workbook.name} was accepted: {counted(workbook.edits, 'change')}."]
    is_partial = any(step.status in ("held", "waiting", "included") for step in steps)
    without = ", without the rows that are held, wait or were already included" if is_partial else ""
    lines += [f"Net amount of {column}: {total:+,f}{without}" for column, total in net.items()]
    listed = sorted(steps, key=lambda step: step.sent.edit.position if step.sent else 0)[:_ROWS_LISTED]
    lines += ["", *table_lines(_COLUMNS, (_row(step, types) for step in listed), separators=True)] if steps else []
    lines += _more(len(steps) - _ROWS_LISTED)
    for question in held[:_SENTENCES_LISTED]:
        lines += ["", f"Question {question.id}: {question_text(question)}"]
    lines += _more(len(held) - _SENTENCES_LISTED)
    lines += ["", "To answer, fill in questions.xlsx from this folder, and put it in the inbox."] if held else []
    lines += ["", *map(sentence, remarks[:_SENTENCES_LISTED])] if remarks else []
    lines += _more(len(remarks) - _SENTENCES_LISTED)
    return Receipt("held" if held else "accepted", _text(lines))


def _withdrawn(trial: Trial, workbook: Workbook) -> str:
    """List the rows of the save before this one that this one no longer has."""
    saves = trial.index.saves[workbook.name][-2:]
    if len(saves) < 2 or not saves[0].edits:
        return ""
    fields = ("keys", "column_name", "effective_date", "op", "value")
    rows = trial.batches.rows("edit", [save.id for save in saves])
    surplus = F.sum(F.when(F.col("batch") == workbook.id, -1).otherwise(1)).alias("surplus")
    gone = rows.groupBy(*fields).agg(surplus).where("surplus > 0").orderBy(*fields).take(_ROWS_LISTED + 1)
    types = trial.index.columns
    listed = [
        (key_text(keys), column, day, _change(op, value, types[column]))
        for keys, column, day, op, value, count in gone[:_ROWS_LISTED]
        for _ in range(count)
    ]
    heading = ["", "It replaces an earlier save. These rows of that one no longer count:", ""]
    return (
        _text([*heading, *table_lines(_COLUMNS[:4], listed), *["... and more."] * (len(gone) > _ROWS_LISTED)])
        if gone
        else ""
    )


def _more(count: int) -> list[str]:
    return [f"... and {count:,} more."] if count > 0 else []


def _row(step: LogEntry, types: Mapping[str, str]) -> tuple[object, ...]:
    assert step.sent
    edit = step.sent.edit
    kind = types[edit.column_name]
    old, new = (_typed(text, kind) for text in (step.old, step.new))
    change = _change(edit.op, edit.value, kind)
    return key_text(edit.keys), edit.column_name, step.day, change, old, new, _REMARKS.get(step.status)


def _change(op: str, text: str | None, kind: str) -> str:
    if (value := _typed(text, kind)) is None:
        return "(clear)"
    return f"{value:+,f}" if op == "add" else f"set to {cell_text(value, separators=True)}"


def _typed(text: str | None, kind: str) -> Decimal | str | None:
    return EXACT.add(Decimal(text), zero_of(kind)) if text and is_numeric(kind) else text


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)
