"""Withdraws a file, a re-key, or the master's state of a date or a moment."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.text import nearest
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.states import check_states
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Input, Inputs, MasterState, Rekey, Retraction
from clinical_scd2.wording.findings import DeclinedError

_WORKBOOKS_NAMED = 10
_TIMES_NAMED = 24


def retract(intake: Intake, target: str, reason: str) -> IntakeResult:
    base = intake.base
    if intake.is_repeat:  # it must not withdraw what has come in under the same name since
        return IntakeResult()
    found = _matching([*base.workbooks, *base.states, *base.rekeys], target, base.grain)
    if not found:
        _require_retracted(base, target)
        return IntakeResult(findings=[noted("already_retracted", target=target)])
    if len({each.date for each in found}) > 1:
        raise _declined(refused("retract_several_dates", target=target, dates=[each.date for each in found[:10]]))
    if len(points := sorted({base.point(each) for each in found if isinstance(each, MasterState)})) > 1:
        times = list(map(base.grain.text, points[:_TIMES_NAMED]))
        raise _declined(refused("retract_several_states", target=target, times=times))
    if len(found) > 1:
        raise _declined(refused("retract_several_exports", target=target, names=[each.name for each in found[:10]]))
    return withdraw(intake, Retraction(input=found[0].id, reason=reason))


def withdraw(intake: Intake, retraction: Retraction) -> IntakeResult:
    taken = IntakeResult(Inputs(retractions=[retraction]))
    intake = intake.after(taken)
    if not intake.index.states:
        raise _declined(refused("retract_only_state"))
    return taken + check_states(intake, [])[0]


def _matching(inputs: Iterable[Input], target: str, grain: Grain) -> list[Input]:
    def is_meant(each: Input) -> bool:
        if isinstance(each, Rekey):
            return target.casefold() in (each.name.casefold(), each.title.casefold())
        if re.fullmatch(r"\d{4}-\d\d-\d\d", target):
            return isinstance(each, MasterState) and each.date.isoformat() == target
        if grain.has_times and re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:[-+:.\dZ]+", target):
            return isinstance(each, MasterState) and grain.point(each.date, each.at) == grain.read(target)
        return each.name == PurePath(target).name and getattr(each, "origin", "export") == "export"

    return list(filter(is_meant, inputs))


def _require_retracted(base: LedgerIndex, target: str) -> None:
    """Say why there is nothing to withdraw, unless the target was retracted before."""
    name = PurePath(target).name
    if waits := next((each.submission for each in base.waiting if each.submission.name == name), None):
        raise _declined(refused("retract_waiting", id=waits.id, name=name))
    if _matching(base.inputs.values(), target, base.grain):
        return
    if any(sheet.name == name for sheet in base.answer_files.values()):
        raise _declined(refused("retract_answers", target=target))
    was_refused = any(each.name == name for commit in base.commits for each in commit.refusals)
    if was_refused or any(each.submission.name == name for each in base.submissions.values()):
        raise _declined(refused("retract_never_counted", name=name))
    counting: list[Input] = [*base.workbooks, *base.states, *base.rekeys]
    near = nearest(target, [*(each.name for each in counting), *(str(state.date) for state in base.states)])
    latest = [each.name for each in reversed(base.workbooks)][:_WORKBOOKS_NAMED]
    raise _declined(refused("retract_unknown", target=target, nearest=near, latest=latest or ["none"]))


def _declined(finding: Finding) -> DeclinedError:
    return DeclinedError("retracted", finding)
