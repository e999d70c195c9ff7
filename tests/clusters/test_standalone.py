"""The job on a real standalone master with two worker processes."""

import sys
from datetime import UTC, datetime

import pytest

from airflow_dag.plain_airflow import connection
from airflow_dag.small_dimension import AFTER_FIRST_WORKBOOK, SmallDimension
from clusters.spark_servers import standalone_cluster

SETTINGS = f"""
connection = "cluster"
one_task = true
retries = 0
[airflow.spark_conf]
"spark.pyspark.python" = "{sys.executable}"
"spark.ui.enabled" = false
"spark.sql.shuffle.partitions" = 2
"spark.databricks.delta.snapshotPartitions" = 2
"spark.driver.extraJavaOptions" = "-XX:TieredStopAtLevel=1"
"spark.executor.extraJavaOptions" = "-XX:TieredStopAtLevel=1"
"""


@pytest.mark.slow
def test_all_stages_run_on_the_executors_of_both_workers(airflow, tmp_path):
    dimension = SmallDimension(tmp_path, SETTINGS)

    with standalone_cluster(tmp_path) as master:
        env = connection("cluster", conn_type="spark", host=master) | {"SPARK_LOCAL_IP": "127.0.0.1"}
        run = airflow.run(dimension.config, dimension.home, env, logical_date=datetime(2026, 4, 11, tzinfo=UTC))

    assert (run.errors, run.state) == ([], "success")
    assert dimension.history() == AFTER_FIRST_WORKBOOK
    executor_logs = tmp_path.glob("worker-*/app-*/*/stderr")
    assert {log.parents[2].name for log in executor_logs if "Finished task" in log.read_text()} == {
        "worker-1",
        "worker-2",
    }
