"""Delta's change data feed gives what the comparison of whole versions gives."""

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake.master.differences import Comparison
from support.masters import Merged, Snapshots, backdate
from support.site import TODAY, Site, ago, slow

pytestmark = pytest.mark.spark_only
ROWS = [(f"S-{number}", number, "A") for number in range(8)]


@pytest.fixture
def compared(monkeypatch):
    """Gets an entry whenever whole states are compared."""
    calls, compare = [], Comparison._compare
    monkeypatch.setattr(Comparison, "_compare", lambda self, slots: calls.append(slots) or compare(self, slots))
    return calls


@pytest.fixture
def site(site):
    site.configure(baseline_date=ago(50))
    Merged(site).put(ago(6), ROWS)
    site.dim.run(ago(6))
    return site


def night(site, back, *statements):
    for statement in statements:
        site.sql(statement, "p.master")
    backdate(site, ago(back)) if back else None


def assert_open_versions_are_the_master(site):
    master = site.table("p.master").distinct()
    assert sorted(site.dim.history(as_of=TODAY).select(master.columns).collect()) == sorted(master.collect())


def test_only_the_changes_are_read(site, compared):
    night(
        site,
        5,
        "UPDATE $table SET budget = budget + 1 WHERE id IN ('S-1', 'S-2')",
        "UPDATE $table SET budget = 2 WHERE id = 'S-2'",
        "DELETE FROM $table WHERE id = 'S-3'",
        "INSERT INTO $table VALUES ('S-9', 9, NULL)",
    )
    taken = site.dim.run().taken
    assert compared == []
    assert [(each.rows, each.removed) for each in taken.differences] == [(3, 1)]
    assert_open_versions_are_the_master(site)


@pytest.mark.slow
def test_an_overwrite_a_gap_a_new_column_and_a_vacuum(site, compared, monkeypatch):
    def runs_whole(back):
        compared.clear()
        site.dim.run(ago(back))
        assert_open_versions_are_the_master(site)
        return bool(compared)

    switch = "ALTER TABLE $table SET TBLPROPERTIES (delta.enableChangeDataFeed = %s)"
    night(
        site, 5, "INSERT OVERWRITE $table SELECT id, IF(id = 'S-1', 11, budget), status FROM $table WHERE id != 'S-7'"
    )
    assert not runs_whole(5)
    night(site, 4, switch % "false", "UPDATE $table SET status = 'B' WHERE id = 'S-2'", switch % "true")
    assert runs_whole(4)
    night(site, 3, "ALTER TABLE $table ADD COLUMN phase string", "UPDATE $table SET phase = 'II' WHERE id = 'S-3'")
    assert runs_whole(3)
    night(site, 2, "UPDATE $table SET phase = 'III', budget = 33 WHERE id = 'S-3'", "OPTIMIZE $table ZORDER BY (id)")
    assert not runs_whole(2)

    whole = Site(site.spark, site.home, name="whole", history="p.whole", baseline_date=ago(50))
    with monkeypatch.context() as patch:
        patch.setattr(type(site.tables), "has_change_data", lambda *_: False)
        whole.dim.run(ago(6))
        whole.dim.run()
    columns = ("id", "budget", "status", "phase")
    assert site.history(*columns) == whole.history(*columns)

    night(site, 0, "UPDATE $table SET budget = 44 WHERE id = 'S-4'")
    site.spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    site.sql("VACUUM $table RETAIN 0 HOURS", "p.master")
    site.spark.conf.unset("spark.databricks.delta.retentionDurationCheck.enabled")
    assert runs_whole(0)
    site.dim.verify()


@pytest.mark.slow
def test_an_insert_of_a_key_that_is_there_is_not_taken_for_a_change(site):
    night(site, 5, "INSERT INTO $table VALUES ('S-1', 99, 'A')")
    with pytest.raises(InputError, match='different rows have the key "S-1"'):
        site.dim.run()

    night(site, 4, "DELETE FROM $table WHERE budget = 99", "INSERT INTO $table VALUES ('S-2', 2, 'A')")
    site.dim.run()
    # Of two identical rows, one goes.
    night(site, 3, "DELETE FROM $table WHERE id = 'S-2'", "INSERT INTO $table VALUES ('S-2', 2, 'A')")
    site.dim.run()
    assert len(site.history()) == len(ROWS)
    assert_open_versions_are_the_master(site)


MAPPED = "ALTER TABLE $table SET TBLPROPERTIES (delta.columnMapping.mode = 'name')"
DROPPED = ["ALTER TABLE $table DROP COLUMN status", "ALTER TABLE $table ADD COLUMN status string"]
SWAPPED = [
    f"ALTER TABLE $table RENAME COLUMN {old} TO {new}"
    for old, new in [("status", "other"), ("phase", "status"), ("other", "phase")]
]


@pytest.mark.parametrize("statements", [DROPPED, slow(SWAPPED)], ids=["dropped", "swapped"])
def test_a_column_that_is_replaced_under_its_name_is_read_whole(site, statements):
    night(site, 5, MAPPED, *["ALTER TABLE $table ADD COLUMN phase string"] * (statements is SWAPPED))
    site.dim.run(ago(5))
    night(site, 4, *statements, "UPDATE $table SET budget = 11 WHERE id = 'S-1'")
    site.dim.run()
    assert {row.status for row in site.dim.history(as_of=TODAY).collect()} == {None}
    assert_open_versions_are_the_master(site)


@pytest.mark.slow
def test_a_snapshots_column_that_is_replaced_under_its_name_is_seen(spark, tmp_path):
    site = Site(spark, tmp_path, baseline_date=ago(50))
    Snapshots(site).put(ago(3), ROWS)
    night(site, 0, MAPPED, "ALTER TABLE $table ALTER COLUMN as_of FIRST")
    site.dim.run()
    night(site, 0, *DROPPED)
    site.dim.run()
    assert {version[2] for version in site.history()} == {None}


@pytest.mark.slow
def test_the_changes_of_a_dropped_column_are_none(site, compared):
    site.configure(drop_cols="seen")
    night(site, 5, "ALTER TABLE $table ADD COLUMN seen int")
    site.dim.run(ago(5))
    compared.clear()
    night(site, 4, "UPDATE $table SET seen = 4, budget = IF(id = 'S-1', 11, budget)")
    assert [each.rows for each in site.dim.run().taken.differences] == [1]
    assert compared == []
    assert "seen" not in site.dim.history().columns
