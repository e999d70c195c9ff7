"""Rule 12: kills, retries, races, failed writes and hand edits all end in the right history."""

import errno
import os
import shutil
import signal
import subprocess
import time

import pytest

from clinical_scd2 import InputError, MismatchError
from clinical_scd2.job.protocol import TASKS, Task
from clinical_scd2.job.task import run_task
from clinical_scd2.ledger.store import Store
from clinical_scd2.run import publish, upkeep
from clinical_scd2.storage.tables import Tables
from support.site import OPEN, Site, april, slow, versions

STUDIES = [("S-1", 100, "A"), ("S-2", 200, "A")]
OLD = [("S-1", 100, "A", "01-01", OPEN), ("S-2", 200, "A", "01-01", OPEN)]
NEW = [("S-1", 100, "A", "01-01", "04-05"), ("S-1", 110, "A", "04-05", OPEN), OLD[1]]
NEWER = [NEW[0], ("S-1", 110, "A", "04-05", "04-06"), ("S-1", 111, "A", "04-06", OPEN), OLD[1]]


@pytest.fixture(scope="module")
def loaded(spark, tmp_path_factory):
    site = Site(spark, tmp_path_factory.mktemp("loaded"))
    site.dim.load(site.export(april(1), STUDIES))
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 10))
    return site.home


@pytest.fixture
def due(site, loaded):
    """A published history, and a workbook that waits in the inbox."""
    shutil.copytree(loaded, site.home, dirs_exist_ok=True)
    return site


def task(site, name, run_id="run"):
    request = Task(config=site.dim.config, home=str(site.home), name=name, run_id=run_id, date=april(10))
    return run_task(Store(site.spark, site.dim.config, site.home), request)


def start(site, *arguments):
    return subprocess.Popen(
        site.command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def kill_when(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@pytest.mark.parametrize("commits", [1, slow(2), slow(3), slow(4)])
def test_sigkill_after_each_commit(due, commits):
    """The commits are the ledger's, the history's, gold's and the receipt."""
    due.configure(gold="p.gold")
    before = len(due.commits())
    kill_when(start(due, "run"), lambda: len(due.commits()) >= before + commits)
    assert due.history() == (OLD if commits == 1 else NEW)
    due.dim.run()
    assert due.history() == NEW
    due.dim.verify()


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        "runs/**/detect_changes*",
        "warehouse/p/history_ledger/*.parquet",
        "warehouse/p/history/**/*.parquet",
    ],
)
def test_sigkill_in_the_middle_of_a_write(site, files):
    """On the first run, which also creates the tables."""
    site.write_table(STUDIES, on=april(1))
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 10))
    kill_when(start(site, "run"), lambda: subprocess_made(site, files))
    site.dim.run()
    assert site.history() == NEW


def subprocess_made(site, pattern):
    try:
        return any(site.home.glob(pattern))
    except FileNotFoundError:  # a temporary folder went while it was listed
        return False


@pytest.mark.slow
def test_three_runs_at_once_add_the_money_once(due):
    before = due.commits()
    runs = [start(due, "run") for _ in range(3)]
    outputs = [run.communicate() for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0], outputs
    assert sum("Nothing new" in stdout for stdout, _ in outputs) == 2
    assert due.history() == NEW
    assert len(due.commits()) == len(before) + 3


@pytest.mark.parametrize(("write", "calls"), [slow("append", 1), slow("merge", 1), ("append", 2)])
def test_a_failed_write_is_finished_by_the_next_run(due, monkeypatch, write, calls):
    real, seen = getattr(Tables, write), []

    def failing(*arguments):
        seen.append(write)
        if len(seen) == calls:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(*arguments)

    monkeypatch.setattr(Tables, write, failing)
    with pytest.raises(OSError, match="No space"):
        due.dim.run()
    assert due.history() == (NEW if calls == 2 else OLD)
    due.dim.run()
    assert due.history() == NEW
    assert len(list(due.folder("p.history").glob("_delta_log/*.json"))) == 2


