"""What every engine does around the job: word the task, and act on the reply."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, Context, SkipMixin
from airflow.sdk.exceptions import AirflowFailException

from clinical_scd2.config.spec import Spec
from clinical_scd2.job.protocol import STAGES, Reply, Task
from clinical_scd2_airflow.form import read_form


class StageOperator(BaseOperator, SkipMixin):
    """One stage of a dimension's job. No field is a template: names and reasons are never rendered."""

    inherits_from_skipmixin = True

    def __init__(self, *, spec: Spec, home: Path, stage: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = spec
        self.home = home
        self.stage = stage

    def run_job(self, task: Task, context: Context) -> Reply:
        """The job's reply, be it a refusal. Any other failure raises, and is retried."""
        raise NotImplementedError

    def execute(self, context: Context) -> dict[str, int]:
        task = self._job_task(context)
        self.log.info("%s of %s for %s", task.stage, self.spec.name, task.date)
        reply = self.run_job(task, context)
        if reply.refusal:
            raise AirflowFailException(reply.refusal)
        self._announce(reply, task, context)
        if reply.idle and self.stage == STAGES[0]:
            self.skip(context["ti"], self.get_flat_relatives(upstream=False))
        return reply.counts

    def _job_task(self, context: Context) -> Task:
        run = context["dag_run"]
        day = self.spec.day_of(run.logical_date or run.run_after)
        # Airflow's run id alone can come back, once its run is deleted.
        fingerprint = sha256(f"{run.dag_id} {run.run_id} {run.run_after.timestamp()}".encode()).hexdigest()
        return Task(
            spec=self.spec,
            home=str(self.home),
            stage=self.stage,
            run_id=f"{day}_{fingerprint[:16]}",
            date=day,
            by=run.triggering_user_name or "airflow",
            **read_form(run.conf or {}),
        )

    def _announce(self, reply: Reply, task: Task, context: Context) -> None:
        if not reply.published:
            self.outlets = []  # or Airflow would wake downstream DAGs on any success
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {"date": str(task.date), "action": task.action, **reply.counts}
