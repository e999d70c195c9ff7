"""Files as they were sent, and their edits, as rows for the ledger."""

from collections.abc import Iterator, Mapping, Sequence

from clinical_scd2.core.edit import Edit
from clinical_scd2.core.findings import Finding
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.intake.workbooks.inbox import SentFile
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import InputKind
from clinical_scd2.ledger.rows import EDIT_FIELDS

_FIELDS = {"kind": "string", "batch": "string", "bytes": "binary", **EDIT_FIELDS}


def staged_files(intake: Intake, files: Sequence[tuple[str, bytes, Sequence[Edit]]]) -> IntakeResult:
    """Each file's batch, bytes and edits. They go into one part, so that many files cost no more than their rows."""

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
