"""At the grain of timestamps each kind of master gives its times, and a run takes in what is up to its own moment."""

import os
from datetime import UTC, date, datetime, timedelta
from itertools import count

import pytest

from clinical_scd2.job.protocol import ALL_TASKS, Task
from clinical_scd2.job.task import run_task
from clinical_scd2.ledger.store import Store
from support.masters import COLUMNS, append, at, refusal, warnings, write_parquet
from support.moments import TIMED, timed_versions
from support.site import OPEN, april, write_rows

BASELINE = "2025-12-31 23:00"
STATES = {
    at(10, 9): {"S-1": 100, "S-2": 5},
    at(11, 8): {"S-1": 110, "S-2": 5},
    at(11, 10): {"S-1": 120},
    at(11, 14): {"S-1": 100, "S-2": 5},
}
VERSIONS = [
    ("S-1", 100, BASELINE, "04-11 08:00"),
    ("S-1", 110, "04-11 08:00", "04-11 10:00"),
    ("S-1", 120, "04-11 10:00", "04-11 14:00"),
    ("S-1", 100, "04-11 14:00", OPEN),
    ("S-2", 5, BASELINE, "04-11 10:00"),
    ("S-2", 5, "04-11 14:00", OPEN),
]
FEED = {"sequence_by": "seq", "date_column": "at", "delete_column": "op", "delete_values": ["D"]}


@pytest.fixture
def site(site):
    site.configure(**TIMED | {"gold": None, "log": None})
    return site


def rows_of(state):
    return [(study, budget, "A") for study, budget in state.items()]


def exports(site):
    site.configure(master=None)
    for when, state in STATES.items():
        write_rows(
            site.home / f"exports/study/m_{when:%Y-%m-%dT%H%M}Z.csv", [("id", "budget", "status"), *rows_of(state)]
        )


def commit(site, when, rows):
    site.write_table(rows)
    os.utime(max(site.folder("p.master").glob("_delta_log/*.json")), (when.timestamp(),) * 2)
    if site.tables.engine == "spark":
        site.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()


def commits(site):
    for when, state in STATES.items():
        commit(site, when, rows_of(state))


def snapshots(site):
    site.configure(snapshot_column="at")
    site.write_table(
        [(*row, when) for when, state in STATES.items() for row in rows_of(state)], f"{COLUMNS}, at timestamp"
    )


def send(site, events):
    append(site, events, f"{COLUMNS}, at string, seq bigint, op string")


def feed(site):
    site.configure(feed=FEED)
    sequence = count()
    send(site, [
        (study, state.get(study), "A", when.isoformat(), next(sequence), "U" if study in state else "D")
        for when, state in STATES.items()
        for study in ("S-1", "S-2")
    ])  # fmt: skip


def dag_run(site, moment):
    config = site.dim.config
    task = Task(
        config=config, home=str(site.home), name=ALL_TASKS, run_id=str(moment), date=config.day_of(moment), at=moment
    )
    assert not run_task(Store(site.spark, config, site.home), Task.decode(task.encode())).attention


@pytest.mark.parametrize("master", [exports, commits, snapshots, feed])
def test_each_kind_gives_its_times_up_to_the_runs_moment(site, master):
    master(site)
    dag_run(site, at(10, 12))
    dag_run(site, at(11, 9))
    assert timed_versions(site.dim.history()) == [
        VERSIONS[0],
        ("S-1", 110, "04-11 08:00", OPEN),
        ("S-2", 5, BASELINE, OPEN),
    ]
    assert len(site.dim.run("2026-04-11T12:00").taken.states) == 1
    site.dim.run()
    assert timed_versions(site.dim.history()) == VERSIONS
    assert not site.dim.run(at(11, 9)).taken.states
    assert not site.dim.run().changed
    assert not site.dim.replay().index.withdrawn


def test_a_backfill_gives_the_history_of_runs_in_order(site):
    commits(site)
    dag_run(site, at(11, 15))
    dag_run(site, at(10, 10))
    assert timed_versions(site.dim.history()) == VERSIONS


def test_a_copy_of_the_table_does_not_go_through_its_past_again(site):
    commits(site)
    site.dim.run(april(10))
    site.dim.run()
    for number, file in enumerate(sorted(site.folder("p.master").glob("_delta_log/*.json"))):
        os.utime(file, (at(20).timestamp() + number,) * 2)
    commit(site, at(21), rows_of({"S-1": 100, "S-2": 6}))
    site.dim.run()
    assert timed_versions(site.dim.history()) == [
        *VERSIONS[:-1],
        ("S-2", 5, "04-11 14:00", "04-21 09:00"),
        ("S-2", 6, "04-21 09:00", OPEN),
    ]
    assert not site.dim.run().changed


def test_a_bad_commit_is_skipped_once_a_good_one_follows_on_its_day(site):
    for hour, rows in ((8, [("S-1", 1, "A")]), (9, [("S-1", 2, "A"), ("S-1", 3, "A")]), (10, [("S-1", 4, "A")])):
        commit(site, at(11, hour), rows)
    site.dim.run(april(11))
    assert timed_versions(site.dim.history()) == [("S-1", 1, BASELINE, "04-11 10:00"), ("S-1", 4, "04-11 10:00", OPEN)]


