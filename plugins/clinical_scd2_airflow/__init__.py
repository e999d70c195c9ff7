"""Airflow operators for the tasks of clinical-scd2."""
