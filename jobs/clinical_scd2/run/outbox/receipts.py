"""Words the receipts that a run owes: for files that came, went or were refused, or whose questions changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.core.findings import Finding, Severity
from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.core.types import zero_of
from clinical_scd2.intake.request import Command, RunCommand
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.queries.workbook_rows import AppliedRow, applied_rows, cells_of, dropped_rows
from clinical_scd2.replay.replay import ReplayedCell
from clinical_scd2.rules.question import Question
from clinical_scd2.run.summary import Summary, waiting_text
from clinical_scd2.run.trial import Trial
from clinical_scd2.wording.findings import refusal_texts, sentence
from clinical_scd2.wording.questions import question_text
from clinical_scd2.wording.tabular import table_lines

STATUSES = ("accepted", "held", "waiting", "rejected", "refused", "retracted", "unread")
_PASSED_OVER = ("inbox_future", "inbox_other_kind", "retracted_copy", "copy_of_submission")
_EARLIER_COUNTS = "What was accepted under this name before still counts."
_ROWS_LISTED = 200
_SENTENCES_LISTED = 10
_COLUMNS = ("study", "column", "date", "change", "before", "after", "")


class Receipt(NamedTuple):
    status: str
    text: str


def due_receipts(
    trial: Trial, summary: Summary, command: Command, status_of: Callable[[str], str | None]
) -> dict[str, Receipt]:
    """Return the receipts to write, by the file's name. `status_of` tells what its receipt in the outbox says."""
    index, published = trial.index, trial.index.until(trial.told)
    unread = (finding for finding in summary.findings if finding.code in _PASSED_OVER)
    receipts = {finding.facts["name"]: Receipt("unread", _text([sentence(finding)])) for finding in unread}
    receipts |= dict(_of_submitted(trial, status_of)) | dict(_of_refused(trial, summary))
    held: dict[str, list[Question]] = {}
    for question in summary.open_questions:
        if question.kind == "addition":
            held.setdefault(question.files[0], []).append(question)

    def is_due(workbook: Workbook) -> bool:
        said = status_of(workbook.name)
        if workbook.id not in published.inputs:
            return True
        if said in ("refused", "unread"):  # that save has been taken back
            return isinstance(command, RunCommand) and workbook.date <= (command.date or workbook.date)
        has_news = not trial.plan.is_idle or published.sequence < index.sequence
        return has_news and (said == "held" or workbook.name in held)

    due = [save for save in index.workbooks if save.sha256 and save.name not in receipts and is_due(save)]
    cells, types = _replayed_cells(trial, [save.id for save in due if save.edits]), index.columns if due else {}
    entries = applied_rows(cells, [save.id for save in due], types)
    for workbook in due:
        remarks = [
            found for found in summary.findings if found.source == workbook.name and found.severity is Severity.NOTE
        ]
        asked = held.get(workbook.name, [])
        status, text = _of_workbook(workbook, entries[workbook.id], asked, remarks, types)
        receipts[workbook.name] = Receipt(status, text + _withdrawn(trial, workbook))
    for commit in index.commits[published.sequence :]:
        for file in commit.answer_files:
            lines = [f"{file.name} was accepted: {counted(len(file.answers), 'answer')} recorded."]
            lines += [sentence(finding, commands=False) for finding in summary.findings if finding.source == file.name]
            receipts[file.name] = Receipt("accepted", _text(lines))
        for retraction in commit.retractions:
            gone = index.inputs[retraction.input]
            if isinstance(gone, Workbook) and gone.name not in receipts:
                by = index.withdrawn[gone.id].recorded.by
                lines = [f"{gone.name} was retracted by {by}, and none of it counts: {retraction.reason}"]
                receipts[gone.name] = Receipt("retracted", _text(lines))
    return receipts


