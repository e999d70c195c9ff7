"""A stage as a Spark Connect client: no JVM starts on the worker."""

import os
import subprocess
import sys

from airflow.providers.apache.spark.hooks.spark_connect import SparkConnectHook
from airflow.sdk import Context

from clinical_scd2.job.protocol import Reply, Task
from clinical_scd2_airflow.operators.output import JobOutput
from clinical_scd2_airflow.operators.stage import StageOperator


class SparkConnectStageOperator(StageOperator):
    _client: "subprocess.Popen[str] | None" = None

    def run_job(self, task: Task, context: Context) -> Reply:
        server = SparkConnectHook(self.spec.airflow.connection or SparkConnectHook.default_conn_name)
        output = JobOutput()
        self._client = subprocess.Popen(
            [sys.executable, "-m", "clinical_scd2.job.task", f"--task={task.encode()}"],
            env=os.environ | {"SPARK_REMOTE": server.get_connection_url()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for line in output.log_lines(self._client.stdout or ()):
            self.log.info("%s", line)
        return output.result(self._client.wait())

    def on_kill(self) -> None:
        if self._client:
            self._client.kill()
