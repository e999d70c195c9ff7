"""Keeps the outbox in step with the ledger: one receipt for each file, and the open questions."""

import os
from collections.abc import Mapping

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import Finding, warned
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location, entries, make_folder, write_whole
from clinical_scd2.intake.request import Command, RunCommand
from clinical_scd2.queries.inputs import still_refused
from clinical_scd2.readers.answers import read_answers
from clinical_scd2.run.outbox.receipts import STATUSES, Receipt, due_receipts
from clinical_scd2.run.summary import Summary
from clinical_scd2.run.trial import Trial

QUESTIONS = "questions.xlsx"
_LONGEST_NAME = 240  # bytes


def update_outbox(trial: Trial, home: Location, summary: Summary, command: Command) -> list[Finding]:
    """Write the receipts and questions that are due. A failure only warns, and holds no run back."""
    config = trial.config
    folder = config.outbox_folder(home)
    try:
        if summary.commit and config.inbox is None:
            make_folder(config.inbox_folder(home))
        present = {entry.name for entry in entries(folder)}

        def status_of(name: str) -> str | None:
            return next((status for status in STATUSES if _file_name(name, status) in present), None)

        receipts = due_receipts(trial, summary, command, status_of)
        _write_receipts(folder, present, receipts)
        if isinstance(command, RunCommand):  # the receipt of a file that was taken away may quote it
            in_folders = [*receipts, *still_refused(trial.index, config, home)]
            kept = {_file_name(name, status) for name in in_folders for status in STATUSES}
            for name in present - kept:
                if name.endswith((".refused.txt", ".unread.txt")):
                    (folder / name).unlink(missing_ok=True)
        return _write_questions(folder, present, summary, is_idle=trial.plan.is_idle)
    except Exception as error:  # each kind of bucket has errors of its own
        return [warned("outbox_unwritable", folder=folder, cause=getattr(error, "strerror", None) or error)]


def refusal_receipt(config: Config, home: Location, name: str) -> str | None:
    """Return the receipt of a refused file, which quotes its cells as the ledger does not."""
    try:
        return (config.outbox_folder(home) / _file_name(name, "refused")).read_text(encoding="utf-8")
    except OSError:
        return None


def _file_name(name: str, status: str) -> str:
    short = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    return os.fsdecode(f"{short}.{status}.txt".encode())  # in any locale


def _write_receipts(folder: Location, present: set[str], receipts: Mapping[str, Receipt]) -> None:
    for name, (status, text) in receipts.items():
        file, data = folder / _file_name(name, status), text.encode(errors="replace")
        if file.name not in present or file.read_bytes() != data:
            make_folder(folder)
            write_whole(file, data)
        for outdated in present & {_file_name(name, other) for other in STATUSES if other != status}:
            (folder / outdated).unlink(missing_ok=True)


def _write_questions(folder: Location, present: set[str], summary: Summary, *, is_idle: bool) -> list[Finding]:
    file, due, findings = folder / QUESTIONS, b"", []
    if summary.open_questions:
        from clinical_scd2.run.outbox.questions_sheet import questions_workbook  # XlsxWriter is slow to import

        due = questions_workbook(summary.open_questions, summary.config.keys, summary.config.required)
    if QUESTIONS in present:
        if (data := file.read_bytes()) == due:
            return []
        sheet, still_open = read_answers(QUESTIONS, data), {question.id for question in summary.open_questions}
        if due and sheet and (sheet.findings or any(row.id in still_open for row in sheet.verdicts)):
            if is_idle and sheet.verdicts:  # somebody may be at work on it
                return [warned("answers_in_outbox")]
            kept = folder / f"questions filled in {new_id()[:6]}.xlsx"
            kept.write_bytes(data)
            findings.append(warned("answers_left_in_outbox", name=kept.name))
        file.unlink(missing_ok=True)
    if due:
        make_folder(folder)
        write_whole(file, due)
    return findings
