"""A stage as one spark-submit: on the worker's own cores, or on the cluster that a connection names."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.hooks.spark_submit import SparkSubmitHook
from airflow.sdk import BaseHook, Connection, Context
from airflow.sdk.exceptions import AirflowException

from clinical_scd2.job.protocol import Reply, Task
from clinical_scd2.runtime.jars import delta_jars
from clinical_scd2.runtime.launch import DELTA_CONF, local_launch
from clinical_scd2.shipped import SUBMIT_SCRIPT
from clinical_scd2_airflow.operators.output import JobOutput
from clinical_scd2_airflow.operators.stage import StageOperator

_SIDE_BY_SIDE = 3  # expire, insert and preserve share the worker's memory


class SparkSubmitStageOperator(StageOperator):
    _submit: "_Submit | None" = None

    def run_job(self, task: Task, context: Context) -> Reply:
        conn_id = self.spec.airflow.connection
        conf = self.spec.airflow.spark_conf or {}
        self._submit = _Submit(
            **(_on_cluster(conn_id, conf) if conn_id else _on_worker(self.home, conf)),
            name=f"{self.dag_id}.{self.task_id}",
            application_args=[f"--task={task.encode()}"],
            deploy_mode="client",  # the reply comes on the driver's stdout
        )
        return self._submit.run()

    def on_kill(self) -> None:
        if self._submit:
            self._submit.on_kill()


def _on_worker(home: Path, own_conf: dict[str, Any]) -> dict[str, Any]:
    launch = local_launch(home, share=_SIDE_BY_SIDE)
    conf = launch.conf | own_conf
    return {
        "connection": Connection(conn_id="local", conn_type="spark", host=conf.pop("spark.master")),
        "conf": conf,
        "env": launch.env,
        "spark_binary": str(launch.spark_submit),
    }


def _on_cluster(conn_id: str, own_conf: dict[str, Any]) -> dict[str, Any]:
    brings_delta = "spark.jars" in own_conf or "spark.jars.packages" in own_conf
    jars = {} if brings_delta else {"spark.jars": ",".join(map(str, delta_jars()))}
    return {
        # Looked up here, where a missing one raises: the provider would fall back to yarn.
        "connection": BaseHook.get_connection(conn_id),
        "conf": DELTA_CONF | jars | own_conf,
        # The driver runs in this Python, which has the package. A cluster's own spark-submit comes before pip's.
        "env": {
            "PYSPARK_DRIVER_PYTHON": sys.executable,
            "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
        },
    }


class _Submit(SparkSubmitHook):
    """The provider's hook, with its connection handed in and the job's reply read out."""

    def __init__(self, connection: Connection, env: dict[str, str], **kwargs: Any) -> None:
        self._given_connection = connection
        self._process_env = os.environ | env
        self._output = JobOutput()
        super().__init__(**kwargs)

    def get_connection(self, conn_id: str) -> Connection:  # type: ignore[override]
        return self._given_connection

    def run(self) -> Reply:
        with suppress(AirflowException):  # it holds only the exit code, as text
            self.submit(str(SUBMIT_SCRIPT), env=self._process_env)
        assert self._submit_sp
        return self._output.result(self._submit_sp.returncode)

    def _process_spark_submit_log(self, itr: Iterator[Any]) -> None:
        super()._process_spark_submit_log(self._output.log_lines(itr))
