"""Makes Airflow's processes wait for each other on SQLite. Airflow imports this for CONNECT_ARGS."""

import sqlite3

from sqlalchemy import Connection, Engine, event

CONNECT_ARGS = {"timeout": 60}


@event.listens_for(Engine, "savepoint")
def _lock_before_reading(connection: Connection, name: str | None) -> None:
    """A backfill reads and then writes in a savepoint. If the scheduler wrote between, SQLite would not wait."""
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection) and not driver.in_transaction:
        driver.execute("BEGIN IMMEDIATE")
