"""What every engine does around the job: word the task, and act on the reply."""

from hashlib import sha256
from typing import Any

from airflow.sdk import Asset, AssetAlias, BaseOperator, Context, SkipMixin

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location, address
from clinical_scd2.job.protocol import LAST_TASK, Change, Reply, Task
from clinical_scd2_airflow.dimensions import actions_dag_id
from clinical_scd2_airflow.failure import fail
from clinical_scd2_airflow.form import read_form, refuse_in_backfill
from clinical_scd2_airflow.operators.attention import ATTENTION_KEY, NEEDS_ATTENTION


class JobOperator(BaseOperator, SkipMixin):
    """One task of a dimension's job. No field is a template: names and reasons are never rendered."""

    inherits_from_skipmixin = True

    def __init__(self, *, config: Config, home: Location, job_task: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.home = home
        self.job_task = job_task  # one of TASKS, or ALL_TASKS

    def run_job(self, task: Task, context: Context) -> Reply:
        """The job's reply, be it a refusal. Any other failure raises, and is retried."""
        raise NotImplementedError

    def execute(self, context: Context) -> dict[str, int]:
        task = self._job_task(context)
        self.log.info("%s of %s for %s", task.name, self.config.name, task.date)
        reply = self.run_job(task, context)
        if reply.refusal:
            fail(reply.refusal)
        if reply.attention:
            context["ti"].xcom_push(ATTENTION_KEY, reply.attention)
        self._announce(reply.change, task, context)
        if reply.skip:
            is_quiet = LAST_TASK in reply.skip and not reply.attention
            skipped = [*reply.skip, NEEDS_ATTENTION] if is_quiet else reply.skip
            self.skip(context["ti"], map(self.dag.get_task, skipped))
        return reply.change.counts if reply.change else {}

    def _job_task(self, context: Context) -> Task:
        run = context["dag_run"]
        form = read_form(run.conf or {})
        if run.run_type == "backfill":
            refuse_in_backfill(form, actions_dag_id(self.config))
        if form.action in ("approve", "reject") and not run.triggering_user_name:
            fail("Airflow does not know who triggered this run, so it cannot decide. Log in, and trigger it.")
        day = self.config.day_of(run.logical_date or run.run_after)
        # Airflow's run id alone can come back, once its run is deleted.
        fingerprint = sha256(f"{run.dag_id} {run.run_id} {run.run_after.timestamp()}".encode()).hexdigest()
        return Task(
            config=self.config,
            home=address(self.home),
            name=self.job_task,
            run_id=f"{day}_{fingerprint[:16]}",
            date=day,
            form=form,
            by=run.triggering_user_name or "airflow",
            first_asked=run.run_after if run.clear_number else None,
        )

    def _announce(self, change: Change | None, task: Task, context: Context) -> None:
        """One asset event for each change, however often the task is retried or cleared."""
        if change is None or (change.version is not None and change.version in self._announced_versions(context)):
            self.outlets = []  # or Airflow would wake downstream DAGs on any success
            return
        extra: dict[str, Any] = {"date": str(task.date), "action": task.form.action, "version": change.version}
        for outlet in self.outlets:
            if isinstance(outlet, AssetAlias):
                context["outlet_events"][outlet].add(Asset(self.config.history), extra | change.counts)
            else:
                context["outlet_events"][outlet].extra = extra | change.counts

    def _announced_versions(self, context: Context) -> list[object]:
        run = context["dag_run"]
        return [
            (event.extra or {}).get("version")
            for asset in self.inlets
            for event in context["inlet_events"][asset].after(run.run_after.isoformat())
            if event.source_run_id == run.run_id
        ]
