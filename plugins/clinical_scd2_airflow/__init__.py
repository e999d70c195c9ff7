"""Airflow operators for the stages of clinical-scd2."""
