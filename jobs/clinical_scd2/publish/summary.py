"""What a run tells its user."""

from decimal import Decimal

from pydantic import BaseModel

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import counted, printable
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.stages.plan import Plan

_INPUTS_LISTED = 15


class Summary(BaseModel):
    """The result of a run, real or dry. `str()` gives what the command prints."""

    dry_run: bool = False
    published: bool = False  # the history got a commit
    counts: dict[str, int] = {}
    net_change: dict[str, Decimal] = {}  # of each additive column, over the active versions
    inputs: list[str] = []
    changes: list[str] = []
    versions: list[str] = []  # a table of the changed studies
    notes: list[str] = []
    refusals: list[str] = []

    def __str__(self) -> str:
        ending = ["Dry run: nothing was committed."] if self.dry_run else []
        blocks = [self.inputs or ["Nothing new was taken in."], self.changes, self.versions, self.notes + ending]
        return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)

    __repr__ = __str__


class RefusedError(InputError):
    """Some inputs were refused. `summary` tells what became of the others."""

    def __init__(self, summary: Summary) -> None:
        super().__init__("\n".join(summary.refusals))
        self.summary = summary


def plan_summary(plan: Plan, *, dry_run: bool) -> Summary:
    """All that can be said before any stage has run."""
    manifest = Manifest(plan.commits).plus(plan.commit)
    notes = list(plan.notes)
    if plan.scope is None and plan.receipt:
        notes += plan.receipt.waiting
    if manifest.states:
        first = manifest.states[0]
        assumed = "" if first.origin == "adopted" else f"; its values then are assumed from {manifest.baseline}"
        notes.append(f"The master was first seen on {first.date}{assumed}.")
    return Summary(dry_run=dry_run, inputs=_input_lines(plan, manifest), notes=notes, refusals=plan.refusals)


def _input_lines(plan: Plan, manifest: Manifest) -> list[str]:
    commit = plan.commit
    if commit is None:
        return []
    lines = []
    for state in commit.states:
        version = "" if state.version is None else f" version {state.version}"
        studies = counted(manifest.contents[state.content].studies, "study", "studies")
        lines.append(f"Master of {state.date}: {state.name}{version}, {studies}")
    for workbook in commit.workbooks:
        replaces = ", replacing its earlier content" if len(manifest.versions[workbook.name]) > 1 else ""
        lines.append(f"Workbook of {workbook.date}: {workbook.name}, {counted(workbook.edits, 'change')}{replaces}")
    retracted = [manifest.inputs[retraction.input] for retraction in commit.retractions]
    lines += [f"Retracted {each.name} of {each.date}" for each in retracted]
    if len(lines) > _INPUTS_LISTED:
        lines[3:-10] = [f"... {len(lines) - 13:,} more ..."]
    return lines
