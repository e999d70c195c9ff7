from airflow_dag.plain_airflow import airflow

__all__ = ["airflow"]
