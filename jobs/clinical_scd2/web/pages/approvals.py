"""The page of what waits for a second person, and the effect of each."""

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.people import is_same_login
from clinical_scd2.intake.approval.decide import objection_to
from clinical_scd2.intake.request import AsIfApprovedCommand, Request
from clinical_scd2.ledger.submissions import Submitted
from clinical_scd2.run.preview import Preview
from clinical_scd2.run.runner import Run
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.drafts import Draft, propose
from clinical_scd2.web.pages.visit import NoPageError, Visit
from clinical_scd2.web.pages.words import error_lines, finding_text

_LATEST_DECIDED = 20


def show(visit: Visit) -> PageResult:
    decided = [each for each in visit.index.submissions.values() if each.status in ("approved", "rejected")]
    decided.sort(key=lambda each: each.decisions[-1][0].sequence, reverse=True)
    return visit.page(
        "approvals.html",
        listed=visit.paged(visit.index.waiting, "/approvals", 20),
        decided=decided[:_LATEST_DECIDED],
        obstacle_to=obstacle_to,
        who_decides=who_decides,
    )


def effect(visit: Visit) -> PageResult:
    submitted = _waiting(visit)
    shown, problems = as_if_approved(visit, submitted.submission.id)
    return visit.page(
        "approval.html",
        submitted=submitted,
        effect=shown,
        problems=problems,
        rows=visit.paged(shown.rows if shown else [], "/approval", 200),
        obstacle_to=obstacle_to,
        who_decides=who_decides,
    )


def decide(visit: Visit) -> PageResult:
    id = _waiting(visit).submission.id
    return propose(visit, Draft(action="reject" if visit.text("verdict") == "reject" else "approve", target=id))


def as_if_approved(visit: Visit, id: str) -> tuple[Preview | None, list[str]]:
    """Return what a submission would do once it counts, or else why it no longer can."""
    try:
        return Run(visit.store, Request(AsIfApprovedCommand(id), True, visit.visitor.name)).preview(), []
    except InputError as error:
        return None, error_lines(error)


def obstacle_to(visit: Visit, submitted: Submitted, *, approves: bool) -> str | None:
    """Return why the visitor may not decide. Here that takes a list of approvers, since many more can log in."""
    visitor, sender = visit.visitor, submitted.submission.sent_by
    if finding := objection_to(visit.config, submitted, visitor.name, visitor.groups, approves=approves):
        return finding_text(finding)
    if not visit.may("decide"):
        return f"{visitor.name} may only read."
    takes_it_back = not approves and sender and is_same_login(visitor.name, sender)
    if not takes_it_back and not (visit.config.approval and visit.config.approval.approvers):
        return "No approvers are named, so nobody can decide here. Ask whoever runs this service to name them."
    return None


def who_decides(config: Config, submitted: Submitted) -> str:
    names = config.approval.approvers if config.approval else []
    return (" or ".join(names) or "a second person") + ", twice" * (submitted.approvals_lacking > 1)


def _waiting(visit: Visit) -> Submitted:
    submitted = visit.index.submissions.get(visit.text("id"))
    if not submitted or submitted.status != "waiting":
        became = f"It was {submitted.status} meanwhile." if submitted else "The address may be mistyped."
        raise NoPageError(404, "This does not wait for approval", became)
    return submitted
