"""Judges candidate states, and takes in the good ones."""

import datetime as dt
import logging
from collections.abc import Sequence

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import noted, refusals, warned
from clinical_scd2.frames.row_hashes import REPEATED
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.form import bad_layouts, bad_rows, type_findings
from clinical_scd2.intake.master.checks.losses import MAY_BE_ALLOWED, great_losses, lost_values, rewritten_keys
from clinical_scd2.intake.master.differences import Comparison
from clinical_scd2.intake.master.new_state import NewState, Offer, Rejected
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.ledger.records import InputKind, Inputs, RowSet
from clinical_scd2.wording.findings import sentence

log = logging.getLogger(__name__)


def take_offer(intake: Intake, offer: Offer) -> tuple[IntakeResult, Rejected]:
    """The good states with all that came with them, and the bad ones."""
    new_states, found = offer
    intake = intake.after(found)
    good, rejected = judge(intake, new_states)
    is_unused = all(finding.code != "removals_allowed" for finding in intake.taken.findings)
    if intake.allow_removals and is_unused and (allowed := _to_allow(intake.after(good), rejected)):
        good, rejected = judge(intake, new_states, allowed)
        if allowed not in rejected:
            good += IntakeResult(findings=[warned("removals_allowed", title=allowed.title)])
    return found + good, rejected


def refused_or_skipped(intake: Intake, rejected: Rejected) -> IntakeResult:
    """A bad export is refused. So is a bad state of the table, until a good state follows it."""
    taken, newest = IntakeResult(), _newest_good(intake, rejected)
    for new_state, findings in rejected.items():
        state = new_state.state
        if state.origin == "table" and newest > state.date:
            note = noted("state_skipped", title=new_state.title, why=sentence(findings[0]))
            taken += IntakeResult(Inputs(skipped=[state.content]), findings=[note])
        else:
            kind: InputKind = "table" if state.origin == "table" else "export"
            taken += refusing(new_state.title, kind, state.sha256 or state.content, findings, state.date)
    return taken


def judge(
    intake: Intake, new_states: Sequence[NewState], allowed: NewState | None = None
) -> tuple[IntakeResult, Rejected]:
    """The states are judged together, since each is measured against its neighbour. A bad one starts a new round."""
    rejected: Rejected = {}
    if new_states:
        log.info("Comparing the master with the ledger ...")
    left = sorted(new_states, key=lambda new_state: new_state.state.date)
    while left or intake.taken.inputs.retractions:  # a retraction gives two states a new neighbour
        taken, bad = _all_or_none(intake, left, allowed)
        if not bad:
            return taken, rejected
        rejected |= bad
        left = [new_state for new_state in left if new_state not in bad]
    return IntakeResult(), rejected


def _newest_good(intake: Intake, rejected: Rejected) -> dt.date:
    """A state does not count if what should replace it is bad."""
    outdated = {each.state.date for each in rejected}
    return max({state.date for state in intake.index.states} - outdated, default=dt.date.min)


def _to_allow(intake: Intake, rejected: Rejected) -> NewState | None:
    """The oldest loss that no good state follows. Failing that, the oldest export with one."""
    newest = _newest_good(intake, rejected)
    losses = [each for each, why in rejected.items() if why[0].code in MAY_BE_ALLOWED]
    refused = [each for each in losses if each.state.origin == "export" or each.state.date >= newest]
    return min(refused, key=lambda each: (each.state.date < newest, each.state.date), default=None)


def _all_or_none(intake: Intake, new_states: list[NewState], allowed: NewState | None) -> tuple[IntakeResult, Rejected]:
    known = intake.index.contents
    layouts = {each.state.content: each.columns for each in new_states if each.state.content not in known}
    contents = [RowSet(id=content, columns=columns, studies=0) for content, columns in layouts.items()]
    trial = intake.after(IntakeResult(Inputs(contents=contents, states=[each.state for each in new_states])))
    if bad := bad_layouts(trial, new_states):
        return IntakeResult(), bad
    comparison = Comparison(trial, new_states)
    guarded = [each for each in new_states if each is not allowed]
    for check, checked in ((bad_rows, new_states), (rewritten_keys, guarded), (great_losses, guarded)):
        if bad := check(trial, comparison, checked):
            return IntakeResult(), bad

    bases = {state.id: base for state, base in trial.index.links}
    repeating = {link.state.content for link in comparison.links.values() if link.counts[REPEATED]}
    inputs = Inputs(
        contents=[
            each.model_copy(update={"studies": comparison.studies[each.id], "has_repeats": each.id in repeating})
            for each in contents
        ],
        differences=[link.difference for link in comparison.links.values()],
        states=[each.state.model_copy(update={"base": bases.get(each.state.id)}) for each in new_states],
    )
    taken = IntakeResult(inputs, comparison.staged())
    findings = type_findings(intake.after(taken))
    for lossy in refusals(findings):
        having = [new_state for new_state in new_states if lossy.facts["column"] in new_state.columns]
        if not having:
            raise InputError(f"Nothing was retracted: {sentence(lossy)}")
        return IntakeResult(), {_retyping(intake, having, lossy.facts["column"]): [lossy]}
    if bad := lost_values(intake.after(taken), guarded):
        return IntakeResult(), bad
    return taken + IntakeResult(findings=[each for each in findings if each not in intake.taken.findings]), {}


def _retyping(intake: Intake, having: list[NewState], column: str) -> NewState:
    """The state to blame for a type that loses values. In a first load, the newest state sets the type."""
    held = intake.index.columns.get(column)
    unlike = [new_state for new_state in having if held and new_state.columns[column] != held]
    return (unlike or having)[-1]
