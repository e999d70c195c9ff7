"""Rules 5, 9 and 10 on exports: dates, columns, types and bad states."""

from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2 import InputError
from support.site import OPEN, TODAY, ago, april


def parquet(site, day, **columns):
    path = site.home / f"master_{day}.parquet"
    pq.write_table(pa.table(columns), path)
    return path


def test_each_bad_export_is_named_and_the_good_ones_go_in(site):
    good = [("S-1", 1, "A"), ("S-2", 2, "A"), ("S-3", 3, "A")]
    broken = site.home / "master_2026-04-07.parquet"
    broken.write_text("not Parquet")
    files = [
        site.export(april(1), [*good, good[0]]),
        site.export(april(2), [*good, ("S-2", 9, "A")]),
        site.export(april(3), good[:1]),
        site.export(april(4), [("S-1", 4, "A"), *good[1:]]),
        site.export(april(5), [row[:2] for row in good], ("id", "budget")),
        site.export(date(2026, 1, 1), good),
        site.export(TODAY + timedelta(days=2), good),
        site.home / "missing.csv",
        broken,
        parquet(site, april(8), id=["S-1"], budget=[0.5], status=["A"]),
    ]
    with pytest.raises(InputError) as refused:
        site.dim.load(files)

    lines = str(refused.value).splitlines()
    problems = {
        title.split(" was not")[0]: problem.strip() for title, problem in zip(lines[::2], lines[1::2], strict=True)
    }
    expected = [
        'A3, A5  different rows have the key "S-2". Keep one of them.',
        "--allow-removals",
        None,
        'it lacks the compared column "status"',
        "set an earlier baseline_date in the configuration and run `scd2 rebuild`",
        "is in the future",
        "No such file",
        "cannot be read as Parquet",
        'budget  "0.5" does not fit int',
    ]
    for file, message in zip(files[1:], expected, strict=True):
        assert message in problems.pop(file.name) if message else file.name not in problems
    assert site.history()[:2] == [("S-1", 1, "A", "01-01", "04-04"), ("S-1", 4, "A", "04-04", OPEN)]


def test_columns_come_go_and_are_compared_later(site):
    site.configure(keys=["id", "site no"], types={"budget": "int", "site no": "int"})
    header = ("id", "site no", "budget", "status")
    site.dim.load(site.export(april(1), [("S", 1, 5, "A", "x"), ("S", 2, 5, "A", "x")], (*header, "old.area")))
    site.dim.load(
        [
            site.export(
                april(3), [("S", 1, 6, "A", "I"), ("S", 2, 5, "A", "I")], ("ID", "Site_No", "Budget", "status", "phase")
            ),
            site.export(april(5), [("S", 1, 6, "A", "II"), ("S", 2, 5, "A", "I")], (*header, "phase")),
        ]
    )
    columns = ("site no", "budget", "old.area", "phase")
    assert site.history(*columns) == [
        (1, 5, "x", None, "01-01", "04-03"),
        (1, 6, "x", "II", "04-03", OPEN),
        (2, 5, "x", "I", "01-01", OPEN),
    ]

    site.configure(compare_cols="*", ignore_cols=["old.area"], baseline_date=date(2026, 2, 1))
    with pytest.raises(InputError, match=r"compare_cols and ignore_cols and baseline_date changed .* `scd2 rebuild`"):
        site.dim.run()
    site.dim.rebuild()
    site.workbook("a_2026-04-06.csv", ("id", "site no", "phase"), ("s", "02", "III"))
    site.dim.run()
    assert site.history(*columns) == [
        (1, 5, "x", None, "02-01", "04-03"),
        (1, 6, "x", "I", "04-03", "04-05"),
        (1, 6, "x", "II", "04-05", OPEN),
        (2, 5, "x", None, "02-01", "04-03"),
        (2, 5, "x", "I", "04-03", "04-06"),
        (2, 5, "x", "III", "04-06", OPEN),
    ]

    site.configure(keys=["id"])
    with pytest.raises(InputError, match="keys changed"):
        site.dim.rebuild()


@pytest.mark.spark_only
def test_a_type_may_change_if_it_loses_no_value(site):
    site.configure(types={})
    tags = pa.array([[("k", None)]], pa.map_(pa.string(), pa.string()))
    site.dim.load(
        parquet(
            site, april(1), id=pa.array([1], pa.int32()), budget=pa.array([0.1], pa.float32()), status=["A"], tags=tags
        )
    )
    stamp = site.dim.history().first().etl_updated_timestamp

    cents = pa.array([Decimal("0.10")], pa.decimal128(10, 2))
    summary = site.dim.load(parquet(site, april(2), id=[1], budget=cents, status=["A"], tags=tags))
    assert 'The type of "budget" changed from float to decimal(10,2).' in summary.notes
    assert site.history("id", "budget", "tags") == [(1, Decimal("0.10"), {"k": None}, "01-01", OPEN)]
    assert site.dim.history().dtypes[:2] == [("id", "bigint"), ("budget", "decimal(10,2)")]
    assert site.dim.history().first().etl_updated_timestamp == stamp

    with pytest.raises(InputError, match='"budget" would be bigint, which cannot hold its value "0.1'):
        site.dim.load(parquet(site, april(3), id=[1], budget=[7], status=["A"]))


def test_an_undated_export_is_todays_and_old_ones_keep_their_dates(site):
    site.configure(baseline_date=None)
    site.dim.load(site.file("old.csv", ("id", "budget", "status"), ("S-1", 1, "A")), on=date(2019, 7, 1))
    today = site.file("old.csv", ("id", "budget", "status"), ("S-1", 2, "A"))
    site.dim.load(today)
    starts = [row.effective_start_date for row in site.dim.history().orderBy("budget").collect()]
    assert starts == [date(2019, 3, 23), ago(0)]

    commits = site.commits()
    site.dim.load(today)
    assert site.commits() == commits
    with pytest.raises(InputError, match=f"old.csv was taken in for 2019-07-01, {TODAY}. Retract one by its date"):
        site.dim.retract("old.csv", reason="which?")
