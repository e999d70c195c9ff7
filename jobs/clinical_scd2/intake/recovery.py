"""Brings a ledger forward: from older rules, from a backup that lacks commits, or from a clock that was ahead."""

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, warned
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.ledger.records import Close, Input, Inputs, Retraction
from clinical_scd2.ledger.store import PublishedFrom
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.cell import RULES
from clinical_scd2.rules.upgrade import upgraded
from clinical_scd2.wording.findings import sentence

_CLOCK_WAS_AHEAD = "the clock was ahead"


def upgrade(intake: Intake) -> IntakeResult:
    """Name what today's rules correct. Without findings both give the same, and the next commit will do."""
    if intake.base.rules == RULES:
        return IntakeResult()
    answers, findings = [], []
    for cell in Replay(intake.base, intake.batches).cells():
        implied, corrected_from = upgraded(
            cell, intake.header.at, intake.base.closed_under, intake.index.rates.get(cell.column)
        )
        answers += implied
        if corrected_from:
            findings.append(warned("upgrade_corrects", column=cell.column, study=cell.keys, day=corrected_from))
    if answers:
        findings.insert(0, warned("upgrade_answers", count=len(answers)))
    return IntakeResult(Inputs(answers=answers), findings=findings)


def accept_older_ledger(intake: Intake, lost: PublishedFrom) -> IntakeResult:
    """Record that the history was published from commits that the ledger no longer has."""
    at = f"{intake.base.commits[-1].at:%Y-%m-%d %H:%M}"
    return _recorded(warned("older_ledger_accepted", sequence=lost.sequence, at=at))


def accept_clock(intake: Intake) -> IntakeResult:
    """Take back what only a clock that was ahead could let in: inputs and closes of days that have not come."""
    base, today = intake.base, intake.today
    ahead = [commit for commit in base.commits if commit.at > intake.header.at]
    if not ahead or base.commits[-1] is not ahead[-1]:
        return IntakeResult()
    states = [state for state in base.latest_states.values() if not base.is_retracted(state.id)]
    early: list[Input] = [state for state in states if state.date > today]
    if len(early) == len(states):
        raise InputError("Nothing was rebuilt: the master is known only after today. Set `history` to a new name.")
    early += [each for each in base.workbooks if each.date > today]
    early += [each for each in base.rekeys if each.date > today]
    inputs = Inputs(retractions=[Retraction(input=each.id, reason=_CLOCK_WAS_AHEAD, came_early=True) for each in early])
    if base.closed_through and base.closed_through >= today:
        inputs.closes = [Close(day=today, reason=_CLOCK_WAS_AHEAD, reopens=True)]
    return IntakeResult(inputs) + _recorded(warned("clock_accepted", sequence=ahead[0].sequence))


def _recorded(finding: Finding) -> IntakeResult:
    return IntakeResult(Inputs(repairs=[sentence(finding)]), findings=[finding])
