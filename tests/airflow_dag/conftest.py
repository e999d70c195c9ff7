import pytest

from airflow_dag.plain_airflow import airflow
from airflow_dag.scripted_job import ScriptedJob

__all__ = ["airflow"]


@pytest.fixture
def job(airflow, tmp_path):
    return ScriptedJob(airflow, tmp_path)
