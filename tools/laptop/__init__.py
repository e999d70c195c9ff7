"""A private Airflow on SQLite and the web app, for `make demo`, `make airflow` and `make web`."""
