"""Retracts a file, or the master's state of a date."""

import datetime as dt
import re
from pathlib import PurePath

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.states import check_states
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Inputs, MasterState, Retraction, Workbook


def retract(intake: Intake, target: str, reason: str) -> IntakeResult:
    base = intake.base
    if intake.is_repeat:  # it must not withdraw what has come in under the same name since
        return IntakeResult()
    found = _matching([*base.workbooks, *base.states], target)
    if not found:
        _require_retracted(base, target)
        return IntakeResult(findings=[noted("already_retracted", target=target)])
    if len(found) > 1:
        dates = ", ".join(str(each.date) for each in found[:10])
        raise InputError(f"Nothing was retracted: {target} was taken in for {dates}. Retract one by its date.")
    taken = IntakeResult(Inputs(retractions=[Retraction(input=found[0].id, reason=reason)]))
    intake = intake.after(taken)
    if not intake.index.states:
        raise InputError("Nothing was retracted: this is the master's only state. Load the right one first.")
    return taken + check_states(intake, [])[0]


def _matching(inputs: list[Workbook | MasterState], target: str) -> list[Workbook | MasterState]:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", target):
        return [each for each in inputs if isinstance(each, MasterState) and dt.date.isoformat(each.date) == target]
    files = [each for each in inputs if isinstance(each, Workbook) or each.origin == "export"]
    return [each for each in files if each.name == PurePath(target).name]


def _require_retracted(base: LedgerIndex, target: str) -> None:
    newest: list[Workbook | MasterState] = [
        *(saves[-1] for saves in base.saves.values()),
        *base.latest_states.values(),
    ]
    if not _matching(newest, target):
        if any(sheet.name == PurePath(target).name for sheet in base.answer_files.values()):
            raise InputError(f"Nothing was retracted: {target} holds answers. Replace them with `scd2 answer`.")
        names = [each.name for each in newest] + [str(state.date) for state in base.states]
        hint = did_you_mean(target, names) or " `scd2 inputs` lists what was."
        raise InputError(f'Nothing was retracted: no file or state of the master "{target}" was taken in.{hint}')
