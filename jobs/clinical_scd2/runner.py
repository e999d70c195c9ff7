"""One run, stage by stage. Airflow calls each stage in a process of its own; `whole` chains them."""

import logging
from contextlib import AbstractContextManager, nullcontext

from clinical_scd2.core.errors import Problem, Scd2Error
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.store import Store
from clinical_scd2.publish import writes as publish
from clinical_scd2.publish.review import review
from clinical_scd2.publish.summary import Summary, plan_summary
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.middle import MIDDLE_STAGES
from clinical_scd2.stages.objections import TotalTooLargeError
from clinical_scd2.stages.plan import Plan
from clinical_scd2.stages.snapshot import make_plan
from clinical_scd2.storage.tables import is_out_of_reach
from clinical_scd2.storage.workspace import Workspace

log = logging.getLogger(__name__)
MAX_RACES = 8
_PLAN = "snapshot_historical"
_LOST_RACE = ("DELTA_CONCURRENT", "DELTA_METADATA_CHANGED", "DELTA_PROTOCOL_CHANGED", "TABLE_OR_VIEW_ALREADY_EXISTS")


class Run:
    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._request = request
        self._workspace = Workspace(store.spark, store.spec.runs_folder(store.home), request.run_id)
        self._barred: dict[str, Problem] = {}

    def whole(self) -> Summary:
        with self._lock():
            return self._complete(self._snapshot())

    def snapshot_historical(self) -> Summary | None:
        """The summary, if nothing is new and the run is over."""
        plan = self._snapshot()
        return self._complete(plan) if plan.scope is None else None

    def middle_stage(self, name: str) -> bool:
        """False if its input is gone or out of date. That is no failure: `publish` does what is missing."""
        plan = self._saved_plan()
        if plan is None or plan.scope is None:
            return False
        attempt = Attempt(self._store, self._workspace, plan)
        needs = MIDDLE_STAGES[name][1]
        if needs and attempt.output(needs) is None:
            return False
        try:
            self._stage(attempt, name)
        except Exception as error:
            if not isinstance(error, TotalTooLargeError) and not is_out_of_reach(error):
                raise
            return False
        return True

    def publish(self) -> Summary:
        with self._lock():
            plan = self._saved_plan()
            if not (plan and plan.scope and publish.is_current(Attempt(self._store, self._workspace, plan))):
                log.info("The stages' outputs are gone or out of date, so they are made again.")
                plan = self._snapshot()
            return self._complete(plan)

    def _complete(self, plan: Plan) -> Summary:
        """Runs the stages that are missing and publishes. Starts again whenever another run came between."""
        committed: list[Summary] = []
        races = 0
        while races < MAX_RACES:
            summary = plan_summary(plan, dry_run=self._request.dry_run)
            try:
                if plan.scope is None or self._carry_out(plan, summary, committed):
                    self._workspace.finish()
                    first = committed[0] if committed else summary
                    first.published |= summary.published
                    return first
            except TotalTooLargeError as error:
                races -= error.culprit not in self._barred
                self._barred[error.culprit] = error.problem
            except Exception as error:
                if not any(sign in str(error) for sign in _LOST_RACE) and not (races == 0 and is_out_of_reach(error)):
                    raise
            races += 1
            plan = self._snapshot()
        raise Scd2Error(f"Other runs came between {MAX_RACES} times. Nothing is half applied: run this again.")

    def _carry_out(self, plan: Plan, summary: Summary, committed: list[Summary]) -> bool:
        attempt = Attempt(self._store, self._workspace, plan)
        for name in MIDDLE_STAGES:
            if attempt.output(name) is None:
                self._stage(attempt, name)
        log.info("publish ...")
        source = attempt.finished("build_source")
        summary.notes[:0] = source.notes + source.waiting
        review(attempt, summary, self._request.date or self._store.spec.day_of(plan.now))
        if self._request.dry_run:
            return True
        if not publish.commit_ledger(attempt):
            return False
        committed.append(summary)
        if not publish.write_outputs(attempt, summary, self._request.run_id):
            return False
        publish.compact(attempt)
        return True

    def _snapshot(self) -> Plan:
        log.info("%s ...", _PLAN)
        plan = make_plan(self._store, self._workspace, self._request, self._barred)
        self._workspace.mark(_PLAN, plan)
        self._workspace.reopen()
        return plan

    def _saved_plan(self) -> Plan | None:
        plan = None if self._workspace.is_finished else self._workspace.marker(_PLAN, Plan)
        return plan if plan and plan.config == self._store.spec.model_dump_json() else None

    def _stage(self, attempt: Attempt, name: str) -> None:
        log.info("%s ...", name)
        attempt.finish(name, MIDDLE_STAGES[name][0](attempt))

    def _lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self._request.dry_run else self._store.lock()
