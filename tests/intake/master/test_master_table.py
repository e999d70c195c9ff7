"""Rule 6: a master table that another team overwrites, read back through time travel."""

from datetime import date
from decimal import Decimal

import pytest

from clinical_scd2 import InputError
from support.masters import backdate
from support.site import TODAY, Site, ago

STEADY = [("S-8", 8, "A"), ("S-9", 9, "A")]


@pytest.fixture(autouse=True)
def _baseline(site):
    site.configure(baseline_date=ago(50))


def budgets(site):
    rows = site.dim.history().where("id = 'S-1'").orderBy("effective_start_date").collect()
    return [(row.budget, row.effective_start_date) for row in rows]


@pytest.mark.spark_only
def test_each_days_last_version_counts_in_any_order_of_runs(spark, site):
    nights = [(20, 0), (6, 1), (5, 99), (5, 2), (4, "twice"), (3, 3), (1, 4)]
    for days, budget in nights:
        own = [("S-1", 1, "A"), ("S-1", 2, "A")] if budget == "twice" else [("S-1", budget, "A")] * 2
        site.write_table(own + STEADY, on=ago(days))
    if spark.version < "4":  # Delta 3 reads an old version until its files are vacuumed
        min(site.folder("p.master").glob("*.parquet"), key=lambda file: file.stat().st_mtime).unlink()

    site.dim.run(ago(2))
    assert budgets(site) == [(3, ago(50))]

    backfill = site.dim.run(ago(10))
    assert budgets(site) == [(1, ago(50)), (2, ago(5)), (3, ago(3))]
    assert f"Skipped version 0 of p.master ({ago(10)}): time travel is past it." in backfill.notes
    assert any(f"Skipped p.master (version 4, {ago(4)}), since a good state follows" in note for note in backfill.notes)
    assert f"The master was first seen on {ago(6)}; its values then are assumed from {ago(50)}." in backfill.notes

    # An export outranks the table for its day, and only for that day.
    site.dim.load(site.export(ago(3), [("S-1", 33, "A"), *STEADY]))
    site.dim.run()
    assert budgets(site) == [(1, ago(50)), (2, ago(5)), (33, ago(3)), (3, ago(2)), (4, ago(1))]

    site.dim.retract(ago(1), reason="a bad night")
    site.sql("OPTIMIZE $table ZORDER BY (id)", "p.master")
    commits = site.commits()
    site.dim.run()
    assert site.commits() == commits
    assert budgets(site)[-1] == (3, ago(2))


def test_a_bad_state_is_refused_until_a_good_one_follows_and_blocks_no_workbook(site):
    site.write_table([("S-1", 1, "A"), *STEADY], on=ago(30))
    site.dim.run(ago(3))
    site.write_table([], on=ago(2))
    site.write_table([("S-1", 1, "A"), (None, 2, "A"), *STEADY], on=ago(1))
    site.write_table([("S-1", 1, "A")])
    site.workbook(f"a_{TODAY}.csv", ("id", "budget"), ("S-1", 5))

    with pytest.raises(InputError) as refused:
        site.dim.run()
    assert [line.strip().split(". ")[0] for line in str(refused.value).splitlines()[1::2]] == [
        "it has no rows",
        "a row has an empty id",
        "it lacks 2 or more of the 3 studies of the state before it, as when an export is cut short",
    ]
    assert budgets(site) == [(1, ago(50)), (6, TODAY)]

    site.write_table([("S-1", 6, "A"), *STEADY])
    assert sum("Skipped" in note for note in site.dim.run().notes) == 2
    assert budgets(site) == [(1, ago(50)), (6, TODAY)]


@pytest.mark.spark_only
@pytest.mark.parametrize(("kind", "form"), [("VIEW", ""), ("TABLE", "USING parquet")])
def test_a_catalog_master_without_versions_gives_todays_content(spark, tmp_path, kind, form):
    spark.sql("CREATE DATABASE live")
    site = Site(spark, tmp_path, master="live.master", history="live.history", baseline_date=None)
    try:
        for budget, publishes in [(1, True), (1, False), (2, True)]:
            spark.sql(f"DROP {kind} IF EXISTS live.master")
            spark.sql(f"CREATE {kind} live.master {form} AS SELECT 'S-1' AS ID, {budget} AS budget, 'A' AS status")
            assert site.dim.run().published == publishes
        stored = spark.table("live.history").collect()
        assert [tuple(row[:5]) for row in stored] == [("S-1", 2, "A", ago(100), date.max)]
        assert site.commits() == []
    finally:
        spark.sql("DROP DATABASE live CASCADE")


def test_without_a_master_the_message_names_both_ways_in(site):
    with pytest.raises(InputError, match=r"there is no table p.master .* `scd2 load FILE`"):
        site.dim.run()
    assert site.commits() == []


def test_a_state_that_overflows_a_total_bars_no_other_state(site):
    site.configure(master_books_additions=False)
    site.write_table([("S-1", 1, "A"), *STEADY], on=ago(5))
    site.dim.run(ago(5))
    site.workbook(f"a_{ago(3)}.csv", ("id", "budget"), ("S-1", 100))
    site.dim.run(ago(3))
    site.write_table([("S-1", 2**31 - 48, "A"), *STEADY], on=ago(3))
    site.write_table([("S-1", 1, "B"), *STEADY], on=ago(2))
    assert any("would not fit int" in note for note in site.dim.run().notes)
    assert site.history()[2][:3] == ("S-1", 101, "B")


@pytest.mark.spark_only
def test_a_content_is_read_from_the_newest_version_that_has_it(site):
    site.write_table([("S-1", 1, "A"), *STEADY], on=ago(10))
    site.sql("OPTIMIZE $table ZORDER BY (id)", "p.master")
    backdate(site, ago(9))
    site.dim.run(ago(10))
    assert budgets(site) == [(1, ago(50))]


def test_a_key_that_turns_into_a_decimal_keeps_its_surrogate_key(site):
    site.write_table([(1001, 1, "A")], "id int, budget int, status string", on=ago(2))
    site.dim.run()
    before = site.dim.gold().collect()
    site.write_table([(Decimal(1001), 1, "A")], "id decimal(10,2), budget int, status string")
    site.dim.run()
    assert {row.study_key for row in site.dim.gold().collect()} == {row.study_key for row in before}


@pytest.mark.slow
@pytest.mark.spark_only
def test_collated_text_is_read_as_plain_text(spark, tmp_path):
    if spark.version < "4":
        pytest.skip("collations came with Spark 4")
    spark.sql("CREATE DATABASE collated")
    site = Site(spark, tmp_path, master="collated.master", history="collated.history", baseline_date=None)
    try:
        texts = "id COLLATE UTF8_LCASE AS id, 1 AS budget, 'A' COLLATE UNICODE_CI AS status"
        spark.sql(f"CREATE VIEW collated.master AS SELECT {texts} FROM VALUES ('S-1'), ('s-1') AS t(id)")
        site.dim.run()
        assert [row[:3] for row in site.history()] == [("S-1", 1, "A"), ("s-1", 1, "A")]
    finally:
        spark.sql("DROP DATABASE collated CASCADE")
