"""Withdraws a file, a re-key, or the master's state of a date."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.states import check_states
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Input, Inputs, MasterState, Rekey, Retraction
from clinical_scd2.wording.findings import sentence


def retract(intake: Intake, target: str, reason: str) -> IntakeResult:
    base = intake.base
    if intake.is_repeat:  # it must not withdraw what has come in under the same name since
        return IntakeResult()
    found = _matching([*base.workbooks, *base.states, *base.rekeys], target)
    if not found:
        if waits := next(
            (each.submission for each in base.waiting if each.submission.name == PurePath(target).name), None
        ):
            finding = refused("retract_waiting", id=waits.id, name=waits.name)
            raise InputError(f"Nothing was retracted: {sentence(finding)}")
        _require_retracted(base, target)
        return IntakeResult(findings=[noted("already_retracted", target=target)])
    if len({each.date for each in found}) > 1:
        dates = ", ".join(str(each.date) for each in found[:10])
        raise InputError(f"Nothing was retracted: {target} was taken in for {dates}. Retract one by its date.")
    if len(found) > 1:
        names = ", ".join(each.name for each in found[:10])
        raise InputError(f"Nothing was retracted: {target} has several exports ({names}). Retract one by its name.")
    return withdraw(intake, Retraction(input=found[0].id, reason=reason))


def withdraw(intake: Intake, retraction: Retraction) -> IntakeResult:
    taken = IntakeResult(Inputs(retractions=[retraction]))
    intake = intake.after(taken)
    if not intake.index.states:
        raise InputError("Nothing was retracted: this is the master's only state. Load the right one first.")
    return taken + check_states(intake, [])[0]


def _matching(inputs: Iterable[Input], target: str) -> list[Input]:
    def is_meant(each: Input) -> bool:
        if isinstance(each, Rekey):
            return target.casefold() in (each.name.casefold(), each.title.casefold())
        if re.fullmatch(r"\d{4}-\d\d-\d\d", target):
            return isinstance(each, MasterState) and each.date.isoformat() == target
        return each.name == PurePath(target).name and getattr(each, "origin", "export") == "export"

    return list(filter(is_meant, inputs))


def _require_retracted(base: LedgerIndex, target: str) -> None:
    if not _matching(base.inputs.values(), target):
        if any(sheet.name == PurePath(target).name for sheet in base.answer_files.values()):
            raise InputError(f"Nothing was retracted: {target} holds answers. Replace them with `scd2 answer`.")
        names = [each.name for each in base.inputs.values()] + [str(state.date) for state in base.states]
        hint = did_you_mean(target, names) or " `scd2 inputs` lists what was."
        raise InputError(f'Nothing was retracted: no file or state of the master "{target}" was taken in.{hint}')
