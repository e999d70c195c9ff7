"""Takes in new workbooks, each whole or not at all."""

import datetime as dt
import logging
from collections.abc import Iterator, Sequence

from clinical_scd2.core.edit import Edit
from clinical_scd2.core.findings import Finding, about, in_sheet_order, refusals
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.workbooks.guards import Save, clashes
from clinical_scd2.intake.workbooks.inbox import WorkbookFile, new_files
from clinical_scd2.intake.workbooks.keys import StudyKeys
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import Inputs, Workbook
from clinical_scd2.ledger.rows import EDIT_FIELDS, master_values
from clinical_scd2.readers.workbook.read import Reading, read_workbook
from clinical_scd2.readers.workbook.shape import Shape
from clinical_scd2.wording.findings import RefusalError

log = logging.getLogger(__name__)


def take_workbooks(context: Context, run_date: dt.date) -> Taken:
    files, findings = new_files(context, run_date)
    shape = Shape.of(context.spec, context.manifest.columns)
    read: dict[WorkbookFile, Reading] = {}
    for file in files:
        log.info("Reading %s ...", file.name)
        try:
            read[file] = read_workbook(file.name, file.data, shape, file.date)
        except RefusalError as error:
            findings += error.findings
    if not read:
        return Taken(findings=findings)

    keys, saves = _study_keys(context, list(read.values())), {}
    for file, reading in read.items():
        faults = [*refusals(reading.findings), *keys.findings(reading), *_dates(context, file, reading)]
        if faults := faults or list(context.objections.get(file.name, ())):
            findings += about(file.name, in_sheet_order(faults))
        else:
            saves[file] = _save(file, keys.edits(reading))
    clashing = clashes(context, list(saves.values()))
    for file in saves:
        findings += about(file.name, clashing.get(file.name, read[file].findings))
    return _staged(context, {file: save for file, save in saves.items() if file.name not in clashing}, findings)


def _study_keys(context: Context, readings: Sequence[Reading]) -> StudyKeys:
    manifest = context.manifest
    rows = context.batches.rows("master", [span.batch for span in manifest.master_spans])
    studies = rows.select(*master_values(rows, manifest, manifest.key_types))
    return StudyKeys(studies, manifest.key_types, readings, manifest.studies)


def _dates(context: Context, file: WorkbookFile, reading: Reading) -> list[Finding]:
    return context.date_findings(file.date) or [
        finding for edit in reading.edits for finding in context.date_findings(edit.effective_date, edit.cell)
    ]


def _save(file: WorkbookFile, edits: list[Edit]) -> Save:
    days = [edit.effective_date for edit in edits] or [file.date]
    record = Workbook(
        name=file.name,
        date=file.date,
        sha256=file.sha256,
        inbox_sha256=file.inbox_sha256,
        edits=len(edits),
        columns=sorted({edit.column_name for edit in edits}),
        first_day=min(days),
        last_day=max(days),
    )
    return Save(record, edits)


def _staged(context: Context, saves: dict[WorkbookFile, Save], findings: list[Finding]) -> Taken:
    """One file holds the edits and the bytes of all the workbooks, so that many cost no more than their rows."""

    def rows() -> Iterator[tuple[object, ...]]:
        for file, (record, edits) in saves.items():
            yield "file", record.id, file.data, *[None] * len(EDIT_FIELDS)
            yield from (("edit", record.id, None, *edit[: len(EDIT_FIELDS)]) for edit in edits)

    if not saves:
        return Taken(findings=findings)
    records = [save.record for save in saves.values()]
    fields = {"kind": "string", "batch": "string", "bytes": "binary", **EDIT_FIELDS}
    part = context.workspace.write("workbooks", fields, rows())
    return Taken(Inputs(workbooks=records), [StagedFile(batches=[each.id for each in records], part=part)], findings)
