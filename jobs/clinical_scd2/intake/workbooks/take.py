"""Takes in new workbooks, each whole or not at all."""

import datetime as dt
import logging
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal, localcontext

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.findings import Finding, about, in_sheet_order, refusals
from clinical_scd2.core.types import zero_of
from clinical_scd2.intake.adopt.old_workbooks import shown_already
from clinical_scd2.intake.approval import effects
from clinical_scd2.intake.approval.hold import submitted_workbook, weighed_workbooks
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.rates import revaluations
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.intake.workbooks.guards import Save, clashes, cut_save
from clinical_scd2.intake.workbooks.inbox import SentFile
from clinical_scd2.intake.workbooks.keys import StudyKeys
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import InputKind, Inputs, Submission, Workbook
from clinical_scd2.ledger.rows import EDIT_FIELDS
from clinical_scd2.readers.workbook.read import ParsedWorkbook, read_workbook
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.rules.numbers import EXACT
from clinical_scd2.wording.findings import RefusalError

log = logging.getLogger(__name__)
_FIELDS = {"kind": "string", "batch": "string", "bytes": "binary", **EDIT_FIELDS}


def take_workbooks(
    intake: Intake, files: Sequence[SentFile], replaces: Sequence[str]
) -> tuple[IntakeResult, dt.date | None]:
    """Return what is taken, and the earliest date of its additions."""
    schema = WorkbookSchema.of(intake.config, intake.index.columns)
    read: dict[SentFile, ParsedWorkbook] = {}
    faults: dict[SentFile, Sequence[Finding]] = {}
    for done, file in enumerate(files):
        if done % 50 == 0 or len(files) < 50:
            log.info("Reading %s ...", file.name)
        try:
            read[file] = read_workbook(file.name, file.data, schema, file.date)
        except RefusalError as error:
            faults[file] = error.findings

    saves: dict[SentFile, Save] = {}
    if read:
        keys = StudyKeys.in_ledger(
            intake, (key for each in read.values() for key in each.studies.values()), can_wait=True
        )
        keys.await_new(intake, {key for each in read.values() for key in each.new_studies})
    for file, parsed in read.items():
        found = [*refusals(parsed.findings), *keys.findings(parsed), *_dates(intake, file, parsed)]
        found = found or cut_save(intake, file.name, file.data) or shown_already(intake, file.name, keys.edits(parsed))
        if found := found or list(intake.objections.get(file.name, ())):
            faults[file] = in_sheet_order(found)
        else:
            saves[file] = _save(file, keys.edits(parsed), parsed.plain_amounts, schema.types, keys.new_studies(parsed))

    # What waits for approval changes what the others clash with, and what their sets come to.
    submissions: dict[SentFile, tuple[Save, Submission]] = {}
    while True:
        clashing = clashes(intake, list(saves.values()), replaces)
        faults |= {file: clashing[file.name] for file in saves if file.name in clashing}
        saves = {file: save for file, save in saves.items() if file not in faults}
        taken = IntakeResult(Inputs(workbooks=[save.record for save in saves.values()])) + _staged(intake, saves)
        if intake.config.approval and saves:  # the effects need the rates, and the commit need not search again
            taken += revaluations(intake.after(taken))
        small, large = weighed_workbooks(intake, taken)
        if not large or not intake.holds_back:
            break
        for file in [file for file in saves if file.name in large]:
            record, edits = save = saves.pop(file)
            requesters = (edit.requested_by for edit in edits)
            submissions[file] = save, submitted_workbook(intake, record, large[file.name], file.sent_by, requesters)
    if any(small.values()):
        taken += effects.remembered(intake, "workbook", effects.as_frame(intake, small.values()))
    waiting = {file: save for file, (save, _) in submissions.items()}
    taken += IntakeResult(Inputs(submissions=[each for _, each in submissions.values()])) + _staged(intake, waiting)

    remarks = [remark for file in saves | waiting for remark in about(file.name, read[file].findings)]
    edits = [edit for save in (saves | waiting).values() for edit in save.edits]
    first_addition = min(
        (edit.effective_date for edit in edits if edit.column_name in schema.additive_cols), default=None
    )
    taken += IntakeResult(findings=remarks, needs_approval=bool(large))
    return taken + refusing_files("workbook", faults), first_addition


def _staged(intake: Intake, saves: Mapping[SentFile, Save]) -> IntakeResult:
    return staged_files(intake, [(save.record.id, file.data, save.edits) for file, save in saves.items()])


def _dates(intake: Intake, file: SentFile, parsed: ParsedWorkbook) -> list[Finding]:
    return intake.date_findings(file.date) or [
        finding for edit in parsed.edits for finding in intake.date_findings(edit.effective_date, edit.cell)
    ]


def _save(
    file: SentFile, edits: list[Edit], plain_amounts: bool, types: Mapping[str, str], new_studies: list[Key]
) -> Save:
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
        new_studies=new_studies,
    )
    return Save(record, edits)


def staged_files(intake: Intake, files: Sequence[tuple[str, bytes, Sequence[Edit]]]) -> IntakeResult:
    """Stage each file's batch, bytes and edits, all in one part, so that many files cost no more than their rows."""

    def rows() -> Iterator[tuple[object, ...]]:
        for batch, data, edits in files:
            yield "file", batch, data, *[None] * len(EDIT_FIELDS)
            yield from (("edit", batch, None, *edit) for edit in edits)

    if not files:
        return IntakeResult()
    part = intake.workspace.write("files", _FIELDS, rows())
    return IntakeResult(staged=[StagedFile(batches=[batch for batch, _, _ in files], part=part)])


def refusing_files(kind: InputKind, faults: Mapping[SentFile, Sequence[Finding]]) -> IntakeResult:
    return sum((refusing(file.name, kind, file.sha256, why, file.date) for file, why in faults.items()), IntakeResult())
