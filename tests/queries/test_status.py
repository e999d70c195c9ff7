"""`status` tells all that waits, and a master that has gone quiet is one of those things."""

import shutil
import subprocess
import sys

import pytest

from clinical_scd2 import Dimension, InputError
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import records_without_engine
from support.site import TODAY, ago

ADD = ("id", "budget (add)")
ROWS = [("S-1", 1000, "Active"), ("S-2", 2000, "Active")]


def test_all_that_waits_is_told_without_an_engine(site, monkeypatch):
    site.configure(master=None, exports="exports", approval={"above": 5000})
    site.export(ago(9), ROWS)
    site.dim.run()
    seal = site.dim.close(ago(9), "signed").seal
    quiet = site.dim.status()
    assert (quiet.master_last_seen, quiet.last_close, quiet.seal, quiet.needs_a_person) == (ago(9), ago(9), seal, False)

    site.workbook(f"a_{ago(8)}.csv", ADD, ("S-1", 50))
    site.workbook(f"large_{ago(8)}.csv", ADD, ("S-2", 9000))
    bad = site.workbook(f"bad_{ago(8)}.csv", ADD, ("S-9", 1))
    site.export(ago(7), [("S-1", 1070, "Active"), ROWS[1]])
    with pytest.raises(InputError) as refused:
        site.dim.run()
    read, by_engine = records_without_engine(site.dim.config, site.home), Store(site.spark, site.dim.config, site.home)
    assert (read.index.commits, read.publications) == (
        by_engine.records().index.commits,
        by_engine.records().publications,
    )

    monkeypatch.setattr("clinical_scd2.dimension_reader.open_session", lambda *_: pytest.fail("an engine started"))
    status = Dimension.open(site.config, site.home).status()
    assert status.open_questions == [question.id for question in refused.value.summary.open_questions] != []
    assert [each.name for each in status.waiting_approvals] == [f"large_{ago(8)}.csv"]
    assert (status.refused, status.needs_a_person, status.master_is_stale) == ([bad.name], True, False)
    bad.unlink()
    assert site.dim.status().refused == []


def test_exports_that_stop_need_a_person_once_they_are_older_than_allowed(site):
    site.configure(master=None, exports="exports", max_master_age_days=7)
    site.export(ago(8), ROWS)
    assert not site.dim.run(ago(1)).needs_a_person
    summary = site.dim.run()
    assert summary.needs_a_person and f"last seen on {ago(8)}, which is 8 days ago" in summary.attention
    assert site.dim.status().master_is_stale and summary.attention in str(site.dim.status())
    site.export(ago(7), ROWS)
    assert not site.dim.run().needs_a_person and not site.dim.status().needs_a_person


def test_a_table_is_fresh_when_it_was_read_though_it_had_not_changed(site):
    site.configure(max_master_age_days=3)
    site.write_table(ROWS, on=ago(20))
    site.dim.run(ago(10))
    before = site.dim.status()
    assert (before.master_last_seen, before.master_is_stale) == (ago(10), True)
    site.dim.run(dry_run=True)
    assert site.dim.status() == before

    commits = site.commits()
    assert not site.dim.run().needs_a_person and site.commits() == commits
    site.dim.run(ago(9))  # a backfill does not make it older
    after = site.dim.status()
    assert (after.master_last_seen, after.needs_a_person, after.last_run > before.last_run) == (TODAY, False, True)


@pytest.mark.parametrize("fault", ["gone", "keys twice"])
def test_a_table_that_cannot_be_taken_in_is_not_fresh(site, fault):
    site.configure(max_master_age_days=3)
    site.write_table(ROWS, on=ago(20))
    site.dim.run(ago(10))
    if fault == "gone":
        shutil.rmtree(site.folder("p.master"))
    else:
        site.write_table([*ROWS, ("S-1", 5, "Active")], on=ago(8))
    with pytest.raises(InputError):
        site.dim.run()
    status = site.dim.status()
    assert (status.refused, status.master_is_stale) == (["p.master"], True)


def test_it_starts_no_thread_that_could_abort_the_process_at_its_end(site):
    site.dim.load(site.export(ago(9), ROWS))
    site.tables.set_properties("p.history_ledger", {"delta.checkpointInterval": "1"})
    site.dim.load(site.export(ago(8), [ROWS[0], ("S-2", 7, "Active")]))
    assert list(site.folder("p.history_ledger").glob("_delta_log/*.checkpoint.parquet"))
    program = """if True:
        import os, sys, pyarrow.parquet
        from clinical_scd2 import Dimension
        before = len(os.listdir("/proc/self/task"))
        Dimension.open(*sys.argv[1:]).status()
        print(len(os.listdir("/proc/self/task")) - before)
    """
    if sys.platform != "linux":
        pytest.skip("counts the threads in /proc")
    assert subprocess.check_output([sys.executable, "-c", program, site.config, site.home], text=True) == "0\n"
