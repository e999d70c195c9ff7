"""Records refusals. The ledger keeps that a file was refused and for what kinds of problem, but no content."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace

from clinical_scd2.core.findings import Finding, about
from clinical_scd2.core.text import encodable
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.request import RunCommand
from clinical_scd2.ledger.records import InputKind, Inputs, Refusal

_FINDINGS_RECORDED = 5


def refusing(
    name: str, kind: InputKind, content: str, findings: Sequence[Finding], date: dt.date | None = None
) -> IntakeResult:
    named = about(name, findings)
    kinds = [replace(each, facts={}, place=_address(each.place)) for each in named[:_FINDINGS_RECORDED]]
    record = Refusal(name=name, kind=kind, content=content, date=date, findings=kinds)
    return IntakeResult(Inputs(refusals=[record]), findings=named)


def with_changed_refusals(intake: Intake, run: RunCommand | None, *, has_news: bool) -> IntakeResult:
    """Return what was taken, with only the refusals that are new, and with those that have ended."""
    base, inputs = intake.base, intake.taken.inputs
    known = {(each.name, each.content) for each in base.refused_now.values()}
    known |= {(each.name, each.content) for commit in base.commits for each in commit.refusals if each.kind == "table"}
    named = {encodable(path.name) for path in run.workbooks} if run else set()
    now = {
        (record.name, record.content): record.model_copy(update={"in_folder": bool(run) and record.name not in named})
        for record in inputs.refusals
    }
    new = inputs.model_copy(update={"refusals": [each for identity, each in now.items() if identity not in known]})

    # Only a run that could read the folders knows what has left them.
    if run and all(each.code != "folder_cannot_open" for each in intake.taken.findings):
        still, run_date = {name for name, _ in now}, run.date or intake.today
        gone = [each for each in base.refused_now.values() if each.name not in still]
        gone = [each for each in gone if run_date == intake.today or (each.date or dt.date.max) <= run_date]
        if has_news or not new.is_empty:  # this alone is not worth a commit
            new.cleared = [each.name for each in gone]
    return replace(intake.taken, inputs=new)


def _address(place: str) -> str:
    """Return a cell's address without the sheet's or the column's name, which are content."""
    found = re.search(r"(?:^|!)([A-Z]{1,3}\d+)$", place)
    return found[1] if found else ""
