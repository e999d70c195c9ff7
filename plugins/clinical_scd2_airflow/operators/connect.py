"""A task as a client of a Spark Connect server."""

import os

from airflow.providers.apache.spark.hooks.spark_connect import SparkConnectHook

from clinical_scd2_airflow.operators.python_process import PythonJobOperator


class SparkConnectJobOperator(PythonJobOperator):
    def environment(self) -> dict[str, str]:
        server = SparkConnectHook(self.config.airflow.connection or SparkConnectHook.default_conn_name)
        return os.environ | {"SPARK_REMOTE": server.get_connection_url()}
