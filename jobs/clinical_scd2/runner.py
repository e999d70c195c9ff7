"""One run, stage by stage. Airflow calls each stage in a process of its own; `whole` chains them."""

import logging
from contextlib import AbstractContextManager, nullcontext

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.damage import naming_damage
from clinical_scd2.ledger.store import Store
from clinical_scd2.outbox.update import update_outbox
from clinical_scd2.publish import writes
from clinical_scd2.publish.review import review
from clinical_scd2.publish.summary import Summary
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.closed_days import check_closed_days
from clinical_scd2.stages.middle import MIDDLE_STAGES
from clinical_scd2.stages.objections import Blame, Objection
from clinical_scd2.stages.plan import Plan
from clinical_scd2.stages.snapshot import snapshot_historical
from clinical_scd2.storage.errors import is_lost_race, is_out_of_reach
from clinical_scd2.storage.workspace import Workspace

log = logging.getLogger(__name__)
MAX_RACES = 8
_PLAN = "snapshot_historical"


class Run:
    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._request = request
        self._workspace = Workspace(store.spark, store.spec.runs_folder(store.home), request.run_id)
        self._blame = Blame()
        if request.dry_run:
            log.info("Dry run: this shows what would happen, and nothing is committed.")

    def whole(self) -> Summary:
        with self._lock(), naming_damage(self._store):
            return self._complete(self._snapshot())

    def snapshot_historical(self) -> Summary | None:
        """The summary, if nothing is new and the run is over."""
        with naming_damage(self._store):
            attempt = self._snapshot()
            if attempt.plan.is_idle:
                with self._lock():
                    return self._complete(attempt if writes.is_current(attempt) else self._snapshot())
        self._workspace.mark(_PLAN, attempt.plan)
        return None

    def middle_stage(self, name: str) -> bool:
        """False if its input is gone or out of date. That is no failure: `publish` does what is missing."""
        attempt, needs = self._saved_attempt(), MIDDLE_STAGES[name].needs
        if attempt is None or (needs and not attempt.has(needs)):
            return False
        try:
            self._stage(attempt, name, saved=True)
        except Exception as error:
            if not is_out_of_reach(error):
                raise
            return False
        return not attempt.output(name).objections

    def publish(self) -> Summary:
        with self._lock(), naming_damage(self._store):
            attempt = self._saved_attempt()
            if attempt is None or not writes.is_current(attempt):
                log.info("The stages' outputs are gone or out of date, so they are made again.")
                attempt = self._snapshot()
            return self._complete(attempt)

    def _complete(self, attempt: Attempt) -> Summary:
        """Runs the stages that are missing and publishes. Starts again whenever another run came between."""
        committed: Summary | None = None
        for race in range(MAX_RACES):
            try:
                attempt = self._through_the_stages(attempt)
                summary = review(attempt, self._request)
                if attempt.plan.is_idle or summary.dry_run:
                    summary.findings += [] if summary.dry_run else update_outbox(attempt, summary, self._request)
                    return self._finish(committed or summary)
                log.info("publish ...")
                if writes.commit_ledger(attempt):
                    committed = committed or summary
                    committed.published |= writes.changes_history(attempt, summary)
                    if versions := writes.write_outputs(attempt, summary):
                        # Before the receipt, so that after a kill the next run writes the outbox.
                        committed.findings += update_outbox(attempt, summary, self._request)
                        writes.add_receipt(attempt, summary, versions, self._request.run_id)
                        writes.compact(attempt)
                        return self._finish(committed)
            except Exception as error:
                if not is_lost_race(error) and not (race == 0 and is_out_of_reach(error)):
                    raise
            attempt = self._snapshot()
        raise Scd2Error(f"Other runs came between {MAX_RACES} times. Nothing is half applied: run this again.")

    def _through_the_stages(self, attempt: Attempt) -> Attempt:
        """Takes the inputs in again until no stage objects to any."""
        while self._blame.needs_another_trial(self._objections(attempt), attempt.plan.commit):
            attempt = self._snapshot()
        return attempt

    def _objections(self, attempt: Attempt) -> list[Objection]:
        if attempt.plan.is_idle:
            return []
        for name, stage in MIDDLE_STAGES.items():
            if not attempt.has(name):
                self._stage(attempt, name, saved=stage.is_shared)
            if objections := attempt.output(name).objections:
                return objections
        objections, late_changes = check_closed_days(attempt)
        attempt.plan.findings += late_changes
        return objections

    def _snapshot(self) -> Attempt:
        log.info("%s ...", _PLAN)
        self._workspace.reopen()
        return snapshot_historical(self._store, self._workspace, self._request, self._blame.left_out)

    def _saved_attempt(self) -> Attempt | None:
        plan = None if self._workspace.is_finished else self._workspace.marker(_PLAN, Plan)
        is_usable = plan is not None and plan.config == self._store.spec.model_dump_json()
        return Attempt(self._store, self._workspace, plan) if plan and is_usable else None

    def _stage(self, attempt: Attempt, name: str, *, saved: bool) -> None:
        log.info("%s ...", name)
        attempt.keep(name, *MIDDLE_STAGES[name].make(attempt), saved=saved)

    def _finish(self, summary: Summary) -> Summary:
        self._workspace.finish()
        return summary

    def _lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self._request.dry_run else self._store.lock()
