"""One run, stage by stage. Airflow calls each stage in a process of its own; `whole` chains them."""

import logging
from contextlib import AbstractContextManager, nullcontext

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.store import Store, naming_damage
from clinical_scd2.run import publish
from clinical_scd2.run.blame import Blame, Objection
from clinical_scd2.run.closed_days import check_closed_days
from clinical_scd2.run.outbox.update import update_outbox
from clinical_scd2.run.plan import Plan
from clinical_scd2.run.review import review
from clinical_scd2.run.snapshot import snapshot_historical
from clinical_scd2.run.steps import MIDDLE_STAGES
from clinical_scd2.run.summary import Summary
from clinical_scd2.run.trial import Trial
from clinical_scd2.storage.errors import is_lost_race, is_out_of_reach
from clinical_scd2.storage.workspace import Workspace

log = logging.getLogger(__name__)
MAX_RACES = 8
_PLAN = "snapshot_historical"


class Run:
    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._request = request
        self._workspace = Workspace(store.spark, store.config.runs_folder(store.home), request.run_id)
        self._blame = Blame()
        if request.dry_run:
            log.info("Dry run: this shows what would happen, and nothing is committed.")

    def whole(self) -> Summary:
        with self._lock(), naming_damage(self._store):
            return self._complete(self._snapshot())

    def snapshot_historical(self) -> Summary | None:
        """The summary, if nothing is new and the run is over."""
        with naming_damage(self._store):
            trial = self._snapshot()
            if trial.plan.is_idle:
                with self._lock():
                    return self._complete(trial if publish.is_current(trial) else self._snapshot())
        self._workspace.mark(_PLAN, trial.plan)
        return None

    def middle_stage(self, name: str) -> bool:
        """False if its input is gone or out of date. That is no failure: `publish` does what is missing."""
        trial, needs = self._saved_attempt(), MIDDLE_STAGES[name].needs
        if trial is None or (needs and not trial.has(needs)):
            return False
        try:
            self._stage(trial, name, saved=True)
        except Exception as error:
            if not is_out_of_reach(error):
                raise
            return False
        return not trial.output(name).objections

    def publish(self) -> Summary:
        with self._lock(), naming_damage(self._store):
            trial = self._saved_attempt()
            if trial is None or not publish.is_current(trial):
                log.info("The stages' outputs are gone or out of date, so they are made again.")
                trial = self._snapshot()
            return self._complete(trial)

    def _complete(self, trial: Trial) -> Summary:
        """Runs the stages that are missing and publishes. Starts again whenever another run came between."""
        committed: Summary | None = None
        for race in range(MAX_RACES):
            try:
                trial = self._through_the_stages(trial)
                summary = review(trial, self._request)
                if trial.plan.is_idle or summary.dry_run:
                    summary.findings += [] if summary.dry_run else update_outbox(trial, summary, self._request)
                    return self._finish(committed or summary)
                log.info("publish ...")
                if publish.commit_ledger(trial):
                    committed = committed or summary
                    committed.published |= publish.changes_history(trial, summary)
                    if versions := publish.write_outputs(trial, summary):
                        # Before the receipt, so that after a kill the next run writes the outbox.
                        committed.findings += update_outbox(trial, summary, self._request)
                        publish.add_publication(trial, summary, versions, self._request.run_id)
                        publish.compact(trial)
                        return self._finish(committed)
            except Exception as error:
                if not is_lost_race(error) and not (race == 0 and is_out_of_reach(error)):
                    raise
            trial = self._snapshot()
        raise Scd2Error(f"Other runs came between {MAX_RACES} times. Nothing is half applied: run this again.")

    def _through_the_stages(self, trial: Trial) -> Trial:
        """Takes the inputs in again until no stage objects to any."""
        while self._blame.needs_another_trial(self._objections(trial), trial.plan.commit):
            trial = self._snapshot()
        return trial

    def _objections(self, trial: Trial) -> list[Objection]:
        if trial.plan.is_idle:
            return []
        for name, stage in MIDDLE_STAGES.items():
            if not trial.has(name):
                self._stage(trial, name, saved=stage.is_shared)
            if objections := trial.output(name).objections:
                return objections
        objections, late_changes = check_closed_days(trial)
        trial.plan.findings += late_changes
        return objections

    def _snapshot(self) -> Trial:
        log.info("%s ...", _PLAN)
        self._workspace.reopen()
        return snapshot_historical(self._store, self._workspace, self._request, self._blame.left_out)

    def _saved_attempt(self) -> Trial | None:
        plan = None if self._workspace.is_finished else self._workspace.marker(_PLAN, Plan)
        is_usable = plan is not None and plan.config == self._store.config.model_dump_json()
        return Trial(self._store, self._workspace, plan) if plan and is_usable else None

    def _stage(self, trial: Trial, name: str, *, saved: bool) -> None:
        log.info("%s ...", name)
        trial.keep(name, *MIDDLE_STAGES[name].make(trial), saved=saved)

    def _finish(self, summary: Summary) -> Summary:
        self._workspace.finish()
        return summary

    def _lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self._request.dry_run else self._store.lock()
