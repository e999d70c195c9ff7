"""Judges candidate states of the master, and stages the good ones."""

import logging
from collections.abc import Sequence

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refusals
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import Candidate, Rejected
from clinical_scd2.intake.master.checks import bad_layouts, bad_rows, great_losses
from clinical_scd2.intake.master.differences import Comparison
from clinical_scd2.intake.master.type_changes import type_findings
from clinical_scd2.ledger.master_records import Content
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.wording.findings import sentence

log = logging.getLogger(__name__)


def judge(context: Context, candidates: Sequence[Candidate]) -> tuple[Taken, Rejected]:
    """The states are judged together, since each is measured against its neighbour. A bad one starts a new round."""
    rejected: Rejected = {}
    if candidates:
        log.info("Comparing the master with the ledger ...")
    left = sorted(candidates, key=lambda candidate: candidate.state.date)
    while left or context.taken.inputs.retractions:  # a retraction gives two states a new neighbour
        taken, bad = _all_or_none(context, left)
        if not bad:
            return taken, rejected
        rejected |= bad
        left = [candidate for candidate in left if candidate not in bad]
    return Taken(), rejected


def _all_or_none(context: Context, candidates: list[Candidate]) -> tuple[Taken, Rejected]:
    layouts = {
        each.state.content: each.columns for each in candidates if each.state.content not in context.base.contents
    }
    contents = [Content(id=content, columns=columns, studies=0) for content, columns in layouts.items()]
    trial = context.after(Taken(Inputs(contents=contents, states=[each.state for each in candidates])))
    if bad := bad_layouts(trial, candidates):
        return Taken(), bad
    comparison = Comparison(trial, candidates)
    if bad := bad_rows(trial, comparison, candidates) or great_losses(trial, comparison, candidates):
        return Taken(), bad

    bases = {state.id: base for state, base in trial.manifest.links}
    inputs = Inputs(
        contents=[each.model_copy(update={"studies": comparison.studies[each.id]}) for each in contents],
        differences=[link.difference for link in comparison.links.values()],
        states=[each.state.model_copy(update={"base": bases.get(each.state.id)}) for each in candidates],
    )
    taken = Taken(inputs, comparison.staged())
    findings = type_findings(context.after(taken))
    for lossy in refusals(findings):
        having = [candidate for candidate in candidates if lossy.facts["column"] in candidate.columns]
        if not having:
            raise InputError(f"Nothing was retracted: {sentence(lossy)}")
        return Taken(), {_retyping(context, having, lossy.facts["column"]): [lossy]}
    return taken + Taken(findings=findings), {}


def _retyping(context: Context, having: list[Candidate], column: str) -> Candidate:
    """The state to blame for a type that loses values. In a first load, the newest state sets the type."""
    held = context.base.columns.get(column)
    unlike = [candidate for candidate in having if held and candidate.columns[column] != held]
    return (unlike or having)[-1]
