"""The job as a client of a real Spark Connect server."""

from datetime import UTC, datetime

import pytest

from airflow_dag.plain_airflow import connection
from airflow_dag.small_dimension import AFTER_FIRST_WORKBOOK, SmallDimension
from clusters.spark_servers import remote


@pytest.mark.slow
def test_each_stage_runs_on_the_server(airflow, connect, tmp_path):
    dimension = SmallDimension(tmp_path, 'engine = "connect"\nretries = 0', remote(connect))
    env = connection("spark_connect_default", conn_type="spark_connect", host="127.0.0.1", port=connect)

    run = airflow.run(dimension.config, dimension.home, env, logical_date=datetime(2026, 4, 11, tzinfo=UTC))

    assert (run.errors, run.state) == ([], "success")
    assert dimension.history() == AFTER_FIRST_WORKBOOK
