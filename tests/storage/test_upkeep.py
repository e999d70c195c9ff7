"""Backups, restores and vacuuming, of tables in folders and in a catalog. test_bucket.py has those in a bucket."""

import os
import shutil
import time

import pytest

from clinical_scd2 import InputError, Scd2Error
from clinical_scd2.ledger import backup
from clinical_scd2.run import upkeep
from support.command import Command
from support.site import OPEN, april, slow

STUDIES = [("S-1", 100, "A"), ("S-2", 200, "A")]


def add(site, day, amount):
    return site.dim.run(workbooks=site.file(f"a_2026-04-{day:02}.csv", ("id", "budget"), ("S-1", amount)))


@pytest.fixture
def closed(site):
    site.configure(master=None, gold="p.gold", log="p.log")
    site.dim.load(site.export(april(1), STUDIES))
    add(site, 5, 10)
    site.seal = site.dim.close(april(6), "signed").seal
    site.backups = site.home.parent / "back [up]"
    return site


def test_a_backup_grows_by_what_is_new_and_makes_all_tables_again(closed):
    assert closed.dim.backup(closed.backups).copied == 3
    closed.dim.load(closed.export(april(8), [(*row, "new") for row in STUDIES], ("id", "budget", "status", "area")))
    add(closed, 10, 7)
    assert [closed.dim.backup(closed.backups).copied for _ in range(2)] == [2, 0]
    before = closed.history(), closed.log("op", "value", "recorded_at")

    shutil.rmtree(closed.home)
    closed.home.mkdir()
    closed.configure()
    closed.dim.restore(closed.backups)
    assert (closed.history(), closed.log("op", "value", "recorded_at")) == before
    closed.dim.verify(closed.seal)
    assert add(closed, 12, 1).net_change == {"budget": 1}


def test_a_run_during_a_backup_is_left_out_whole(closed, monkeypatch):
    rows_of = backup._rows_of
    with monkeypatch.context() as patch:
        patch.setattr(backup, "_rows_of", lambda *given: add(closed, 10, 7) and rows_of(*given))
        assert closed.dim.backup(closed.backups).last.sequence == 3
    closed.dim.restore(closed.backups, confirm=True)
    assert closed.history("id", "budget")[1] == ("S-1", 110, "04-05", "open")
    assert closed.table("p.history_ledger").where("kind = 'edit'").count() == 1


def test_a_restore_over_a_newer_store_lists_what_it_would_lose(closed, monkeypatch, capsys):
    scd2 = Command(closed, monkeypatch, capsys)
    assert scd2.records("backup", closed.backups)[0]["sha256"] == closed.seal
    add(closed, 10, 7)
    closed.dim.backup(newer := closed.home.parent / "newer")
    closed.dim.close(april(11), "signed too")
    commits = closed.commits()

    closed.configure(compare_cols=["budget"])
    assert "its past must stay" in scd2("restore", closed.backups, "--yes").err
    closed.configure(compare_cols=["budget", "status"])
    ended = scd2("restore", closed.backups)
    assert (ended.code, closed.commits()) == (2, commits)
    assert "UTC: a_2026-04-10.csv)\n  commit 5 (close by" in ended.err
    assert scd2("restore", closed.backups, "--yes").code == 0
    assert add(closed, 10, 8).net_change == {"budget": 8}
    closed.dim.verify(closed.seal)
    assert closed.tables.properties("p.history_ledger")["delta.appendOnly"] == "true"
    with pytest.raises(InputError, match="which this ledger lacks"):
        closed.dim.backup(newer)


@pytest.mark.parametrize(
    ("table", "pattern"),
    [
        ("p.history_ledger", "*.parquet"),
        ("p.history_ledger", "_delta_log/*1.json"),
        ("p.history", "_delta_log/*0.json"),
    ],
)
def test_a_damaged_table_is_restored_once_that_is_confirmed(closed, table, pattern):
    closed.dim.backup(closed.backups)
    before = closed.history()
    min(closed.folder(table).glob(pattern)).write_bytes(b'{"metaData" "commitInfo"')
    with pytest.raises(InputError, match="would lose"):
        closed.dim.restore(closed.backups)
    closed.dim.restore(closed.backups, confirm=True)
    assert closed.history() == before
    closed.dim.verify(closed.seal)


