"""The job step by step, on DataFrames."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pyspark.sql import functions as F

from clinical_scd2 import InputError, add_scd2_metadata, apply_scd2, apply_workbook
from support.site import OPEN, TODAY, ago, april, versions, write_rows

COMPARED = ["budget", "status"]
STAMP = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def master(spark):
    rows = [("S-1", Decimal(1000), "Planned"), ("S-2", None, "Active"), ("S-3", Decimal(300), "Active")]
    return spark.createDataFrame(rows + rows[:1], "id string, budget decimal(8,2), status string")


def dated(spark, *rows):
    """Versions from (id, value, note, first day in April, end or None)."""
    full = [(*row[:3], april(row[3]), april(row[4]) if row[4] else date.max, int(not row[4]), STAMP) for row in rows]
    return spark.createDataFrame(
        full,
        "id string, new string, `a.b c` string, effective_start_date date, effective_end_date date, "
        "is_active_flag int, etl_updated_timestamp timestamp",
    )


def test_each_named_dataframe(master, tmp_path):
    rows = [("ID", "Budget", "Status"), (" s-1", 200, "Active"), ("S-2", 50, None), ("S-3", None, "Active")]
    historical_df = add_scd2_metadata(master)
    source = apply_workbook(historical_df, write_rows(tmp_path / "changes.xlsx", rows), ["id"], ["budget"])
    result = apply_scd2(historical_df, source, ["id"], COMPARED)

    def shown(df):
        return sorted((tuple(row[:6]) for row in df.collect()), key=lambda row: (row[0], row[3]))

    old = [("S-1", 1000, "Planned", ago(100)), ("S-2", None, "Active", ago(100))]
    new = [("S-1", 1200, "Active", TODAY, date.max, 1), ("S-2", 50, "Active", TODAY, date.max, 1)]
    expired = [(*row, TODAY, 0) for row in old]
    unchanged = [("S-3", 300, "Active", ago(100), date.max, 1)]
    assert shown(historical_df) == [(*row, date.max, 1) for row in old] + unchanged
    assert shown(source) == [*new, ("S-3", 300, "Active", TODAY, date.max, 1)]
    pairs = result.joined_df.select("new.id", "new.budget", "hist.budget").orderBy("new.id").collect()
    assert list(map(tuple, pairs)) == [("S-1", 1200, 1000), ("S-2", 50, None), ("S-3", 300, 300)]
    assert shown(result.changed_df.select("new.*")) == new
    assert shown(result.expired_records) == expired
    assert shown(result.new_records) == new
    assert shown(result.unchanged_records) == unchanged
    assert shown(result.final_scd2_df) == [expired[0], new[0], expired[1], new[1], *unchanged]
    assert result.final_scd2_df.dtypes == historical_df.dtypes


@pytest.mark.spark_only
def test_each_state_meets_the_one_before_it(spark):
    stored = dated(
        spark,
        *[(key, "A", "", 1, None) for key in ("back", "lacking", "noted", "removed", "to null", "twice")],
        *[(key, "A", "", 1, 5) for key in ("returns", "same day", "undone")],
        *[(key, "B", "", 5, None) for key in ("same day", "undone")],
    )
    source = dated(
        spark,
        ("back", "B", "", 5, None),
        ("back", "A", "", 7, None),
        ("new", "A", "", 5, None),
        ("noted", "A", "later", 5, None),
        ("removed", None, None, 5, 5),
        ("returns", "A", "", 7, None),
        ("same day", "C", "", 5, None),
        ("to null", None, "", 5, None),
        ("twice", "B", "", 5, None),
        ("twice", "C", "", 7, None),
        ("undone", "A", "", 5, None),
    )
    final = apply_scd2(stored, source, "id", ["new"]).final_scd2_df

    assert versions(final, "id", "new", "a.b c") == [
        ("back", "A", "", "04-01", "04-05"),
        ("back", "B", "", "04-05", "04-07"),
        ("back", "A", "", "04-07", OPEN),
        ("lacking", "A", "", "04-01", OPEN),
        ("new", "A", "", "04-05", OPEN),
        ("noted", "A", "later", "04-01", OPEN),
        ("removed", "A", "", "04-01", "04-05"),
        ("returns", "A", "", "04-01", "04-05"),
        ("returns", "A", "", "04-07", OPEN),
        ("same day", "A", "", "04-01", "04-05"),
        ("same day", "C", "", "04-05", OPEN),
        ("to null", "A", "", "04-01", "04-05"),
        ("to null", None, "", "04-05", OPEN),
        ("twice", "A", "", "04-01", "04-05"),
        ("twice", "B", "", "04-05", "04-07"),
        ("twice", "C", "", "04-07", OPEN),
        ("undone", "A", "", "04-01", OPEN),
    ]


def test_a_workbook_is_refused_with_all_its_problems(master, tmp_path):
    path = write_rows(tmp_path / "changes.xlsx", [("id", "budget"), ("S-l", 5), ("S-2", "12k")])
    with pytest.raises(InputError) as refused:
        apply_workbook(add_scd2_metadata(master), path, "id", "budget")
    title, unknown, amount = str(refused.value).splitlines()
    assert title == "changes.xlsx was not applied; nothing changed."
    assert unknown == '  Changes!A2  no study "S-l". Did you mean "S-1"?'
    assert amount.startswith('  Changes!B3  "12k" is not an amount')


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("S-1", 999999, None), "B2  the total would not fit budget"),
        (("S-1", 5, ago(101)), "before the active version"),
    ],
)
def test_what_the_active_version_cannot_take_is_refused(master, tmp_path, row, message):
    path = write_rows(tmp_path / "changes.csv", [("id", "budget", "effective_date"), row])
    with pytest.raises(InputError, match=message):
        apply_workbook(add_scd2_metadata(master), path, "id", "budget")


def test_bad_frames_are_refused(master):
    history = add_scd2_metadata(master)
    with pytest.raises(InputError, match='different rows have the key "S-1"'):
        apply_scd2(history, master.withColumn("id", F.lit("S-1")), "id", COMPARED)
    with pytest.raises(InputError, match='no column "budgit". Did you mean "budget"'):
        apply_scd2(history, master, "id", ["budgit"])
    with pytest.raises(InputError, match="Start with add_scd2_metadata"):
        apply_scd2(master, master, "id", COMPARED)
