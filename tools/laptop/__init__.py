"""A private Airflow on SQLite, for `make demo` and `make airflow`."""
