"""Withdraws a file, or the master's state of a date."""

import datetime as dt
import re
from pathlib import PurePath

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.states import judge
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.master_records import State
from clinical_scd2.ledger.records import Inputs, Retraction, Workbook


def retract(context: Context) -> Taken:
    request, base = context.request, context.base
    context.require_reason("retracted")
    if context.is_repeat:  # it must not withdraw what has come in under the same name since
        return Taken()
    found = _matching([*base.workbooks, *base.states], request.target)
    if not found:
        _require_retracted(base, request.target)
        return Taken(findings=[noted("already_retracted", target=request.target)])
    if len(found) > 1:
        dates = ", ".join(str(each.date) for each in found[:10])
        raise InputError(f"Nothing was retracted: {request.target} was taken in for {dates}. Retract one by its date.")
    taken = Taken(Inputs(retractions=[Retraction(input=found[0].id, reason=request.reason)]))
    context = context.after(taken)
    if not context.manifest.states:
        raise InputError("Nothing was retracted: this is the master's only state. Load the right one first.")
    return taken + judge(context, [])[0]


def _matching(inputs: list[Workbook | State], target: str) -> list[Workbook | State]:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", target):
        return [each for each in inputs if isinstance(each, State) and dt.date.isoformat(each.date) == target]
    files = [each for each in inputs if isinstance(each, Workbook) or each.origin == "export"]
    return [each for each in files if each.name == PurePath(target).name]


def _require_retracted(base: Manifest, target: str) -> None:
    newest: list[Workbook | State] = [
        *(saves[-1] for saves in base.saves.values()),
        *base.latest_states.values(),
    ]
    if not _matching(newest, target):
        if any(sheet.name == PurePath(target).name for sheet in base.answer_files.values()):
            raise InputError(f"Nothing was retracted: {target} holds answers. Replace them with `scd2 answer`.")
        names = [each.name for each in newest] + [str(state.date) for state in base.states]
        hint = did_you_mean(target, names) or " `scd2 inputs` lists what was."
        raise InputError(f'Nothing was retracted: no file or state of the master "{target}" was taken in.{hint}')
