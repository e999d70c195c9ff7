"""Withdraws a file, or the master's state of a date."""

import datetime as dt
import re
from pathlib import PurePath

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master.candidates import Offer
from clinical_scd2.intake.master.states import take_in_states
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import Retraction, State, Workbook


def retract(draft: Draft) -> None:
    request, base = draft.request, draft.base
    if not request.reason.strip():
        raise InputError("Nothing was retracted: the log needs a reason. Give one.")
    # A cleared Airflow task must not withdraw what has come in under the same name since.
    if any(commit.run_id == request.run_id for commit in base.commits):
        return
    found = _matching([*base.workbooks, *base.states], request.target)
    if not found:
        _require_retracted(base, request.target)
        draft.notes.append(f"{request.target} is already retracted.")
        return
    if len(found) > 1:
        dates = ", ".join(str(each.date) for each in found[:10])
        raise InputError(f"Nothing was retracted: {request.target} was taken in for {dates}. Retract one by its date.")
    draft.commit.retractions.append(Retraction(input=found[0].id, reason=request.reason))
    if not draft.manifest.states:
        raise InputError("Nothing was retracted: this is the master's only state. Load the right one first.")
    if problem := next(iter(draft.barred.values()), None):
        raise InputError(f"Nothing was retracted: {problem.message}")
    take_in_states(draft, Offer())


def _matching(inputs: list[Workbook | State], target: str) -> list[Workbook | State]:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", target):
        return [each for each in inputs if isinstance(each, State) and dt.date.isoformat(each.date) == target]
    files = [each for each in inputs if isinstance(each, Workbook) or each.origin == "export"]
    return [each for each in files if each.name == PurePath(target).name]


def _require_retracted(base: Manifest, target: str) -> None:
    newest: list[Workbook | State] = [
        *(versions[-1] for versions in base.versions.values()),
        *base.latest_states.values(),
    ]
    if not _matching(newest, target):
        names = [each.name for each in newest] + [str(state.date) for state in base.states]
        hint = did_you_mean(target, names) or " `scd2 log` lists what was."
        raise InputError(f'Nothing was retracted: no file or state of the master "{target}" was taken in.{hint}')
