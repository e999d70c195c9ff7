"""The same rows stay the same content, whatever happens to the master's log, and other rows never pass for them."""

import shutil

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake.master.differences import Comparison
from clinical_scd2.intake.master.table import contents
from clinical_scd2.intake.master.table.contents import stretches_of
from clinical_scd2.intake.request import Request, RunCommand
from clinical_scd2.job.protocol import MIDDLE_TASKS
from clinical_scd2.ledger.store import Store
from clinical_scd2.run import publish
from clinical_scd2.run.runner import Run
from clinical_scd2.storage.delta_log import COMPACTION, CatalogLog, table_commit
from support.masters import Feed, Snapshots, backdate
from support.site import TODAY, Site, ago, slow

STEADY = [("S-8", 8, "A"), ("S-9", 9, "A")]
BASELINE = ago(90)
ENGINES = pytest.mark.parametrize("spark", ["sail", slow("spark")], indirect=True, scope="session")


@pytest.fixture
def site(site):
    site.configure(baseline_date=BASELINE)
    return site


def budgets(site):
    rows = site.dim.history().where("id = 'S-1'").orderBy("effective_start_date").collect()
    return [(row.budget, row.effective_start_date) for row in rows]


def write(site, budget, back, *, run=True):
    site.write_table([("S-1", budget, "A"), *STEADY], on=ago(back))
    return run and site.dim.run(ago(back))


def upkeep(site, back=0):
    """Makes a checkpoint without changing a row. The engine then deletes the commits before an expired checkpoint."""
    site.sql("ALTER TABLE $table SET TBLPROPERTIES ('delta.checkpointInterval' = '1')", "p.master")
    if site.tables.engine == "sail":  # which makes checkpoints only when it writes
        site.tables._writer("p.master").write(site.table("p.master"), "overwrite", {"userMetadata": COMPACTION})
    if back:
        backdate(site, ago(back))


def clean_log(site, *backs):
    """Has the engine clean the log, after upkeep on these days, so that it opens with upkeep."""
    for back in (*backs, 0):
        upkeep(site, back)
    first = site.tables.commits("p.master")[0]
    assert (first.version > 0, first.is_upkeep) == (True, True)


def assert_idle(site):
    commits, summary = site.commits(), site.dim.run()
    assert site.commits() == commits
    assert [note for note in summary.notes if "closed" in note or "Skipped" in note] == []


@ENGINES
def test_a_retracted_state_stays_out_when_its_commit_is_cleaned_away(site, monkeypatch):
    write(site, 100, 45)
    write(site, 999_999, 40)
    site.dim.retract(ago(40), reason="a slip")
    clean_log(site, 35)
    assert_idle(site)
    assert budgets(site) == [(100, BASELINE)]

    with monkeypatch.context() as patch:  # the rows are compared once
        patch.delattr(contents, "_checksum")
        assert_idle(site)
    shutil.rmtree(site.home / "runs")
    assert_idle(site)

    site.write_table([("S-1", 150, "A"), *STEADY])
    site.dim.run()
    assert budgets(site) == [(100, BASELINE), (150, TODAY)]
    assert_idle(site)


@ENGINES
@pytest.mark.parametrize("written_since", [False, True])
def test_a_cleaned_log_says_nothing_new_about_closed_days(site, written_since):
    write(site, 100, 45)
    upkeep(site, 35)
    upkeep(site, 20)
    if written_since:
        write(site, 150, 3)
    site.dim.close(ago(10), reason="the month")
    clean_log(site)
    assert_idle(site)


def test_a_write_that_was_cleaned_away_unseen_still_counts(site):
    write(site, 100, 45)
    write(site, 150, 40, run=False)
    clean_log(site, 35, 20)
    oldest_commit = site.tables.commits("p.master")[0].at.date()  # the engines clean up to different commits
    site.dim.run()
    assert oldest_commit in (ago(35), ago(20)) and budgets(site) == [(100, BASELINE), (150, oldest_commit)]
    assert_idle(site)


