"""Takes in new workbooks, each whole or not at all."""

import datetime as dt
import logging
from collections.abc import Mapping, Sequence
from decimal import Decimal, localcontext

from clinical_scd2.core.edit import Edit
from clinical_scd2.core.findings import Finding, about, in_sheet_order, refusals
from clinical_scd2.core.types import zero_of
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.workbooks.guards import Save, clashes
from clinical_scd2.intake.workbooks.inbox import SentFile
from clinical_scd2.intake.workbooks.keys import StudyKeys
from clinical_scd2.intake.workbooks.staging import refusing_files, staged_files
from clinical_scd2.ledger.records import Inputs, Workbook
from clinical_scd2.ledger.rows import master_values
from clinical_scd2.readers.workbook.read import Reading, read_workbook
from clinical_scd2.readers.workbook.shape import Shape
from clinical_scd2.rules.numbers import EXACT
from clinical_scd2.wording.findings import RefusalError

log = logging.getLogger(__name__)


def take_workbooks(context: Context, files: Sequence[SentFile]) -> tuple[Taken, dt.date | None]:
    """What is taken, and the earliest date of its additions."""
    shape = Shape.of(context.spec, context.manifest.columns)
    read: dict[SentFile, Reading] = {}
    faults: dict[SentFile, Sequence[Finding]] = {}
    for done, file in enumerate(files):
        if done % 50 == 0 or len(files) < 50:
            log.info("Reading %s ...", file.name)
        try:
            read[file] = read_workbook(file.name, file.data, shape, file.date)
        except RefusalError as error:
            faults[file] = error.findings

    saves: dict[SentFile, Save] = {}
    if read:
        keys = _study_keys(context, list(read.values()))
    for file, reading in read.items():
        found = [*refusals(reading.findings), *keys.findings(reading), *_dates(context, file, reading)]
        if found := found or list(context.objections.get(file.name, ())):
            faults[file] = in_sheet_order(found)
        else:
            saves[file] = _save(file, keys.edits(reading), reading.plain_amounts, shape.types)
    clashing = clashes(context, list(saves.values()))
    faults |= {file: clashing[file.name] for file in saves if file.name in clashing}
    saves = {file: save for file, save in saves.items() if file not in faults}

    remarks = [remark for file in saves for remark in about(file.name, read[file].findings)]
    additions = (
        edit.effective_date for save in saves.values() for edit in save.edits if edit.column_name in shape.additive_cols
    )
    taken = Taken(Inputs(workbooks=[save.record for save in saves.values()]), findings=remarks)
    staged = staged_files(context, [(save.record.id, file.data, save.edits) for file, save in saves.items()])
    return taken + staged + refusing_files("workbook", faults), min(additions, default=None)


def _study_keys(context: Context, readings: Sequence[Reading]) -> StudyKeys:
    manifest = context.manifest
    rows = context.batches.rows("master", manifest.master_batches)
    studies = rows.select(*master_values(rows, manifest, manifest.key_types))
    return StudyKeys(studies, manifest.key_types, readings, manifest.studies, can_wait=True)


def _dates(context: Context, file: SentFile, reading: Reading) -> list[Finding]:
    return context.date_findings(file.date) or [
        finding for edit in reading.edits for finding in context.date_findings(edit.effective_date, edit.cell)
    ]


def _save(file: SentFile, edits: list[Edit], plain_amounts: bool, types: Mapping[str, str]) -> Save:
    days = [edit.effective_date for edit in edits] or [file.date]
    net: dict[str, Decimal] = {}
    with localcontext(EXACT):
        for edit in (edit for edit in edits if edit.op == "add"):
            name = edit.column_name
            net[name] = net.get(name, zero_of(types[name])) + Decimal(edit.value or 0)
    record = Workbook(
        name=file.name,
        date=file.date,
        sha256=file.sha256,
        inbox_sha256=file.inbox_sha256,
        edits=len(edits),
        columns=sorted({edit.column_name for edit in edits}),
        first_day=min(days),
        last_day=max(days),
        net=net,
        plain_amounts=plain_amounts,
    )
    return Save(record, edits)
