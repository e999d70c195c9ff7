"""From ledger format 1: the answers that its rule implied, so that published figures stay."""

from clinical_scd2.core.findings import warned
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.upgrade import implied_answers


def upgrade(context: Context) -> Taken:
    """Without findings, both rules give the same, and the upgrade can wait for the next commit."""
    if context.base.format > 1:
        return Taken()
    answers, findings = [], []
    for cell in Replay(context.base, context.batches).cells():
        implied, corrected_from = implied_answers(cell, context.header.at)
        answers += implied
        if corrected_from:
            findings.append(warned("upgrade_corrects", column=cell.column, study=cell.keys, day=corrected_from))
    if answers:
        findings.insert(0, warned("upgrade_answers", count=len(answers)))
    return Taken(Inputs(answers=answers), findings=findings)
