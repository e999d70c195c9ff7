"""A master that is a table of dated snapshots."""

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake.master.table import dated_rows
from support.masters import COLUMNS, Snapshots, append
from support.site import OPEN, april

AS_TEXT = f"{COLUMNS}, `As Of` string"


def test_only_new_late_and_rewritten_dates_are_taken_in(site, caplog):
    table = Snapshots(site)
    for day in (1, 5, 9):
        table.put(april(day), [("S-1", day, "A")])
    site.dim.run()
    table.put(april(3), [("S-1", 3, "A")])
    table.put(april(9), [("S-1", 99, "A")])
    assert [state.date for state in site.dim.run().taken.states] == [april(3), april(9)]
    assert [budget for _, budget, *_ in site.history()] == [1, 3, 5, 99]

    with caplog.at_level("INFO", dated_rows.log.name):
        caplog.clear()
        assert not site.dim.run().changed
    assert "Reading" not in caplog.text


def test_a_date_that_the_table_drops_stays_and_an_export_outranks_it_for_a_day(site):
    site.configure(snapshot_column="as_of")
    site.write_table(
        [("S-1", 1, "A", "2026-04-01"), ("S-1", 5, "A", "20260405"), ("S-1", 9, "A", "2026-04-09 06:00")], AS_TEXT
    )
    site.dim.run()
    site.write_table([("S-1", 1, "A", "2026-04-01"), ("S-1", 9, "A", "2026-04-09 06:00")], AS_TEXT)
    assert not site.dim.run().changed
    site.dim.load(site.export(april(6), [("S-1", 6, "A")]))
    assert [version[1:] for version in site.history("id", "budget")] == [
        (1, "01-01", "04-05"),
        (5, "04-05", "04-06"),
        (6, "04-06", "04-07"),
        (5, "04-07", "04-09"),
        (9, "04-09", OPEN),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("S-1", 1, "A", None)], 'a row of "S-1" has an empty As Of'),
        ([("S-1", 1, "A", "2026")], 'has "2026" in As Of, which is no date'),
        ([("S-1", 1, "A", "2026-04-01"), ("S-1", 2, "A", "2026-04-01")], 'different rows have the key "S-1"'),
        ([("S-1", 1, "A", "2999-01-01")], "it has no study on"),
    ],
)
def test_bad_snapshots_are_refused(site, rows, message):
    site.configure(snapshot_column="as_of")
    site.write_table(rows, AS_TEXT)
    with pytest.raises(InputError, match=message):
        site.dim.run()


@pytest.mark.slow
@pytest.mark.spark_only
def test_spark_reads_only_the_dates_whose_files_have_changed(site, caplog):
    site.configure(snapshot_column="as_of")
    schema, rows = (
        f"{COLUMNS}, as_of date",
        [(key, 1, "A", april(day)) for key in ("S-1", "S-2", "S-3") for day in (1, 5, 9)],
    )
    site.tables.create(
        "p.master", site.spark.createDataFrame(rows, schema).coalesce(1), {"delta.enableDeletionVectors": "true"}
    )
    site.dim.run()
    site.sql("DELETE FROM $table WHERE id = 'S-3' AND as_of = '2026-04-09'", "p.master")
    site.sql("UPDATE $table SET budget = 2 WHERE id = 'S-1' AND as_of = '2026-04-09'", "p.master")
    append(site, [("S-1", 3, "A", april(12)), ("S-2", 1, "A", april(12))], schema)
    with caplog.at_level("INFO", dated_rows.log.name):
        site.dim.run()
    assert "Reading the rows of p.master from 2026-04-09 to 2026-04-12" in caplog.text
    assert site.history("id", "budget") == [
        ("S-1", 1, "01-01", "04-09"),
        ("S-1", 2, "04-09", "04-12"),
        ("S-1", 3, "04-12", OPEN),
        ("S-2", 1, "01-01", OPEN),
        ("S-3", 1, "01-01", "04-09"),
    ]