@pytest.mark.slow
def test_a_disk_that_really_is_full(site, loaded):
    disk = site.home / "warehouse"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        shutil.copytree(loaded, site.home, dirs_exist_ok=True)
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free))
        failed = subprocess.run(site.command("run"), capture_output=True, text=True)
        assert (failed.returncode, "No space left" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
        assert site.history() == OLD
        (disk / "filler").unlink()
        site.dim.run()
        assert site.history() == NEW
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_any_task_may_be_retried_or_cleared(due):
    for name in (*TASKS[:3], "build_source", *TASKS[3:6], "expire"):
        assert not task(due, name).attention
    due.workbook("b_2026-04-06.csv", ("id", "budget"), ("S-1", 1))
    task(due, "snapshot_historical")  # cleared while the later stages' outputs are there
    task(due, "insert")
    assert task(due, "publish").change.counts["inserted"] == 2
    assert due.history() == NEWER

    commits = due.commits()
    shutil.rmtree(due.home / "runs")
    task(due, "expire")
    assert task(due, "publish").change
    assert task(due, "snapshot_historical").skip
    assert due.commits() == commits


def test_an_objection_and_a_question_come_through_the_separate_stages(due):
    due.configure(limits={"budget": {"min": 0}})
    due.workbook("b_2026-04-06.csv", ("id", "budget", "reason"), ("S-1", 10, "again?"))
    due.workbook("c_2026-04-07.csv", ("id", "budget"), ("S-2", -201))
    *_, last = [task(due, name) for name in TASKS]
    assert "c_2026-04-07.csv was not applied" in last.attention and "1 question" in last.attention
    assert due.history() == NEW
    assert "question" not in task(due, TASKS[0], "next").attention


@pytest.mark.parametrize("step", ["commit_ledger", "write_outputs"])
@pytest.mark.spark_only
def test_without_a_lock_the_loser_of_a_race_starts_again(spark, tmp_path, monkeypatch, step):
    """In a catalog there is no lock. A whole second run happens just before one step of the first."""
    spark.sql("CREATE DATABASE race")
    try:
        site = Site(spark, tmp_path, master="race.master", history="race.history")
        site.dim.load(site.export(april(1), STUDIES))
        site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 10))
        real = getattr(publish, step)

        def overtaken(*arguments):
            monkeypatch.undo()
            site.workbook("b_2026-04-06.csv", ("id", "budget"), ("S-1", 1))
            site.dim.run()
            return real(*arguments)

        monkeypatch.setattr(publish, step, overtaken)
        site.dim.run()
        assert site.history() == NEWER
        for (version,) in spark.sql("DESCRIBE HISTORY race.`history`").select("version").collect():
            seen = spark.read.option("versionAsOf", version).table("race.history")
            assert versions(seen, "id", "budget", "status") in (OLD, NEWER)
    finally:
        spark.sql("DROP DATABASE race CASCADE")


def test_verify_finds_a_hand_edit_and_the_next_run_repairs_it(due):
    due.sql("UPDATE $table SET budget = 1 WHERE id = 'S-2'")
    due.sql("INSERT INTO $table SELECT * FROM $table WHERE id = 'S-1'")
    due.sql(
        "INSERT INTO $table VALUES ('S-9', 9, 'A', DATE'2026-02-01', DATE'9999-12-31', 1, now()), "
        "(NULL, 9, 'A', NULL, NULL, 1, now())"
    )
    with pytest.raises(MismatchError) as found:
        due.dim.verify()
    assert [line.strip() for line in str(found.value).splitlines()[2:5]] == [
        'the version of "S-1" from 2026-01-01 should not be there',
        'the version of "S-2" from 2026-01-01 differs',
        'the version of "S-9" from 2026-02-01 should not be there',
    ]
    due.dim.run()
    assert due.history() == NEW

    shutil.rmtree(due.folder("p.history"))
    due.dim.run()
    assert due.history() == NEW


@pytest.mark.spark_only
def test_upkeep_joins_small_files_and_prunes_runs(due, monkeypatch):
    monkeypatch.setattr(upkeep, "COMPACT_EVERY", 2)
    due.dim.run()
    assert [
        due.sql("DESCRIBE DETAIL $table", table).first().numFiles for table in ("p.history", "p.history_ledger")
    ] == [1, 1]
    commits = due.commits()
    for _ in range(3):
        due.dim.run()
    assert due.commits() == commits
    assert len(list((due.home / "runs" / "study").glob("run-*"))) == 3
    due.dim.verify()


@pytest.mark.spark_only
def test_tables_that_are_not_this_ledgers_are_never_written(due):
    due.write_table(STUDIES, name="p.theirs")
    commits = due.commits()
    for settings in ({"gold": "p.theirs"}, {"gold": None, "history": "p.theirs"}):
        due.configure(**settings)
        with pytest.raises(InputError, match=r"p.theirs .* was not made for this dimension"):
            due.dim.run()
    assert due.commits() == commits

    due.configure(history="p.history")
    with pytest.raises(Exception, match="DELTA_CANNOT_MODIFY_APPEND_ONLY"):
        due.sql("DELETE FROM $table WHERE kind = 'master'", "p.history_ledger")
    due.sql("ALTER TABLE $table SET TBLPROPERTIES ('scd2.format' = '99')", "p.history_ledger")
    with pytest.raises(InputError, match=r"has format 99, .* Upgrade the package"):
        due.dim.run()
    shutil.rmtree(due.folder("p.history_ledger"))
    with pytest.raises(InputError, match="has lost its ledger"):
        due.dim.run()
    assert [commit for commit in due.commits() if "/history/" in commit] == [
        each for each in commits if "/history/" in each
    ]


@pytest.mark.parametrize(("dies_in", "added"), [("write_outputs", 0), ("add_publication", 10)])
def test_a_query_between_two_writes_reads_a_ledger_and_a_history_that_agree(due, monkeypatch, dies_in, added):
    monkeypatch.setattr(publish, dies_in, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        due.dim.run()
    (bridge,) = due.dim.bridge(april(1), april(30)).collect()
    assert (bridge.added, bridge.master_moves, bridge.closing) == (added, 0, 300 + added)
    assert due.dim.unbooked().count() == bool(added)
    due.dim.verify()
