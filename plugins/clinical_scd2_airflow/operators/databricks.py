"""A task as a one-time wheel run on Databricks. The worker needs no Java and shares no disk with it."""

from hashlib import sha256
from typing import Any

from airflow.providers.databricks.hooks.databricks import DatabricksHook
from airflow.providers.databricks.operators.databricks import DatabricksSubmitRunOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowException

from clinical_scd2.config.dimension import Config
from clinical_scd2.config.sections import AirflowSettings
from clinical_scd2.job.protocol import Change, Reply, Task
from clinical_scd2_airflow.operators.job import JobOperator

_NO_OUTPUT = "Databricks returned no output, so this is not known here. questions.xlsx in the outbox has the questions."


class DatabricksJobOperator(JobOperator, DatabricksSubmitRunOperator):
    template_fields = ()

    def __init__(self, *, config: Config, **kwargs: Any) -> None:
        super().__init__(
            config=config,
            databricks_conn_id=config.airflow.connection or "databricks_default",
            polling_period_seconds=config.airflow.poll_seconds,
            databricks_retry_limit=config.airflow.api_tries,
            deferrable=False,
            **kwargs,
        )

    def run_job(self, task: Task, context: Context) -> Reply:
        self.json = _request(task, context["ti"].try_number)
        try:
            DatabricksSubmitRunOperator.execute(self, context)
        except AirflowException:
            reply = self._reply() if self.run_id else None
            if reply and (reply.refusal or reply.attention):
                return reply
            raise
        # Databricks does not promise a run's stdout. Without it, skip nothing and assume a change.
        return self._reply() or Reply(change=None if task.form.dry_run else Change(), waiting=_NO_OUTPUT)

    def catalog_namespace(self) -> str:
        return f"databricks://{DatabricksHook(self.databricks_conn_id).host}"

    def is_job_active(self, status: str) -> bool:
        """A try that finds the run of a lost worker still going waits for it, unless it is being cancelled."""
        return super().is_job_active(status) and not status.startswith("TERMINATING")

    def is_job_succeeded(self, status: str) -> bool:
        """An earlier success never stands in for this try: a cleared task must really run."""
        return False

    def _reply(self) -> Reply | None:
        """Copies the run's output into the task's log, which the provider does not."""
        assert self.run_id
        hook = DatabricksHook(self.databricks_conn_id, retry_limit=self.databricks_retry_limit)
        output = hook.get_run_output(hook.get_run(self.run_id)["tasks"][-1]["run_id"])
        logs, trace, error = (output.get(part, "").split("\n") for part in ("logs", "error_trace", "error"))
        reply = next(filter(None, map(Reply.on_line, [*logs, *error, *trace])), None)
        for line in logs if reply else [*logs, *trace, *error]:  # with a reply, the error only carried it
            if line and not Reply.on_line(line):
                self.log.info("%s", line)
        return reply


def _request(task: Task, try_number: int) -> dict[str, Any]:
    settings = task.config.airflow
    wheel_task = {"package_name": "clinical_scd2", "entry_point": "task", "named_parameters": {"task": task.encode()}}
    for_task, for_run = _compute(settings)
    return {
        "run_name": f"scd2_{task.config.name} {task.name} {task.date}",
        # Databricks answers a known token with its run: the same for a repeated request, new for each try.
        "idempotency_token": sha256(f"{task.run_id} {task.name} {try_number}".encode()).hexdigest(),
        "timeout_seconds": settings.timeout_minutes * 60,
        "tasks": [{"task_key": task.name, "python_wheel_task": wheel_task, **for_task}],
        **for_run,
        **settings.run,
    }


def _compute(settings: AirflowSettings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Where the wheel runs: the fields of the task, and those of the run."""
    wheels = [*settings.more_wheels, settings.wheel]
    libraries = [{"whl": wheel} for wheel in wheels]
    if settings.cluster_id:
        return {"existing_cluster_id": settings.cluster_id, "libraries": libraries}, {}
    if settings.new_cluster:
        return {"new_cluster": settings.new_cluster, "libraries": libraries}, {}
    serverless = {"environment_version": settings.environment_version, "dependencies": wheels}
    return {"environment_key": "scd2"}, {"environments": [{"environment_key": "scd2", "spec": serverless}]}