def test_an_export_outranks_the_table_from_its_time_to_the_end_of_its_day(site):
    commits(site)
    site.dim.run(april(10))
    site.dim.run()
    site.dim.load(site.export("2026-04-11T0900Z", rows_of({"S-1": 115, "S-2": 5})))
    assert timed_versions(site.dim.history())[1:4] == [
        ("S-1", 110, "04-11 08:00", "04-11 09:00"),
        ("S-1", 115, "04-11 09:00", "04-11 22:00"),
        ("S-1", 100, "04-11 22:00", OPEN),
    ]
    assert not site.dim.run().changed


def test_an_export_of_a_later_time_is_refused(site):
    site.configure(master=None)
    soon = datetime.now(UTC) + timedelta(minutes=5)
    assert "in the future" in refusal(lambda: site.dim.load(site.export(f"{soon:%Y-%m-%dT%H%M}Z", [("S-1", 1, "A")])))


@pytest.mark.both_engines
def test_a_feeds_rows_on_the_zones_clock_keep_their_sequence_when_the_clocks_change(site):
    site.configure(feed=FEED)
    times = ["03-28 12:00", "03-29 02:30", "03-29 04:00", "10-25 02:50", "10-25 02:10", "10-25 03:00"]
    send(site, [("S-1", number, "A", f"2026-{time}", number, "U") for number, time in enumerate(times)])
    site.dim.run()
    assert [row[1:3] for row in timed_versions(site.dim.history())] == [
        (0, BASELINE),
        (1, "03-29 01:30"),  # the clocks skip 02:30
        (2, "03-29 02:00"),
        (4, "10-25 00:10"),  # they show 02:10 twice, and nothing says that this is the second time
        (5, "10-25 02:00"),
    ]


def test_a_feeds_late_row_for_a_closed_day_changes_no_moment_of_it(site):
    feed(site)
    site.dim.run()
    site.dim.close(april(11), reason="signed")
    send(site, [("S-3", 7, "A", "2026-04-11T09:00Z", 99, "U")])
    assert warnings(site.dim.run()) == ["late_for_closed_day"]
    assert timed_versions(site.dim.history()) == [*VERSIONS, ("S-3", 7, "04-11 22:00", OPEN)]


def test_a_table_of_last_rows_goes_on_from_its_first_reading(site):
    site.configure(feed={"format": "fivetran"})
    schema = f"{COLUMNS}, _fivetran_synced timestamp, _fivetran_deleted boolean"
    site.write_table([("S-1", 1, "A", at(10, 8), False), ("S-2", 1, "A", at(10, 9), False)], schema)
    site.dim.run(april(10))
    site.write_table([("S-1", 2, "A", at(11, 8), False), ("S-2", 2, "A", at(11, 12), False)], schema)
    site.dim.run(at(11, 9))
    site.dim.run(at(11, 13))
    assert [row[2] for row in timed_versions(site.dim.history())] == [BASELINE, "04-11 08:00", BASELINE, "04-11 12:00"]


def test_too_many_times_are_refused(site, monkeypatch):
    for module in ("source", "dated_rows"):
        monkeypatch.setattr(f"clinical_scd2.intake.master.table.{module}.MOST_TIMES", 3)
    feed(site)
    assert "more than 3 different times" in refusal(site.dim.run)


def test_a_table_without_a_past_has_the_time_at_which_it_was_read(site):
    moments = []
    for budget in (1, 2):
        write_parquet(site.folder("p.master") / "all.parquet", id=["S-1"], budget=[budget], status=["A"])
        moments.append(datetime.now(UTC))
        dag_run(site, moments[-1])
    first, second = site.dim.replay().index.states
    assert moments[0] < first.at < moments[1] < second.at
    assert [row[1] for row in timed_versions(site.dim.history())] == [1, 2]


def test_adopt_keeps_the_versions_within_a_day(site):
    site.configure(master=None, baseline_date=date(2025, 1, 1))
    old = [
        ("S-1", 1, "A", "2026-04-10 09:00:00", "2026-04-11 09:59:59"),
        ("S-1", 2, "A", "2026-04-11 10:00:00", "2026-04-11 12:00:00"),
        ("S-1", 3, "A", "2026-04-11 13:00:00", None),
        ("S-2", 4, "A", "2026-04-10 09:00:00", "2026-04-10 23:59:59"),
    ]
    site.write_table(old, f"{COLUMNS}, since string, until string", name="p.old")
    site.dim.adopt(
        "p.old", "since", "until", end_inclusive=False, master=site.export("2026-04-11T1500", [("S-1", 3, "A")])
    )
    assert timed_versions(site.dim.history()) == [
        ("S-1", 1, "04-10 07:00", "04-11 08:00"),
        ("S-1", 2, "04-11 08:00", "04-11 10:00"),
        ("S-1", 3, "04-11 11:00", OPEN),
        ("S-2", 4, "04-10 07:00", "04-10 22:00"),
    ]
    site.dim.verify()
