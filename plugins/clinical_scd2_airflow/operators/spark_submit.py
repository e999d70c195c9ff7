"""A task as one spark-submit: on the worker's own cores, or on the cluster that a connection names."""

import os
import sys
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.hooks.spark_submit import SparkSubmitHook
from airflow.sdk import BaseHook, Connection

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location
from clinical_scd2.runtime.jars import delta_jars
from clinical_scd2.runtime.launch import DELTA_CONF, local_launch
from clinical_scd2.shipped import SUBMIT_SCRIPT
from clinical_scd2.storage.warehouse import data_places
from clinical_scd2_airflow.operators.worker import WorkerJobOperator

_SIDE_BY_SIDE = 3  # expire, insert and preserve share the worker's memory


class SparkSubmitJobOperator(WorkerJobOperator):
    _submit: SparkSubmitHook | None = None

    def run_process(self, arguments: list[str]) -> None:
        conn_id = self.config.airflow.connection
        conf = self.config.airflow.spark_conf or {}
        settings = _on_cluster(conn_id, conf) if conn_id else _on_worker(self.config, self.home, conf)
        env = os.environ | settings.pop("env")
        self._submit = _Submit(
            **settings,
            name=f"{self.dag_id}.{self.task_id}",
            application_args=arguments,
            deploy_mode="client",  # the driver writes its reply on the worker's disk
        )
        self._submit.submit(str(SUBMIT_SCRIPT), env=env)

    def on_kill(self) -> None:
        if self._submit:
            self._submit.on_kill()


def _on_worker(config: Config, home: Location, own_conf: dict[str, Any]) -> dict[str, Any]:
    places = data_places(config, home)
    launch = local_launch(home, _SIDE_BY_SIDE, places, [*places, config.runs_folder(home), config.exports_folder(home)])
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
    """The provider's hook, with its connection handed in."""

    def __init__(self, connection: Connection, **kwargs: Any) -> None:
        self._given_connection = connection
        super().__init__(**kwargs)

    def get_connection(self, conn_id: str) -> Connection:  # type: ignore[override]
        return self._given_connection
