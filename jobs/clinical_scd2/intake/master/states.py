"""Judges candidate states, and takes in the good ones."""

import datetime as dt
import logging
from collections.abc import Sequence

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted, refusals, warned
from clinical_scd2.frames.digests import REPEATED
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import Candidate, Offer, Rejected
from clinical_scd2.intake.master.checks.layouts import bad_layouts
from clinical_scd2.intake.master.checks.losses import MAY_BE_ALLOWED, great_losses, rewritten_keys
from clinical_scd2.intake.master.checks.lost_values import lost_values
from clinical_scd2.intake.master.checks.rows import bad_rows
from clinical_scd2.intake.master.checks.type_changes import type_findings
from clinical_scd2.intake.master.differences import Comparison
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.ledger.master_records import Content
from clinical_scd2.ledger.records import InputKind, Inputs
from clinical_scd2.wording.findings import sentence

log = logging.getLogger(__name__)


def take_offer(context: Context, offer: Offer) -> tuple[Taken, Rejected]:
    """The good states with all that came with them, and the bad ones."""
    candidates, found = offer
    context = context.after(found)
    good, rejected = judge(context, candidates)
    is_unused = all(finding.code != "removals_allowed" for finding in context.taken.findings)
    if context.request.allow_removals and is_unused and (allowed := _to_allow(context.after(good), rejected)):
        good, rejected = judge(context, candidates, allowed)
        if allowed not in rejected:
            good += Taken(findings=[warned("removals_allowed", title=allowed.title)])
    return found + good, rejected


def refused_or_skipped(context: Context, rejected: Rejected) -> Taken:
    """A bad export is refused. So is a bad state of the table, until a good state follows it."""
    taken, newest = Taken(), _newest_good(context, rejected)
    for candidate, findings in rejected.items():
        state = candidate.state
        if state.origin == "table" and newest > state.date:
            note = noted("state_skipped", title=candidate.title, why=sentence(findings[0]))
            taken += Taken(Inputs(skipped=[state.content]), findings=[note])
        else:
            kind: InputKind = "table" if state.origin == "table" else "export"
            taken += refusing(candidate.title, kind, state.sha256 or state.content, findings, state.date)
    return taken


def judge(
    context: Context, candidates: Sequence[Candidate], allowed: Candidate | None = None
) -> tuple[Taken, Rejected]:
    """The states are judged together, since each is measured against its neighbour. A bad one starts a new round."""
    rejected: Rejected = {}
    if candidates:
        log.info("Comparing the master with the ledger ...")
    left = sorted(candidates, key=lambda candidate: candidate.state.date)
    while left or context.taken.inputs.retractions:  # a retraction gives two states a new neighbour
        taken, bad = _all_or_none(context, left, allowed)
        if not bad:
            return taken, rejected
        rejected |= bad
        left = [candidate for candidate in left if candidate not in bad]
    return Taken(), rejected


def _newest_good(context: Context, rejected: Rejected) -> dt.date:
    """A state does not count if what should replace it is bad."""
    outdated = {each.state.date for each in rejected}
    return max({state.date for state in context.manifest.states} - outdated, default=dt.date.min)


def _to_allow(context: Context, rejected: Rejected) -> Candidate | None:
    """The oldest loss that no good state follows. Failing that, the oldest export with one."""
    newest = _newest_good(context, rejected)
    losses = [each for each, why in rejected.items() if why[0].code in MAY_BE_ALLOWED]
    refused = [each for each in losses if each.state.origin == "export" or each.state.date >= newest]
    return min(refused, key=lambda each: (each.state.date < newest, each.state.date), default=None)


def _all_or_none(context: Context, candidates: list[Candidate], allowed: Candidate | None) -> tuple[Taken, Rejected]:
    known = context.manifest.contents
    layouts = {each.state.content: each.columns for each in candidates if each.state.content not in known}
    contents = [Content(id=content, columns=columns, studies=0) for content, columns in layouts.items()]
    trial = context.after(Taken(Inputs(contents=contents, states=[each.state for each in candidates])))
    if bad := bad_layouts(trial, candidates):
        return Taken(), bad
    comparison = Comparison(trial, candidates)
    guarded = [each for each in candidates if each is not allowed]
    for check, checked in ((bad_rows, candidates), (rewritten_keys, guarded), (great_losses, guarded)):
        if bad := check(trial, comparison, checked):
            return Taken(), bad

    bases = {state.id: base for state, base in trial.manifest.links}
    repeating = {link.state.content for link in comparison.links.values() if link.counts[REPEATED]}
    inputs = Inputs(
        contents=[
            each.model_copy(update={"studies": comparison.studies[each.id], "has_repeats": each.id in repeating})
            for each in contents
        ],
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
    if bad := lost_values(context.after(taken), guarded):
        return Taken(), bad
    return taken + Taken(findings=[each for each in findings if each not in context.taken.findings]), {}


def _retyping(context: Context, having: list[Candidate], column: str) -> Candidate:
    """The state to blame for a type that loses values. In a first load, the newest state sets the type."""
    held = context.manifest.columns.get(column)
    unlike = [candidate for candidate in having if held and candidate.columns[column] != held]
    return (unlike or having)[-1]
