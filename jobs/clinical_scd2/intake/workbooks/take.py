"""Takes new workbooks into the draft, each whole or not at all."""

import datetime as dt
import json
import logging
import re

from clinical_scd2.core.errors import InputError, Problem
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.workbooks.guards import Book, Edit, guard
from clinical_scd2.intake.workbooks.inbox import WorkbookFile, new_workbook_files
from clinical_scd2.intake.workbooks.keys import StudyKeys
from clinical_scd2.ledger import records
from clinical_scd2.ledger.rows import master_values, of_batches
from clinical_scd2.readers.workbook import Shape, Workbook, read_workbook

log = logging.getLogger(__name__)
REMARKS_LISTED = 10


def take_in_workbooks(draft: Draft, run_date: dt.date) -> None:
    manifest = draft.manifest
    read: list[tuple[WorkbookFile, Workbook]] = []
    for file in new_workbook_files(draft, run_date):
        log.info("Reading %s ...", file.name)
        try:
            read.append((file, read_workbook(file.name, file.data, Shape.of(draft.spec, manifest.columns), file.date)))
        except InputError as error:
            draft.refusals.append(str(error))
    if not read:
        return

    live = [manifest.encodings[state.content, base].batch for state, base in manifest.links if state.content != base]
    rows = of_batches(draft.rows(), "master", live)
    studies = rows.select(*master_values(rows, manifest, manifest.key_types))
    count = manifest.contents[manifest.states[-1].content].studies + 1
    keys = StudyKeys(studies, manifest.key_types, [workbook for _, workbook in read], count)
    books, files = [], {file.name: (file, workbook) for file, workbook in read}
    for file, workbook in read:
        if problems := [*workbook.problems, *keys.problems(workbook), *_other_problems(draft, file, workbook)]:
            draft.refuse(file.name, in_sheet_order(problems))
        else:
            books.append(_book(file, edits_of(workbook, keys, file.date)))
    refused = guard(draft, books)
    for book in books:
        if book.record.name in refused:
            draft.refuse(book.record.name, refused[book.record.name])
        else:
            file, workbook = files[book.record.name]
            _stage(draft, book, file.data)
            draft.notes += [f"{file.name}: {remark}" for remark in workbook.remarks[:REMARKS_LISTED]]


def edits_of(workbook: Workbook, keys: StudyKeys, on: dt.date) -> list[Edit]:
    return [
        Edit(
            keys.study(change.keys) or change.keys,
            change.effective_date or on,
            change.column,
            change.op,
            change.value,
            position,
            change.cell,
            change.reason,
            change.requested_by,
            json.dumps(change.notes, ensure_ascii=False) if change.notes else None,
        )
        for position, change in enumerate(workbook.changes)
    ]


def in_sheet_order(problems: list[Problem]) -> list[Problem]:
    def position(problem: Problem) -> tuple[str, int, int, str]:
        cell = re.fullmatch(r"(.*?)([A-Z]+)(\d+)", problem.place)
        return (cell[1], int(cell[3]), len(cell[2]), cell[2]) if cell else ("", 0, 0, "")

    return sorted(problems, key=position)


def _other_problems(draft: Draft, file: WorkbookFile, workbook: Workbook) -> list[Problem]:
    if fault := draft.date_fault(file.date):
        return [Problem("", fault)]
    days = {change.key_cell: change.effective_date or file.date for change in workbook.changes}
    problems = [Problem(cell, fault) for cell, day in days.items() if (fault := draft.date_fault(day))]
    return problems + ([draft.barred[file.name]] if file.name in draft.barred else [])


def _book(file: WorkbookFile, edits: list[Edit]) -> Book:
    days = [edit.effective_date for edit in edits] or [file.date]
    record = records.Workbook(
        name=file.name,
        date=file.date,
        sha256=file.sha256,
        inbox_sha256=file.inbox_sha256,
        edits=len(edits),
        columns=sorted({edit.column_name for edit in edits}),
        first_day=min(days),
        last_day=max(days),
    )
    return Book(record, edits)


def _stage(draft: Draft, book: Book, data: bytes) -> None:
    batch = book.record.id
    copy, lines = draft.workspace.new_path("workbook"), draft.workspace.new_path("edits")
    copy.write_bytes(data)
    with lines.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps({"batch": batch, **edit._asdict()}, default=str) + "\n" for edit in book.edits)
    draft.pending.files[batch] = copy.name
    draft.pending.edits.append(lines.name)
    draft.commit.workbooks.append(book.record)
