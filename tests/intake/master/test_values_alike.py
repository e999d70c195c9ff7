"""Every way in spells a key, reads a time, applies [types] and heeds a flag for deleted rows alike."""

import shutil
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from clinical_scd2.frames.times import stored_time
from support.masters import COLUMNS, at, refusal, warnings, write_parquet
from support.site import OPEN, april, slow, write_rows

NAMES = ("id", "budget", "status", "is_deleted")
TEXTS = ", ".join(f"{name} string" for name in NAMES)
ROWS = [("S-1 \u00a0", " 100.0", "A", "false"), ("S-2", "", "A", None), ("S-3", "300", "A", "2026-04-01 09:00:00")]


def columns(rows):
    return dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True))


def as_csv(site, rows):
    site.configure(master=None)
    path = write_rows(site.home / "m_2026-04-02.csv", [NAMES, *rows])
    return lambda: site.dim.load(path)


def as_parquet(site, rows):
    site.configure(master=None)
    path = write_parquet(site.home / "m_2026-04-02.parquet", **columns(rows))
    return lambda: site.dim.load(path)


def as_delta(site, rows):
    site.write_table(rows, TEXTS)
    return lambda: site.dim.run()


def as_folder(site, rows):
    write_parquet(site.folder("p.master") / "0.parquet", **columns(rows))
    return lambda: site.dim.run()


def as_snapshots(site, rows):
    site.configure(snapshot_column="day")
    site.write_table([(*row, april(2)) for row in rows], f"{TEXTS}, day date")
    return lambda: site.dim.run()


def as_feed(site, rows):
    site.configure(feed={"sequence_by": "day", "date_column": "day"})
    site.write_table([(*row, april(2)) for row in rows], f"{TEXTS}, day date")
    return lambda: site.dim.run()


def as_adopted(site, rows):
    site.configure(master=None)
    site.write_table([(*row, april(2), None) for row in rows], f"{TEXTS}, f date, t date", name="p.old")
    return lambda: site.dim.adopt("p.old", "f", "t")


MASTERS = [as_csv, as_parquet, as_delta, as_folder, as_snapshots, as_feed]


@pytest.mark.parametrize("way", [*MASTERS, as_adopted])
def test_keys_are_trimmed_text_is_typed_and_flagged_rows_are_absent(site, way):
    site.configure(types={"budget": "decimal(18,2)"}, delete_column="Is Deleted")
    way(site, ROWS)()
    assert [row[:2] for row in site.history()] == [("S-1", 100), ("S-2", None)]
    assert dict(site.dim.history().dtypes)["budget"] == "decimal(18,2)"


@pytest.mark.parametrize("way", [as_csv, as_delta, as_feed, *map(slow, [as_parquet, as_folder, as_snapshots])])
def test_a_flag_that_no_setting_names_is_refused_and_the_setting_works_at_once(site, way):
    take = way(site, ROWS)
    assert '"is_deleted" seems to flag 1 study as deleted' in refusal(take)
    site.configure(delete_column="")
    take()
    assert len(site.history(as_of="2099-01-01")) == 3
    site.configure(delete_column="is_deleted")
    assert warnings(take()) == []
    assert [row[0] for row in site.history(as_of="2099-01-01")] == ["S-1", "S-2"]
    assert not take().changed


@pytest.mark.parametrize("way", [as_csv, as_feed, slow(as_delta), slow(as_snapshots)])
def test_a_flag_that_is_unclear_or_missing_is_refused(site, way):
    site.configure(delete_column="status")
    take = way(site, ROWS)
    assert 'status  "A" is neither yes nor no. List the values' in refusal(take)
    site.configure(delete_column="deleted")
    assert 'no column "deleted". Correct delete_column' in refusal(take)


def test_a_tables_text_takes_a_type_that_is_given_later_and_a_misfit_is_only_a_bad_state(site):
    site.configure(types={}, decimal_mark=",")
    schema = COLUMNS.replace("int", "string")
    site.write_table([("S-1", "1.200,50", "A")], schema)
    site.dim.run()
    site.configure(types={"budget": "decimal(18,2)"})
    site.dim.run()
    assert site.history()[0][1] == Decimal("1200.50")
    assert not site.dim.run().changed
    site.write_table([("S-1", "0.125", "A")], schema)
    assert 'budget  "0.125" does not fit decimal(18,2)' in refusal(site.dim.run)


def test_a_padded_key_of_a_table_is_that_of_an_export(site):
    rows = [(key, 100, "Active") for key in ("S-1   ", "S-1001")]
    site.write_table(rows)
    site.dim.load(site.export(april(1), rows))
    site.dim.run()
    assert site.history("id") == [("S-1", "01-01", OPEN), ("S-1001", "01-01", OPEN)]


