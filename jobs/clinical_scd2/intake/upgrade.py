"""Moves a ledger from older rules to today's. Closed days keep the rules that they were closed under."""

from clinical_scd2.core.findings import warned
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.cell import RULES
from clinical_scd2.rules.upgrade import upgraded


def upgrade(intake: Intake) -> IntakeResult:
    """Name what today's rules correct. Without findings both give the same, and the next commit will do."""
    if intake.base.rules == RULES:
        return IntakeResult()
    answers, findings = [], []
    for cell in Replay(intake.base, intake.batches).cells():
        implied, corrected_from = upgraded(cell, intake.header.at, intake.base.closed_under)
        answers += implied
        if corrected_from:
            findings.append(warned("upgrade_corrects", column=cell.column, study=cell.keys, day=corrected_from))
    if answers:
        findings.insert(0, warned("upgrade_answers", count=len(answers)))
    return IntakeResult(Inputs(answers=answers), findings=findings)