def test_the_table_is_in_force_again_after_an_export_also_if_its_commit_is_gone(site):
    write(site, 100, 45)
    clean_log(site, 35, 20)
    site.dim.load(site.export(ago(10), [("S-1", 7, "A"), *STEADY]))
    assert budgets(site) == [(100, BASELINE), (7, ago(10)), (100, ago(9))]


def test_a_retracted_state_stays_out_of_a_copy_of_the_table(site):
    write(site, 100, 5)
    write(site, 999_999, 4)
    site.dim.retract(ago(4), reason="a slip")
    for file in sorted(site.folder("p.master").glob("_delta_log/*.json")):
        file.touch()
    assert_idle(site)


def test_a_table_that_was_made_again_is_not_taken_for_the_retracted_one(site):
    write(site, 100, 5)
    write(site, 999_999, 4)
    site.dim.retract(ago(4), reason="a slip")
    shutil.rmtree(site.folder("p.master"))
    write(site, 1, 2, run=False)
    write(site, 150, 2)
    assert budgets(site) == [(100, BASELINE), (150, ago(2))]


@pytest.mark.parametrize("kind", [Snapshots, Feed])
def test_dated_rows_are_unmoved_by_a_cleaned_log(site, kind):
    master = kind(site)
    master.put(ago(45), [("S-1", 100, "A"), *STEADY])
    master.put(ago(40), [("S-1", 999_999, "A"), *STEADY])
    backdate(site, ago(40))
    site.dim.run()
    site.dim.retract(ago(40), reason="a slip")
    site.dim.close(ago(10), reason="the month")
    clean_log(site, 35)
    assert_idle(site)
    assert budgets(site) == [(100, BASELINE)]


def test_contents_have_the_names_that_older_ledgers_hold():
    operations = ["OPTIMIZE", "WRITE", "VACUUM END", "CHANGE COLUMN", "SET TBLPROPERTIES"]
    commits = [table_commit(at, 10**15 + at, name, None, {}, lambda: False) for at, name in enumerate(operations, 7)]
    assert [(name, len(own)) for name, own in stretches_of("p.master", commits)] == [
        ("6518a3f1f542a3a1e57c12f1", 1),
        ("066ae2acd4d0cc61f02ea37a", 2),
        ("8682ce1221379f8ae0fb719f", 2),
    ]


@pytest.mark.spark_only
def test_a_comment_is_no_edit_of_the_history_and_no_news_of_the_master(site):
    write(site, 100, 5)
    write(site, 999_999, 4)
    site.dim.retract(ago(4), reason="a slip")
    for table in ("p.history", "p.master"):
        site.sql("ALTER TABLE $table ALTER COLUMN budget COMMENT 'in dollars'", table)
    commits, summary = site.commits(), site.dim.run()
    assert site.commits() == commits
    assert "commit_without_receipt" not in [finding.code for finding in summary.findings]


@pytest.mark.slow
@pytest.mark.spark_only
def test_a_wider_type_or_a_moved_column_is_a_change(site):
    write(site, 100, 5)
    for change in ("budget COMMENT 'in dollars'", "budget FIRST"):
        site.sql(f"ALTER TABLE $table ALTER COLUMN {change}")
    logs = (site.tables.commits("p.history"), CatalogLog(site.spark, site.tables.sql_name("p.history")).commits())
    assert [[commit.changes_data for commit in log[-2:]] for log in logs] == [[False, True]] * 2
    site.dim.run()
    assert site.dim.history().columns[:2] == ["id", "budget"]
    if site.spark.version < "4":
        return

    for table, kind in (("p.history", "decimal(20,0)"), ("p.master", "bigint")):
        site.sql("ALTER TABLE $table SET TBLPROPERTIES (delta.enableTypeWidening = true)", table)
        site.sql(f"ALTER TABLE $table ALTER COLUMN budget TYPE {kind}", table)
        assert site.tables.commits(table)[-1].changes_data
        assert CatalogLog(site.spark, site.tables.sql_name(table)).commits()[-1].changes_data
    site.dim.run()
    assert dict(site.dim.history().dtypes)["budget"] == "bigint"


