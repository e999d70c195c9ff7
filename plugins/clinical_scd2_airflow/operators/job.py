"""What every engine does around the job: word the task, and act on the reply."""

from typing import Any

from airflow.sdk import Asset, AssetAlias, BaseOperator, Context, SkipMixin

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location, address, is_url
from clinical_scd2.job.protocol import NEEDS_ATTENTION, Change, Reply, Task, dag_run_id
from clinical_scd2_airflow.dimensions import actions_dag_id
from clinical_scd2_airflow.failure import fail
from clinical_scd2_airflow.form import read_form, refuse_in_backfill
from clinical_scd2_airflow.operators import attention
from clinical_scd2_airflow.plugin_settings import with_web_url

_EVENTS = 20  # of the asset, that a task looks back on


class JobOperator(BaseOperator, SkipMixin):
    """One task of a dimension's job. No field is a template: names and reasons are never rendered."""

    inherits_from_skipmixin = True

    def __init__(self, *, config: Config, home: Location, job_task: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.home = home
        self.job_task = job_task  # one of TASKS, ALL_TASKS or NEEDS_ATTENTION
        self._last_reply = Reply()

    def run_job(self, task: Task, context: Context) -> Reply:
        """The job's reply, be it a refusal. Any other failure raises, and is retried."""
        raise NotImplementedError

    def execute(self, context: Context) -> dict[str, int]:
        if self.job_task == NEEDS_ATTENTION:
            self._report(context)
            return {}
        task = self._job_task(context)
        self.log.info("%s of %s for %s", task.name, self.config.name, task.date)
        reply = self._last_reply = self.run_job(task, context)
        if reply.refusal:
            fail(reply.refusal)
        attention.hand_on(context["ti"], reply)
        self._announce(reply.change, task, context)
        if reply.skip:
            self.skip(context["ti"], map(self.dag.get_task, reply.skip))
        return reply.change.counts if reply.change else {}

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Tell OpenLineage what the publishing task has read and written. Only its provider calls this."""
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        inputs, outputs = (
            [Dataset(*self._dataset(place)) for place in places]
            for places in (self._last_reply.inputs, self._last_reply.outputs)
        )
        return OperatorLineage(inputs=inputs, outputs=outputs)

    def catalog_namespace(self) -> str:
        """Return the namespace in which OpenLineage knows the tables of the engine's catalog."""
        return "spark_catalog"

    def _dataset(self, place: str) -> tuple[str, str]:
        """Return the namespace and the name of a folder, a URL or a catalog table, by OpenLineage's conventions."""
        if is_url(place):
            scheme, _, rest = place.partition("://")
            bucket, _, path = rest.partition("/")
            return f"{scheme}://{bucket}", path
        return "file" if place.startswith("/") else self.catalog_namespace(), place

    def _report(self, context: Context) -> None:
        """Tell what waits. Once the task is cleared, the run's own word is out of date, so the job looks again."""
        ti = context["ti"]
        reply = self.run_job(self._job_task(context), context) if ti.try_number > 1 else attention.handed_on(self, ti)
        attention.report(self.log, with_web_url(self.config), reply)

    def _job_task(self, context: Context) -> Task:
        run = context["dag_run"]
        form = read_form(run.conf or {})
        if run.run_type == "backfill":
            refuse_in_backfill(form, actions_dag_id(self.config))
        if form.action in ("approve", "reject") and not run.triggering_user_name:
            fail("Airflow does not know who triggered this run, so it cannot decide. Log in, and trigger it.")
        moment = run.logical_date or run.run_after
        day = self.config.day_of(moment)
        return Task(
            config=with_web_url(self.config),
            home=address(self.home),
            name=self.job_task,
            # Airflow's run id alone can come back, once its run is deleted.
            run_id=dag_run_id(day, f"{run.dag_id} {run.run_id} {run.run_after.timestamp()}"),
            date=day,
            at=moment if self.config.grain == "timestamp" else None,
            form=form,
            by=run.triggering_user_name or "airflow",
            first_asked=run.run_after if run.clear_number else None,
            announced=self._latest_versions(context),
        )

    def _announce(self, change: Change | None, task: Task, context: Context) -> None:
        """One asset event for each change, however often the task is retried or cleared."""
        if change is None or (change.version is not None and change.version in self._versions_of_this_run(context)):
            self.outlets = []  # or Airflow would wake downstream DAGs on any success
            return
        extra: dict[str, Any] = {"date": str(task.date), "action": task.form.action, "version": change.version}
        for outlet in self.outlets:
            if isinstance(outlet, AssetAlias):
                context["outlet_events"][outlet].add(Asset(self.config.history), extra | change.counts)
            else:
                context["outlet_events"][outlet].extra = extra | change.counts

    def _latest_versions(self, context: Context) -> list[int]:
        """Return the versions that either DAG has announced last, so that the job can tell a change from outside."""
        events = (
            each for asset in self.inlets for each in context["inlet_events"][asset].ascending(False).limit(_EVENTS)
        )
        return [version for event in events if isinstance(version := (event.extra or {}).get("version"), int)]

    def _versions_of_this_run(self, context: Context) -> list[object]:
        """Return the versions that earlier tries of this run have announced."""
        run = context["dag_run"]
        return [
            (event.extra or {}).get("version")
            for asset in self.inlets
            for event in context["inlet_events"][asset].after(run.run_after.isoformat())
            if event.source_run_id == run.run_id
        ]
