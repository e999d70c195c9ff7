import pytest

from airflow_dag.plain_airflow import airflow
from clusters.spark_servers import connect_server

__all__ = ["airflow"]


@pytest.fixture(scope="package")
def connect(tmp_path_factory):
    """The port of a real Spark Connect server."""
    with connect_server(tmp_path_factory.mktemp("connect")) as port:
        yield port
