"""A home, a configuration and the files that users would put there."""

import csv
import json
import os
import sys
import uuid
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from openpyxl import Workbook

from clinical_scd2 import Dimension
from clinical_scd2.storage.engines.choose import engine_of
from clinical_scd2.storage.tables import Tables

SCD2 = str(Path(sys.executable).with_name("scd2"))
REGISTRY_CONFIG = Path(__file__).with_name("registry.toml")
OPEN = "open"
TODAY = datetime.now(UTC).date()
SETTINGS = {
    "name": "study",
    "master": "p.master",
    "history": "p.history",
    "keys": ["id"],
    "compare_cols": ["budget", "status"],
    "additive_cols": ["budget"],
    "baseline_date": date(2026, 1, 1),
    "types": {"budget": "int"},
}


def slow(*values):
    """Return a case of a parametrized test that only `make test-slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def april(day):
    return date(2026, 4, day)


def ago(days):
    return TODAY - timedelta(days=days)


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)} = {toml_value(each)}" for name, each in value.items()) + "}"
    return value.isoformat() if isinstance(value, date) else json.dumps(value)


def write_rows(path, rows):
    """Write a CSV file, or a workbook with the sheet Changes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(rows)
    else:
        book = Workbook()
        book.active.title = "Changes"
        for row in rows:
            book.active.append(row)
        book.save(path)
    return path


def versions(df, *columns):
    """Return sorted tuples of `columns`, start and end. Days of 2026 read as MM-DD."""

    def short(day):
        return OPEN if day == date.max else day.isoformat().removeprefix("2026-")

    rows = df.collect()
    assert all(row.is_active_flag == (row.effective_end_date == date.max) for row in rows)
    rows.sort(key=lambda row: (row[columns[0]], row.effective_start_date, str(row)))
    return [
        (*(row[name] for name in columns), short(row.effective_start_date), short(row.effective_end_date))
        for row in rows
    ]


class Site:
    def __init__(self, spark, home, **settings):
        self.spark = spark
        self.home = home
        self.config = home / "study.toml"
        self.inbox = home / "inbox" / "study"
        self.inbox.mkdir(parents=True, exist_ok=True)
        self.settings = dict(SETTINGS)
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        lines = [f"{name} = {toml_value(value)}" for name, value in self.settings.items() if value is not None]
        self.config.write_text("\n".join(lines), encoding="utf-8")
        self.dim = Dimension.open(self.config, self.home, self.spark)

    def export(self, day, rows, header=("id", "budget", "status")):
        return write_rows(self.home / "exports" / f"master_{day}.csv", [header, *rows])

    def workbook(self, name, *rows):
        return write_rows(self.inbox / name, rows)

    def file(self, name, *rows):
        return write_rows(self.home / "files" / name, rows)

    def folder(self, table):
        return self.home.joinpath("warehouse", *table.split("."))

    @property
    def tables(self):
        return Tables(self.spark, self.home / "warehouse")

    def table(self, name):
        return self.tables.read(name)

    def sql(self, statement, table="p.history"):
        """Run SQL on `$table`. Sail has no DESCRIBE HISTORY or DETAIL, OPTIMIZE or VACUUM, and needs a named table."""
        name = self.tables.sql_name(table)
        if self.tables.engine == "sail":
            name, place = f"t{uuid.uuid4().hex}", engine_of(self.spark).path(self.folder(table))
            self.spark.sql(f"CREATE TABLE {name} USING delta LOCATION '{place}'")
        return self.spark.sql(statement.replace("$table", name))

    def write_table(self, rows, schema="id string, budget int, status string", on=None, name="p.master"):
        """Overwrite a Delta table, as if at noon `on` a day: a commit's time is its file's."""
        df = self.spark.createDataFrame(rows, schema).coalesce(1)
        self.tables.replace(name, df) if self.tables.exists(name) else self.tables.create(name, df, {})
        if on:
            noon = datetime(on.year, on.month, on.day, 12, tzinfo=UTC).timestamp()
            os.utime(max(self.folder(name).glob("_delta_log/*.json")), (noon, noon))
            if self.tables.engine == "spark":
                self.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()

    def commits(self):
        """List every commit of every table."""
        return sorted(str(path.relative_to(self.home)) for path in self.home.glob("warehouse/*/*/_delta_log/*.json"))

    def history(self, *columns, **when):
        return versions(self.dim.history(**when), *(columns or ("id", "budget", "status")))

    def log(self, *columns, where="op != 'open'"):
        entries = self.dim.log().where(where).orderBy("id", "effective_date", "position", "column", "recorded_at")
        return [tuple(row) for row in entries.select(*columns).collect()]

    def command(self, *arguments):
        return [SCD2, "--config", str(self.config), "--home", str(self.home), *map(str, arguments)]
