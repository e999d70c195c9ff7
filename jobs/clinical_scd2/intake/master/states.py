"""Checks the new states of the master, and takes in the good ones."""

import datetime as dt
import logging
from collections.abc import Callable, Sequence

from clinical_scd2.core.findings import noted, warned
from clinical_scd2.core.grain import Point
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.cuts import unusual_losses
from clinical_scd2.intake.master.checks.dropped import undropped_columns
from clinical_scd2.intake.master.checks.flags import untold_flags
from clinical_scd2.intake.master.checks.form import bad_layouts, bad_rows, lossy_types
from clinical_scd2.intake.master.checks.losses import MAY_BE_ALLOWED, great_losses, lost_values, rewritten_keys
from clinical_scd2.intake.master.checks.round import CheckRound
from clinical_scd2.intake.master.new_state import NewState, Offer, Refused
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.ledger.records import InputKind, Inputs
from clinical_scd2.wording.findings import sentence

log = logging.getLogger(__name__)
# The cheap checks come first, and each may rely on those before it.
CHECKS: list[Callable[[CheckRound], Refused]] = [
    bad_layouts,
    undropped_columns,
    bad_rows,
    rewritten_keys,
    great_losses,
    lossy_types,
    unusual_losses,
    lost_values,
    untold_flags,
]


def take_offer(intake: Intake, offer: Offer) -> tuple[IntakeResult, Refused]:
    """Return the good states with all that came with them, and the bad ones."""
    new_states, found = offer
    intake = intake.after(found)
    good, bad_states = check_states(intake, new_states)
    is_unused = all(finding.code != "removals_allowed" for finding in intake.taken.findings)
    if intake.allow_removals and is_unused and (allowed := _to_allow(intake.after(good), bad_states)):
        good, bad_states = check_states(intake, new_states, allowed)
        if allowed not in bad_states:
            good += IntakeResult(findings=[warned("removals_allowed", title=allowed.title)])
    return found + good, bad_states


def refused_or_skipped(intake: Intake, bad_states: Refused) -> IntakeResult:
    """Refuse the bad states. One of the table is only skipped, once a good state follows it."""
    if not bad_states:
        return IntakeResult()
    taken, newest = IntakeResult(), _newest_good(intake, bad_states)
    for new_state, findings in bad_states.items():
        state = new_state.state
        if state.origin == "table" and newest > intake.index.point(state):
            note = noted("state_skipped", title=new_state.title, why=sentence(findings[0]))
            taken += IntakeResult(Inputs(skipped=[state.content]), findings=[note])
        else:
            kind: InputKind = "table" if state.origin == "table" else "export"
            taken += refusing(new_state.title, kind, state.sha256 or state.content, findings, state.date)
    return taken


def check_states(
    intake: Intake, new_states: Sequence[NewState], allowed: NewState | None = None
) -> tuple[IntakeResult, Refused]:
    """Split new states into good and bad. Each is measured against its neighbour, so a bad one starts a new round."""
    bad_states: Refused = {}
    if new_states:
        log.info("Comparing the master with the ledger ...")
    left = sorted(new_states, key=lambda new_state: (new_state.state.date, str(new_state.state.at or "")))
    while left or intake.taken.inputs.retractions:  # a retraction gives two states a new neighbour
        checking = CheckRound(intake, left, allowed)
        if not (bad := next(filter(None, (check(checking) for check in CHECKS)), None)):
            return checking.taken + IntakeResult(findings=checking.notes), bad_states
        bad_states |= bad
        left = [new_state for new_state in left if new_state not in bad]
    return IntakeResult(), bad_states


def _newest_good(intake: Intake, bad_states: Refused) -> Point:
    """Return the point of the newest good state. One does not count if what should replace it is bad."""
    index = intake.index
    outdated = {index.point(bad.state) for bad in bad_states}
    return max(index.standing_states.keys() - outdated, default=intake.grain.point(dt.date.min))


def _to_allow(intake: Intake, bad_states: Refused) -> NewState | None:
    """Return the oldest loss that no good state follows or, failing that, the oldest export with one."""
    newest = _newest_good(intake, bad_states)
    point = intake.index.point
    losses = [bad for bad, why in bad_states.items() if why[0].code in MAY_BE_ALLOWED]
    refused = [bad for bad in losses if bad.state.origin == "export" or point(bad.state) >= newest]
    return min(refused, key=lambda bad: (point(bad.state) < newest, point(bad.state)), default=None)
