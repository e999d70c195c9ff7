"""One master, delivered in each of the ways that a master can come. A state is `{id: (budget, status)}`."""

import os
from datetime import UTC, datetime
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2 import InputError
from support.site import write_rows

COLUMNS = "id string, budget int, status string"
FEED = {"sequence_by": "seq", "date_column": "day", "delete_column": "op", "delete_values": ["D"]}
FEED_COLUMNS = f"{COLUMNS}, day date, seq bigint, op string"


def rows_of(state):
    return [(study, *values) for study, values in state.items()]


def append(site, rows, schema, name="p.master"):
    df = site.spark.createDataFrame(rows, schema).coalesce(1)
    site.tables.append(name, df, {"mergeSchema": "true"}) if site.tables.exists(name) else site.tables.create(
        name, df, {}
    )


def backdate(site, day):
    """Moves the master's commits of just now to noon of `day`."""
    now = datetime.now(UTC).timestamp()
    noon = datetime(day.year, day.month, day.day, 12, tzinfo=UTC).timestamp()
    for file in sorted(site.folder("p.master").glob("_delta_log/*.json")):
        if abs(file.stat().st_mtime - now) < 3600:
            os.utime(file, (noon + int(file.stem), noon + int(file.stem)))
    if site.tables.engine == "spark":
        site.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()


class Exports:
    def __init__(self, site):
        self.site, self.folder = site, site.home / "exports" / "study"
        site.configure(master=None)

    def put(self, day, rows):
        return write_rows(self.folder / f"master_{day}.csv", [("id", "budget", "status"), *rows])


class Snapshots:
    def __init__(self, site):
        self.site, self._dates = site, {}
        site.configure(snapshot_column="as_of")

    def put(self, day, rows):
        self._dates[day] = rows
        everything = [(*row, day) for day, rows in self._dates.items() for row in rows]
        self.site.write_table(everything, f"{COLUMNS}, as_of date")


class Feed:
    def __init__(self, site):
        self.site, self._said, self._sequence = site, {}, count(1)
        site.configure(feed=FEED)

    def put(self, day, rows):
        """Only what differs from the state before. Days come in order."""
        state = {study: tuple(values) for study, *values in rows}
        self.send(self.events(day, self._said, state))
        self._said = state

    def events(self, day, before, state):
        changed = [(study, *values, "U") for study, values in state.items() if before.get(study) != values]
        deleted = [(study, None, None, "D") for study in before if study not in state]
        return [(*row[:3], day, next(self._sequence), row[3]) for row in changed + deleted]

    def send(self, events):
        append(self.site, events, FEED_COLUMNS)


class Overwritten:
    def __init__(self, site):
        self.site = site

    def put(self, day, rows):
        self.site.write_table(rows, on=day)


class Merged:
    """A Delta table with its change data feed on. It needs Spark."""

    def __init__(self, site):
        self.site = site

    def put(self, day, rows):
        site, df = self.site, self.site.spark.createDataFrame(rows, COLUMNS).coalesce(1)
        if site.tables.exists("p.master"):
            df.distinct().createOrReplaceTempView("wanted")
            site.sql(
                """MERGE INTO $table t USING wanted s ON t.id = s.id
                WHEN MATCHED AND NOT (t.budget, t.status) <=> (s.budget, s.status) THEN UPDATE SET *
                WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE""",
                "p.master",
            )
        else:
            site.tables.create("p.master", df.distinct(), {"delta.enableChangeDataFeed": "true"})
        backdate(site, day)


def at(day, hour=9, minute=0):
    return datetime(2026, 4, day, hour, minute, tzinfo=UTC)


def refusal(action):
    with pytest.raises(InputError) as refused:
        action()
    return str(refused.value)


def warnings(summary):
    return [finding.code for finding in summary.findings if finding.severity == "warning"]


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        pq.write_table(pa.table(columns), stream)
    return path