def stages(site):
    return Run(Store(site.spark, site.dim.config, site.home), Request(RunCommand(), run_id="monday"))


def make_again(site, rows):
    shutil.rmtree(site.folder("p.master"))
    if site.tables.engine == "spark":
        site.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    if rows:
        site.write_table(rows)


@ENGINES
@pytest.mark.parametrize("stages_done", [0, len(MIDDLE_TASKS)])
def test_a_master_that_is_made_again_between_the_stages_is_judged_anew(site, stages_done):
    site.write_table([("S-1", 1, "A"), *STEADY])
    stages(site).snapshot_historical()
    for name in list(MIDDLE_TASKS)[:stages_done]:
        assert stages(site).middle_task(name)
    make_again(site, [("S-1", 100, "A"), ("S-1", 999, "A"), (None, 5, "A")])
    for name in list(MIDDLE_TASKS)[stages_done:]:
        stages(site).middle_task(name)
    assert {finding.code for finding in stages(site).publish().refused} == {"empty_key", "key_twice"}
    assert not site.tables.exists("p.history_ledger")

    site.write_table([("S-1", 100, "A"), *STEADY])
    site.dim.run()
    assert budgets(site) == [(100, BASELINE)]


def test_the_staged_version_is_checked_again_before_the_ledgers_commit(site, monkeypatch):
    site.write_table([("S-1", 1, "A"), *STEADY])
    commit_ledger, pending = publish.commit_ledger, [[("S-1", 100, "A"), *STEADY]]

    def interrupted(store, trial):
        if pending:
            make_again(site, pending.pop())
        return commit_ledger(store, trial)

    monkeypatch.setattr(publish, "commit_ledger", interrupted)
    (state,) = site.dim.run().taken.states
    assert state.version_at == site.tables.commits("p.master")[0].at
    assert budgets(site) == [(100, BASELINE)]
    site.dim.verify()


def test_a_master_that_is_dropped_between_the_stages_is_named(site):
    site.write_table([("S-1", 1, "A"), *STEADY])
    stages(site).snapshot_historical()
    make_again(site, None)
    assert [finding.code for finding in stages(site).publish().refused] == ["no_master_table"]


def test_a_master_that_is_made_again_while_it_is_read_is_not_recorded(site, monkeypatch):
    write(site, 1, 3)
    site.write_table([("S-1", 2, "A"), *STEADY])
    staged, states = Comparison.staged, len(site.dim.replay().index.states)

    def interrupted(comparison):
        make_again(site, STEADY)
        site.write_table([("S-1", 100, "A"), ("S-1", 999, "A"), *STEADY])
        return staged(comparison)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="different rows"):
        patch.setattr(Comparison, "staged", interrupted)
        site.dim.run()
    assert len(site.dim.replay().index.states) == states
    with pytest.raises(InputError, match='different rows have the key "S-1"'):
        site.dim.run()


@pytest.mark.slow
@pytest.mark.spark_only
def test_a_catalog_master_that_is_made_again_between_the_stages_is_read_anew(spark, tmp_path):
    spark.sql("CREATE DATABASE remade")
    site = Site(spark, tmp_path, master="remade.master", history="remade.history", baseline_date=BASELINE)
    create = "CREATE TABLE remade.master USING delta AS SELECT 'S-1' AS id, %d AS budget, 'A' AS status"
    try:
        spark.sql(create % 1)
        stages(site).snapshot_historical()
        spark.sql("DROP TABLE remade.master")
        spark.sql(create % 2)
        (state,) = stages(site).publish().taken.states
        assert state.version_at == CatalogLog(spark, "remade.master").commits()[0].at
        assert budgets(site) == [(2, BASELINE)]
    finally:
        spark.sql("DROP DATABASE remade CASCADE")