def test_a_backup_of_another_ledger_is_never_put_over_this_one(closed):
    closed.dim.backup(closed.backups)
    closed.configure(history="p.other", gold=None, log=None)
    closed.dim.load(closed.export(april(1), STUDIES))
    with pytest.raises(InputError, match="does not belong to the ledger in this backup"):
        closed.dim.restore(closed.backups, confirm=True)


@pytest.mark.parametrize("spark", ["sail", slow("spark")], indirect=True, scope="session")
def test_vacuum_frees_only_what_was_replaced_long_enough_ago(closed):
    add(closed, 10, 7)
    before = closed.history(), closed.history(known_at=closed.dim.replay().index.commits[1].at)
    assert set(closed.dim.vacuum().values()) == {0}
    assert closed.dim.vacuum(older_than=0)["p.history"] > 0
    assert (closed.history(), closed.history(known_at=closed.dim.replay().index.commits[1].at)) == before
    assert not closed.dim.run().changed
    closed.dim.verify(closed.seal)


def test_regular_upkeep_vacuums_too(closed, monkeypatch):
    forgotten = closed.folder("p.history") / "part-forgotten.parquet"
    forgotten.write_bytes(b"replaced before the last checkpoint")
    for file in closed.home.glob("warehouse/p/*/*.parquet"):
        os.utime(file, (time.time() - 9 * 86400,) * 2)
    monkeypatch.setattr(upkeep, "COMPACT_EVERY", 4)
    monkeypatch.setattr(upkeep, "_USUAL_RETENTION", upkeep.dt.timedelta(0))
    version = closed.tables.commits("p.history")[-1].version
    add(closed, 10, 7)
    assert not forgotten.exists()
    assert len(closed.tables.read("p.history", version).collect()) == 3  # a query that began just before
    closed.dim.verify(closed.seal)


@pytest.mark.slow
@pytest.mark.both_engines
def test_a_store_goes_on_when_the_engine_has_deleted_its_old_delta_log(closed):
    log = closed.folder("p.history_ledger") / "_delta_log"
    believed = closed.dim.replay().index.commits[0].at
    for day in (11, 12, 13):
        add(closed, day, day)
    for file in closed.home.glob("warehouse/p/*/_delta_log/*"):
        os.utime(file, (file.stat().st_mtime - 45 * 86400,) * 2)
    if closed.tables.engine == "spark":
        closed.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    for day in (14, 15, 16, 17, 18):
        add(closed, day, day)

    assert not (log / f"{0:020}.json").exists()
    assert closed.history()[-2] == ("S-1", 100 + 10 + sum(range(11, 19)), "A", "04-18", OPEN)
    assert closed.history(known_at=believed) == [(*study, "01-01", OPEN) for study in STUDIES]
    assert not closed.dim.run().changed
    closed.dim.verify(closed.seal)


@pytest.mark.slow
@pytest.mark.spark_only
def test_in_a_catalog(site, monkeypatch):
    site.spark.sql("CREATE DATABASE kept")
    site.configure(master=None, history="kept.history", warehouse="catalog")
    site.dim.load(site.export(april(1), STUDIES))
    add(site, 5, 10)
    rows_of = backup._rows_of
    with monkeypatch.context() as patch:
        patch.setattr(backup, "_rows_of", lambda *given: add(site, 10, 7) and rows_of(*given))
        site.dim.backup(site.home / "backups")
    with pytest.raises(InputError, match="a_2026-04-10.csv"):
        site.dim.restore(site.home / "backups")
    site.dim.restore(site.home / "backups", confirm=True)
    assert add(site, 10, 8).net_change == {"budget": 8}
    with pytest.raises(InputError, match="Give more days"):
        site.dim.vacuum(older_than=0)
    assert site.dim.vacuum(older_than=1) == {"kept.history_ledger": None, "kept.history": None}

    site.spark.sql("ALTER TABLE kept.`history` ADD CONSTRAINT small CHECK (budget < 1000)")
    with pytest.raises(Scd2Error, match="Drop the constraint and run this again, or `scd2 retract`"):
        add(site, 12, 5000)
    site.dim.retract("a_2026-04-12.csv", "too large")
    site.dim.verify()
    site.spark.sql("DROP DATABASE kept CASCADE")