@pytest.mark.both_engines
def test_the_day_of_a_stored_time(spark):
    night = 1775345400  # 2026-04-04 23:30 in UTC, which is on the 5th in Amsterdam
    fifth = ["2026-04-04T23:30Z", "2026-04-04T23:30:00Z[UTC]", "2026-04-04 23:30:00 UTC", "20260404T233000Z"]
    fifth += ["2026-04-04T18:30:00.123456789-05:00", "2026-04-06 03:00:00+0530", "2026-04-05 23:59:59", " 20260405"]
    fifth += [f"{night}{zeros}" for zeros in ("", ".25", "000", "000000", "000000000")]
    none = [
        "2026",
        "2026-02-30",
        "05/04/2026",
        "2026-04-05 09:00 CET",
        "2026-04-05T25:00",
        "17753454000",
        "",
        "٢٠٢٦٠٤٠٥",
    ]
    expected = dict.fromkeys(fifth, april(5)) | dict.fromkeys(none)
    df = spark.createDataFrame([(text,) for text in expected], "text string")
    assert dict(df.select("text", stored_time(F.col("text"), "string").day("Europe/Amsterdam")).collect()) == expected
    numbers = spark.createDataFrame([(night, 20260405.0)], "a bigint, b double")
    days = [stored_time(F.col(name), kind).day("Europe/Amsterdam").alias(name) for name, kind in numbers.dtypes]
    assert tuple(numbers.select(*days).first()) == (april(5), april(5))


@pytest.mark.both_engines
def test_each_file_of_a_parquet_folder_counts_with_all_its_columns(site):
    folder = site.folder("p.master")
    write_parquet(folder / "a.parquet", id=["S-1"], budget=pa.array([1], pa.int32()), status=[None])
    write_parquet(folder / "2026" / "04" / "b.parquet", status=["B"], id=["S-2"], budget=[2**40], phase=["II"])
    write_parquet(folder / "000000_0", id=["S-3"], budget=[3], status=["C"], phase=["I"])
    write_parquet(folder / "_temporary" / "c.parquet", id=["S-4"], budget=[4], status=["D"])
    found = site.table("p.master").orderBy("id").select("id", "budget", "status", "phase").collect()
    assert list(map(tuple, found)) == [("S-1", 1, None, None), ("S-2", 2**40, "B", "II"), ("S-3", 3, "C", "I")]

    write_parquet(folder / "d.parquet", id=["S-5"], budget=["5"])
    assert 'its Parquet files have "budget" as' in refusal(site.dim.run)
    (folder / "d.parquet").write_text("id,budget")
    assert "d.parquet  it cannot be read as Parquet" in refusal(site.dim.run)


@pytest.mark.both_engines
def test_partitions_are_columns_also_where_the_files_differ(site):
    folder = site.folder("p.master")
    for budget in (pa.array([2]), pa.array([2], pa.int32())):
        shutil.rmtree(folder, ignore_errors=True)
        write_parquet(folder / "status=A" / "0.parquet", id=["S-1"], budget=[1])
        write_parquet(folder / "status=B" / "0.parquet", id=["S-2"], budget=budget)
        assert sorted(map(tuple, site.table("p.master").collect())) == [("S-1", 1, "A"), ("S-2", 2, "B")]


def test_a_table_that_pandas_wrote_with_nanoseconds_is_adopted(site):
    site.configure(master=None)
    (folder := site.folder("p.old")).mkdir(parents=True)
    days = pd.to_datetime([at(1), at(5), None]).tz_localize(None).as_unit("ns")
    old = pd.DataFrame({"id": "S-1", "budget": [100, 150], "status": ["a", "b"], "f": days[:2], "t": days[1:]})
    old.to_parquet(folder / "part-0.parquet")
    site.dim.adopt("p.old", "f", "t")
    assert site.history("id", "budget") == [("S-1", 100, "04-01", "04-05"), ("S-1", 150, "04-05", OPEN)]


@pytest.mark.slow
@pytest.mark.spark_only
def test_change_data_is_read_as_the_whole_table_is(site):
    site.configure(delete_column="is_deleted")
    site.tables.create("p.master", site.spark.createDataFrame(ROWS, TEXTS), {"delta.enableChangeDataFeed": "true"})
    site.dim.run()
    site.sql("UPDATE $table SET budget = '7', is_deleted = CAST(id = 'S-2' AS string)", "p.master")
    site.dim.run()
    assert [row[:2] for row in site.history(as_of="2099-01-01")] == [("S-1", 7), ("S-3", 7)]
