"""Takes candidate states of the master into the draft, and drops the bad ones."""

import logging

from clinical_scd2.core.errors import InputError, Problem
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master import checks
from clinical_scd2.intake.master.candidates import Candidate, Offer
from clinical_scd2.intake.master.differences import Encoder
from clinical_scd2.ledger.records import Content

log = logging.getLogger(__name__)
Rejected = list[tuple[Candidate, list[Problem]]]


def take_in_states(draft: Draft, offer: Offer) -> Rejected:
    """Judges the states together, since each is measured against its neighbour. A bad one starts a new round."""
    rejected: Rejected = []
    candidates = sorted(offer.candidates, key=lambda candidate: candidate.state.date)
    if candidates:
        log.info("Comparing the master with the ledger ...")
    before = draft.commit.model_copy(deep=True), draft.pending.model_copy(deep=True), list(draft.notes)
    while (candidates or draft.commit.retractions) and (faults := _try(draft, Offer(candidates, offer.frames))):
        rejected += [
            (candidate, faults[candidate.state.id]) for candidate in candidates if candidate.state.id in faults
        ]
        candidates = [candidate for candidate in candidates if candidate.state.id not in faults]
        draft.commit, draft.pending = before[0].model_copy(deep=True), before[1].model_copy(deep=True)
        draft.notes = list(before[2])
    return rejected


def settle(draft: Draft, rejected: Rejected) -> None:
    """A bad export is refused. So is a bad state of the table, until a good state follows it."""
    newest = max((state.date for state in draft.manifest.states), default=None)
    for candidate, problems in rejected:
        if candidate.state.origin == "table" and newest and newest > candidate.state.date:
            draft.commit.skipped.append(candidate.state.content)
            draft.notes.append(f"Skipped {candidate.title}, since a good state follows: {problems[0].message}")
        else:
            draft.refuse(candidate.title, problems)


def _try(draft: Draft, offer: Offer) -> checks.Faults:
    """Stages all the candidates, or names bad ones."""
    commit = draft.commit
    columns = {candidate.state.content: candidate.columns for candidate in offer.candidates}
    commit.states += [candidate.state for candidate in offer.candidates]
    commit.contents += [
        Content(id=content, columns=layout, studies=0)
        for content, layout in columns.items()
        if content not in draft.base.contents
    ]
    trial = draft.manifest
    if faults := checks.layout_faults(draft, trial, offer.candidates):
        return faults
    encoder = Encoder(draft, trial, offer)
    checks.count_studies(trial, encoder)
    faults = checks.row_faults(draft, trial, encoder, offer) or checks.loss_faults(
        draft, trial, encoder, offer.candidates
    )
    if faults:
        return faults

    encoder.stage()
    commit.encodings += [link.encoding for link in encoder.links.values()]
    new = {state.id for state in commit.states}
    for state, base in trial.links:
        if state.id in new:
            state.base = base
    return _type_faults(draft, offer.candidates)


def _type_faults(draft: Draft, candidates: list[Candidate]) -> checks.Faults:
    lossy = checks.lossy_type_change(draft)
    if lossy is None:
        return {}
    name, message = lossy
    held = draft.base.columns.get(name) or draft.manifest.columns[name]
    having = [candidate for candidate in candidates if name in candidate.columns]
    if not having:
        raise InputError(f"Nothing was retracted: {message}")
    unlike = [candidate for candidate in having if candidate.columns[name] != held]
    # In a first load no type is held yet, and the newest state is the one that sets it.
    culprit = (unlike if unlike and name in draft.base.columns else having)[-1]
    return {culprit.state.id: [Problem("", message)]}