def _of_submitted(trial: Trial, status_of: Callable[[str], str | None]) -> Iterator[tuple[str, Receipt]]:
    """Yield the receipts of the files that wait for approval, and of those that were just rejected."""
    index = trial.index
    for submitted in (each for each in index.submissions.values() if each.submission.inputs.files):
        name, last = submitted.submission.name, submitted.decisions[-1][0] if submitted.decisions else submitted.commit
        is_news = last.sequence > trial.told
        earlier = [_EARLIER_COUNTS] * any(workbook.name == name for workbook in index.workbooks)
        if submitted.status == "waiting" and (is_news or status_of(name) != "waiting"):
            lines = [
                f"{name} waits for approval, and until then nothing of it counts.",
                waiting_text(submitted),
                *earlier,
            ]
            yield name, Receipt("waiting", _text([*lines, "Once approved, it takes effect on its own date."]))
        elif submitted.status == "rejected" and is_news:
            lines = [f"{name} was rejected by {last.by}: {submitted.decisions[-1][1].reason}", *earlier]
            yield name, Receipt("rejected", _text([*lines, "To send it again, change it."]))


def _of_refused(trial: Trial, summary: Summary) -> Iterator[tuple[str, Receipt]]:
    index = trial.index
    files = {each.name for commit in index.commits for each in commit.refusals if each.kind in ("workbook", "answers")}
    for name in files & {finding.source for finding in summary.refused}:
        (text,) = refusal_texts((finding for finding in summary.refused if finding.source == name), commands=False)
        earlier = [_EARLIER_COUNTS] * any(workbook.name == name for workbook in index.workbooks)
        yield name, Receipt("refused", _text([*text.split("\n"), "", *earlier, "Each run tries the file again."]))


def _replayed_cells(trial: Trial, batches: list[str]) -> Iterable[ReplayedCell]:
    if not batches:
        return ()
    if trial.scope.everything or set(batches) <= set(trial.scope.edit_batches):
        return trial.replay.replayed_cells()
    return cells_of(trial.replay, batches)


def _of_workbook(
    workbook: Workbook,
    entries: list[AppliedRow],
    held: list[Question],
    remarks: list[Finding],
    types: Mapping[str, str],
) -> Receipt:
    net: dict[str, Decimal] = {}
    for entry in entries:
        if entry.added is not None:
            column = entry.edit.column_name
            net[column] = net.get(column, zero_of(types[column])) + entry.added
    if held:
        rows = counted(len(held), "row is", "rows are")
        lines = [f"{workbook.name} was accepted, but {rows} held out of the totals until a question is answered."]
    else:
        lines = [f"{workbook.name} was accepted: {counted(workbook.edits, 'change')}."]
    is_partial = any(entry.status in ("held", "waiting", "included") for entry in entries)
    without = ", without the rows that are held, wait or were already included" if is_partial else ""
    lines += [f"Net amount of {column}: {total:+,f}{without}" for column, total in net.items()]
    lines += ["", *table_lines(_COLUMNS, map(_row, entries[:_ROWS_LISTED]), separators=True)] if entries else []
    lines += _more(len(entries) - _ROWS_LISTED)
    for question in held[:_SENTENCES_LISTED]:
        lines += ["", f"Question {question.id}: {question_text(question)}"]
    lines += _more(len(held) - _SENTENCES_LISTED)
    lines += ["", "To answer, fill in questions.xlsx from this folder, and put it in the inbox."] if held else []
    lines += ["", *map(sentence, remarks[:_SENTENCES_LISTED])] if remarks else []
    lines += _more(len(remarks) - _SENTENCES_LISTED)
    return Receipt("held" if held else "accepted", _text(lines))


def _withdrawn(trial: Trial, workbook: Workbook) -> str:
    """List the rows of the save before this one that this one no longer has."""
    gone = dropped_rows(trial.replay, workbook, _ROWS_LISTED + 1)
    listed = [(key_text(study), *rest) for study, *rest in gone[:_ROWS_LISTED]]
    heading = ["", "It replaces an earlier save. These rows of that one no longer count:", ""]
    more = ["... and more."] if len(gone) > _ROWS_LISTED else []
    return _text([*heading, *table_lines(_COLUMNS[:4], listed), *more]) if gone else ""


def _more(count: int) -> list[str]:
    return [f"... and {count:,} more."] if count > 0 else []


def _row(row: AppliedRow) -> tuple[object, ...]:
    return key_text(row.edit.keys), row.edit.column_name, row.day, row.change, row.before, row.after, row.remark or None


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)
