"""What only a trial replay can find against a new input. Intake then starts again, and refuses that input."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.rules.cell import Cell, Outcome, Sent
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.wording.findings import sentence

Objection = tuple[str, Finding]  # against a workbook's name, or a state's content


def objections_to(attempt: Attempt, cell: Cell, outcome: Outcome) -> Iterator[Objection]:
    if step := outcome.overflow:
        finding = refused("total-too-large", column=cell.column, study=cell.keys, day=step.day, type=cell.type)
        yield _blamed(attempt, finding, [*([step.sent] if step.sent else []), *cell.edits], step.day)


def _blamed(attempt: Attempt, finding: Finding, edits: list[Sent], day: dt.date) -> Objection:
    """The first of `edits` that is new, else the newest input that can have changed the cell by `day`."""
    commit = attempt.plan.commit
    if commit is None:
        raise Scd2Error(sentence(finding))
    new = {workbook.id for workbook in commit.workbooks}
    for sent in (sent for sent in edits if sent.batch in new):
        return sent.file, replace(finding, place=sent.edit.cell or "")
    states = [state for state in commit.states if attempt.manifest.day_of(state) <= day] or commit.states
    resaved = [each.name for each in commit.workbooks if len(attempt.manifest.saves[each.name]) > 1]
    for culprit in reversed([*resaved, *(state.content for state in states)]):
        return culprit, finding
    raise InputError(f"Nothing was retracted: {sentence(finding)}")
