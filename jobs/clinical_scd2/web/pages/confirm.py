"""The way of every write: its effect is shown, it is confirmed, and the ledger then tells what was done."""

import logging

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Severity
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.records import Commit
from clinical_scd2.run.preview import EffectChangedError, Preview
from clinical_scd2.run.runner import Run
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.approvals import as_if_approved, obstacle_to, who_decides
from clinical_scd2.web.pages.drafts import Draft, discard, own_draft
from clinical_scd2.web.pages.send import typed_place
from clinical_scd2.web.pages.visit import NoPageError, Visit
from clinical_scd2.web.pages.words import error_lines
from clinical_scd2.wording.findings import sentence

log = logging.getLogger("clinical_scd2.web")
LONGEST_REASON = 1000
_FORMS = {"send": "/send", "answer": "/questions", "rekey": "/rekey"}
_ORIGINS = {"approve": "/approvals", "reject": "/approvals", "close": "/month", "reopen": "/month"}


def preview(visit: Visit) -> PageResult:
    draft = own_draft(visit)  # before the ledger is read, since a draft goes only after its commit has come
    if _own_commit(visit):
        return visit.redirect("/done", draft=visit.text("draft"))
    return _shown(visit, _permitted(visit, draft))


def confirm(visit: Visit) -> PageResult:
    """Carry a draft out. Its id is the run's, so a second click or a second try applies nothing twice."""
    found, commit = own_draft(visit), _own_commit(visit)
    if commit and _is_published(visit, commit):
        return visit.redirect("/done", draft=visit.text("draft"))
    draft, reason = _permitted(visit, found), visit.text("reason")
    if draft.needs_reason and not commit and not 0 < len(reason) <= LONGEST_REASON:
        return _shown(visit, draft, f"Give a reason, of at most {LONGEST_REASON:,} characters.")
    command = draft.command(reason or "to finish it", visit.visitor.groups)
    try:
        if not commit:
            _require_approver(visit, draft)
        summary = Run(visit.store, Request(command, False, draft.by, _run_id(visit), visit.text("shown"))).whole()
    except EffectChangedError:
        return _shown(visit, draft, "Nothing was done, since the effect has changed while you looked. This is it now.")
    except InputError as error:
        return _shown(visit, draft, " ".join(error_lines(error)))
    failures = [each for each in summary.findings if each.code in ("notice_failed", "outbox_unwritable")]
    for failure in failures:
        log.warning("%s", sentence(failure))
    if not any(each.run_id == _run_id(visit) for each in summary.index.commits):
        raise NoPageError(409, "There was nothing new in this", "The same already counts, or waits for approval.")
    discard(visit, draft)
    return visit.redirect("/done", draft=draft.id, untold=any(each.code == "notice_failed" for each in failures))


def done(visit: Visit) -> PageResult:
    if not (commit := _own_commit(visit)):
        return visit.redirect("/preview", draft=visit.text("draft"))
    raised = {id for each in visit.view.records.publications if each.run_id == commit.run_id for id in each.raised}
    ids = [each.id for each in commit.submissions] + [each.submission for each in commit.approvals]
    waiting = [each for each in visit.index.waiting if each.submission.id in ids]
    return visit.page(
        "done.html",
        commit=commit,
        is_published=_is_published(visit, commit),
        asked=len(raised.intersection(visit.status.open_questions)),
        deciders=who_decides(visit.config, waiting[0]) if waiting else None,
    )


def _shown(visit: Visit, draft: Draft, notice: str = "") -> PageResult:
    """Show a draft's effect. The reason comes after that, so the dry run has a stand-in."""
    effect: Preview | None = None
    problems: list[str] = []
    try:
        _require_approver(visit, draft)
        effect = Run(visit.store, Request(draft.command("preview", visit.visitor.groups), True, draft.by)).preview()
    except InputError as error:
        problems = error_lines(error)
    submitted = visit.index.submissions.get(draft.target) if draft.right == "decide" else None
    # A rejection changes no figure, and nor does the first of two approvals. Whoever decides must still see them.
    is_moot = (
        submitted
        and effect
        and effect.can_be_confirmed
        and (draft.action == "reject" or submitted.approvals_lacking > 1)
    )
    origin = _FORMS.get(draft.action)
    return visit.page(
        "preview.html",
        409 if notice else 200,
        draft=draft,
        effect=effect,
        as_if=as_if_approved(visit, draft.target)[0] if is_moot else None,
        is_moot=is_moot,
        submitted=submitted,
        problems=problems,
        notice="" if problems else notice,
        remarks=[each for each in effect.findings if each.severity is not Severity.REFUSAL] if effect else [],
        rows=visit.paged(effect.rows if effect else [], "/preview", 200, draft=draft.id),
        place=typed_place(draft),
        back=visit.link(origin, draft=draft.id) if origin else visit.link(_ORIGINS.get(draft.action, "/files")),
    )


def _require_approver(visit: Visit, draft: Draft) -> None:
    submitted = visit.index.submissions.get(draft.target) if draft.right == "decide" else None
    if submitted and (obstacle := obstacle_to(visit, submitted, approves=draft.action == "approve")):
        raise InputError(obstacle)


def _permitted(visit: Visit, draft: Draft | None) -> Draft:
    if draft is None:
        raise NoPageError(404, "This preview is gone", "It was too old, or somebody else's. Start again.")
    if not visit.may(draft.right):
        raise NoPageError(403, "You cannot do this", f"{visit.visitor.name} may no longer {draft.action}.")
    return draft


def _run_id(visit: Visit) -> str:
    return f"web-{visit.text('draft')}"


def _own_commit(visit: Visit) -> Commit | None:
    own = (_run_id(visit), visit.visitor.name)
    return next((each for each in reversed(visit.index.commits) if (each.run_id, each.by) == own), None)


def _is_published(visit: Visit, commit: Commit) -> bool:
    return any(each.sequence >= commit.sequence for each in visit.view.records.publications)
