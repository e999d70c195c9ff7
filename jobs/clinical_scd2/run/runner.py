"""Drives a run: takes the lock, and makes trials until one passes its checks and is published."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.intake.request import Request, RunCommand
from clinical_scd2.ledger.store import Store, naming_damage
from clinical_scd2.queries.status import note_run
from clinical_scd2.run import publish
from clinical_scd2.run.blame import Blame
from clinical_scd2.run.checks import first_objections
from clinical_scd2.run.effect import Effect, idle_summary
from clinical_scd2.run.notices import send_notices
from clinical_scd2.run.outbox.update import update_outbox
from clinical_scd2.run.plan import Plan
from clinical_scd2.run.preview import EffectChangedError, Preview, answer_notes, preview_of
from clinical_scd2.run.steps import snapshot, steps_of
from clinical_scd2.run.summary import Summary
from clinical_scd2.run.trial import Trial
from clinical_scd2.run.upkeep import regular_upkeep
from clinical_scd2.storage.engines.absent import EngineNeeded
from clinical_scd2.storage.errors import is_lost_race, is_out_of_reach

log = logging.getLogger(__name__)
MAX_RACES = 8
_PLAN = "snapshot_historical"
# For each task between the first and the last: the task whose work it needs, and the DataFrame that it saves.
_MIDDLE_TASKS = {
    "build_source": (None, "updated_source_df"),
    "detect_changes": ("build_source", "actions_df"),
    "expire": ("detect_changes", "expired_records"),
    "insert": ("detect_changes", "new_records"),
    "preserve": ("detect_changes", "refreshed_records"),
}


class Run:
    """Carries out one request. A command calls `whole`. Each task of the DAG calls one of the other methods."""

    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._request = request
        self._ledger_rows = store.batches(request.run_id)
        self._workspace = self._ledger_rows.workspace
        self._blame = Blame()
        self._holds_back = False  # a trial has shown that inputs are sound, and need approval
        self._committed: Summary | None = None  # of the trial whose commit is in the ledger
        if request.dry_run:
            log.info("Dry run: this shows what would happen, and nothing is committed.")

    def whole(self) -> Summary:
        with self._locked():
            return self._until_published(None)

    def if_idle(self) -> Summary | None:
        """Finish a run on a store that has no engine, if nothing is new and no cell must be replayed."""
        with suppress(EngineNeeded), self._locked():
            trial = snapshot(self._store, self._request, self._blame.left_out)
            if trial.plan.is_idle and not trial.scope.rows:
                return self._until_published(trial)
        return None

    def preview(self) -> Preview:
        """Return what the request would do. Nothing is committed, and no lock is taken."""
        with naming_damage(self._store):
            while True:
                trial = self._new_trial()
                effect = None if trial.plan.is_idle else Effect(trial)
                if not self._is_objected_to(trial, effect):
                    preview = preview_of(trial, effect)
                    self._workspace.finish()
                    return preview

    def snapshot_historical(self) -> Summary | None:
        """Plan the run for the later tasks. If nothing is new, finish it at once and return its summary."""
        with naming_damage(self._store):
            trial = self._new_trial()
        if not trial.plan.is_idle:
            self._workspace.mark(_PLAN, trial.plan)
            return None
        with self._locked():
            return self._until_published(trial if publish.is_current(self._store, trial) else None)

    def middle_task(self, task: str) -> bool:
        """Save one task's DataFrame. Return False if its input is gone or objected to, and `publish` must do it."""
        trial, (needs, dataframe) = self._saved_trial(), _MIDDLE_TASKS[task]
        if trial is None or (needs and not trial.saved(needs)):
            return False
        trial.saves = {task}
        try:
            getattr(steps_of(trial)[0], dataframe)
        except Exception as error:
            if not is_out_of_reach(error):
                raise
        return trial.saved(task) is not None

    def publish(self) -> Summary:
        with self._locked():
            trial = self._saved_trial()
            if trial is None or not publish.is_current(self._store, trial):
                log.info("The earlier tasks' work is gone or out of date, so it is done again.")
                trial = None
            return self._until_published(trial)

    def _until_published(self, trial: Trial | None) -> Summary:
        """Make trials until one is published, anew after an objection, a lost race or a need for approval."""
        races = 0
        while races < MAX_RACES:
            try:
                trial = trial or self._new_trial()
                effect = None if trial.plan.is_idle else Effect(trial)
                if self._is_objected_to(trial, effect):
                    pass
                elif not self._is_as_shown(trial, effect):
                    raise EffectChangedError
                elif trial.plan.needs_approval:
                    self._holds_back = True
                elif summary := self._published(effect) if effect else self._idle(trial):
                    self._workspace.finish()
                    if isinstance(self._request.command, RunCommand) and not summary.dry_run:
                        note_run(summary.index, summary.config, self._store.home, summary.findings)
                    if not summary.dry_run:
                        summary.findings += send_notices(summary, self._store.home, self._request.command)
                    return summary
                else:
                    races += 1
            except Exception as error:
                if not is_lost_race(error) and not (races == 0 and is_out_of_reach(error)):
                    raise
                races += 1
            trial = None
        raise Scd2Error(f"Other runs came between {MAX_RACES} times. Nothing is half applied: run this again.")

    def _is_objected_to(self, trial: Trial, effect: Effect | None) -> bool:
        return self._blame.needs_another_trial(first_objections(effect) if effect else [], trial.plan.commit)

    def _is_as_shown(self, trial: Trial, effect: Effect | None) -> bool:
        """Compare a trial with the request's preview, unless an earlier trial or an earlier try has passed that."""
        request = self._request
        if (
            request.shown is None
            or self._holds_back
            or any(each.run_id == request.run_id for each in trial.plan.commits)
        ):
            return True
        return preview_of(trial, effect).fingerprint == request.shown

    def _published(self, effect: Effect) -> Summary | None:
        """Write a trial that has passed its checks. Return None if another writer came between."""
        store, trial, summary = self._store, effect.trial, effect.summary(self._request)
        summary.findings[:0] = answer_notes(trial)
        if summary.dry_run:
            return summary
        log.info("publish ...")
        if not publish.commit_ledger(store, trial):
            return None
        self._committed = self._committed or summary
        self._committed.published |= publish.changes_history(trial, summary)
        if not (versions := publish.write_outputs(store, effect, summary)):
            return None
        # The outbox comes before the publication, so that after a kill the next run writes it.
        remarks = update_outbox(trial, store.home, summary, self._request.command)
        summary.findings += remarks
        self._committed.findings += remarks if self._committed is not summary else []
        publish.add_publication(store, effect, summary, versions, self._request.run_id)
        if trial.plan.commit:
            regular_upkeep(store, trial.index)
        return self._committed

    def _idle(self, trial: Trial) -> Summary:
        summary = idle_summary(trial, self._request)
        if not summary.dry_run:
            summary.findings += update_outbox(trial, self._store.home, summary, self._request.command)
        return self._committed or summary

    def _new_trial(self) -> Trial:
        log.info("%s ...", _PLAN)
        self._workspace.reopen()
        return snapshot(self._store, self._request, self._blame.left_out, holds_back=self._holds_back)

    def _saved_trial(self) -> Trial | None:
        store, plan = self._store, None if self._workspace.is_finished else self._workspace.marker(_PLAN, Plan)
        is_usable = plan is not None and plan.config == store.config.model_dump_json()
        return Trial(store.config, store.tables, self._ledger_rows, plan) if plan and is_usable else None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with nullcontext() if self._request.dry_run else self._store.lock(), naming_damage(self._store):
            yield
