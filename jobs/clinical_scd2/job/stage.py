"""Does the stage that a task names, and tells what came of it."""

import logging

from clinical_scd2.core.errors import InputError
from clinical_scd2.intake.request import Request
from clinical_scd2.job.protocol import ALL_STAGES, FIRST_STAGE, LAST_STAGE, MIDDLE_STAGES, Change, Reply, Task
from clinical_scd2.ledger.store import Store
from clinical_scd2.publish.summary import Summary
from clinical_scd2.runner import Run

log = logging.getLogger(__name__)


def run_stage(store: Store, task: Task) -> Reply:
    _refuse_outdated_decision(store, task)
    run = Run(store, _request(task))
    if task.stage == FIRST_STAGE:
        summary = run.snapshot_historical()
        return Reply(skip=_idle_stages(store, task), attention=_report(summary)) if summary else Reply()
    if task.stage in (ALL_STAGES, LAST_STAGE):
        summary = run.whole() if task.stage == ALL_STAGES else run.publish()
        return Reply(attention=_report(summary), change=_change(store, task))
    if not run.middle_stage(task.stage):
        log.info("This run is over, or its inputs are out of date. `publish` does whatever is missing.")
    return Reply()


def _request(task: Task) -> Request:
    form = task.form
    return Request(
        form.action,
        task.date if form.action == "run" else form.day,
        dry_run=form.dry_run,
        allow_removals=form.allow_removals,
        target=form.target,
        answers=dict.fromkeys(form.question_ids, form.verdict),
        verdict="" if form.question_ids else form.verdict,
        reason=form.reason,
        by=task.by,
        run_id=task.run_id,
    )


def _refuse_outdated_decision(store: Store, task: Task) -> None:
    """A decision that did nothing at the time must not act, once cleared, on inputs that its author never saw."""
    if task.first_asked is None or task.form.action in ("run", "rebuild"):
        return
    commits = store.ledger.records().index.commits
    if commits and commits[-1].at > task.first_asked and all(commit.run_id != task.run_id for commit in commits):
        raise InputError(
            f"This run was cleared, and the ledger has changed since somebody asked it to {task.form.action}; "
            "nothing changed. If that is still wanted, trigger a new run."
        )


def _report(summary: Summary) -> str:
    """Logs the summary, and returns what needs attention."""
    print("\n".join(f"| {line}" for line in str(summary).split("\n")))  # so that no users' text starts a line
    return summary.attention


def _idle_stages(store: Store, task: Task) -> list[str]:
    """If an earlier try of this run has published, `publish` may still have to report that."""
    has_published = any(publication.run_id == task.run_id for publication in store.ledger.records().publications)
    return MIDDLE_STAGES if has_published else [*MIDDLE_STAGES, LAST_STAGE]


def _change(store: Store, task: Task) -> Change | None:
    """Read from the receipts, because an earlier try may have published and then died."""
    history, publications = store.config.history, store.ledger.records().publications
    own = [publication for publication in publications if publication.run_id == task.run_id]
    if own and own[-1] is publications[-1] and not own[-1].counts:
        # A try that died between the history and its receipt left no counts.
        before = publications[-2].versions.get(history, -1) if len(publications) > 1 else -1
        if store.tables.data_commits_after(history, before)[1]:
            return Change(version=own[-1].versions[history])
    changes = [
        Change(version=publication.versions[history], counts=publication.counts)
        for publication in own
        if publication.counts
    ]
    return changes[-1] if changes else None
