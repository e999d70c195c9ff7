"""Decides which new inputs wait for approval, and turns those into submissions.

A run's first trial lets them count, so that what the checks would refuse is refused, and does not wait in vain.
"""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pyspark.sql import functions as F

from clinical_scd2.core.findings import noted
from clinical_scd2.core.text import counted, key_text
from clinical_scd2.frames.building import among
from clinical_scd2.intake.approval import effects
from clinical_scd2.intake.approval.effects import MoneyMoved
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.rates import revaluations
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Inputs, PeoplesInputs, Submission, Workbook


def weighed_workbooks(intake: Intake, new: IntakeResult) -> tuple[dict[str, MoneyMoved], dict[str, MoneyMoved]]:
    """Split new saves into those that count and those that wait, each by name with its effects."""
    if not (settings := intake.config.approval) or not new.inputs.workbooks:
        return {}, {}
    found, so_far = effects.of_workbooks(intake, new), effects.recent_of_workbooks(intake)
    small, large = {}, {}
    for name in (save.name for save in new.inputs.workbooks):
        if any(so_far[study] + amount > settings.above for study, amount in found[name].items()):
            large[name] = found[name]
        else:
            small[name] = found[name]
            so_far |= {study: so_far[study] + amount for study, amount in found[name].items()}
    return small, large


def submitted_workbook(
    intake: Intake, save: Workbook, own: MoneyMoved, sent_by: str | None, requesters: Iterable[str | None]
) -> Submission:
    earlier = [each.first_day for each in intake.index.workbooks if each.name == save.name]
    return Submission(
        kind="workbook",
        name=save.name,
        date=min([save.first_day, *earlier]),
        sent_by=sent_by,
        requesters=sorted(set(filter(None, requesters))),
        effect=sum(own.values(), Decimal(0)),
        studies=len(own),
        inputs=PeoplesInputs(workbooks=[save]),
    )


def held_if_large(
    intake: Intake, new: IntakeResult, sent_by: str | None, requesters: Sequence[str] = ()
) -> IntakeResult:
    """Return answers, a retraction, a re-key or a reopening as they are, or else as a submission."""
    inputs, settings = new.inputs, intake.config.approval
    if not settings or not (
        inputs.closes or (intake.index.additive and (inputs.answers or inputs.retractions or inputs.rekeys))
    ):
        return new
    total, studies = Decimal(0), 0
    if not inputs.closes:
        new += revaluations(intake.after(new))  # the effect needs them, and the commit need not search again
        own = effects.of_decision(intake, new)
        # An answer that is given bit by bit adds up, as a sum that is sent in several workbooks does.
        together = own.union(among(effects.recent(intake, "decision"), own, ["keys"]))
        largest = together.groupBy("keys").agg(F.sum("amount").alias("amount")).agg(F.max("amount"))
        ((total, studies, most),) = own.agg(F.sum("amount"), F.count("*")).crossJoin(largest).collect()
        if not studies:
            return new
        if max(total, most) <= settings.above:
            return new + effects.remembered(intake, "decision", own)
    if not intake.holds_back:
        return replace(new, needs_approval=True)
    held = PeoplesInputs(**{name: getattr(inputs, name) for name in PeoplesInputs.model_fields})
    if same := next((each for each in intake.base.waiting if _said(each.submission.inputs) == _said(held)), None):
        return IntakeResult(findings=[noted("already_waits", id=same.submission.id, name=same.submission.name)])
    about = _described(intake.index, held)
    submission = Submission(
        **about,
        sent_by=sent_by,
        requesters=sorted(set(filter(None, requesters))),
        effect=total,
        studies=studies,
        inputs=held,
    )
    return IntakeResult(Inputs(submissions=[submission]), new.staged if inputs.answer_files else (), new.findings)


def _said(inputs: PeoplesInputs) -> list[object]:
    """Return what a decision says, whoever made it and why."""
    return [
        sorted((each.id, each.verdict, each.covers) for each in inputs.answers),
        [each.id for each in inputs.files],
        [each.input for each in inputs.retractions],
        [(each.old, each.new, each.date) for each in inputs.rekeys],
        [each.day for each in inputs.closes],
    ]


def _described(index: LedgerIndex, inputs: PeoplesInputs) -> dict[str, Any]:
    for close in inputs.closes:
        return {"kind": "reopening", "name": f"reopen {close.day}", "date": close.day}
    for rekey in inputs.rekeys:
        return {"kind": "rekey", "name": rekey.title, "date": rekey.date}
    for target in (index.inputs[each.input] for each in inputs.retractions):
        return {
            "kind": "retraction",
            "name": f"retract {target.title}",
            "date": getattr(target, "first_day", target.date),
        }
    given = [each for each in inputs.answers if each.origin == "person"]
    name = (
        f"answer {given[0].verdict} for {key_text(given[0].keys)}" if len(given) == 1 else counted(len(given), "answer")
    )
    first = min(dt.date.fromisoformat(each.date) for each in inputs.answers)
    return {"kind": "answers", "name": inputs.answer_files[0].name if inputs.answer_files else name, "date": first}
