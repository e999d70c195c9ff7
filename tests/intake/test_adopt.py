"""Moving in from another tool's Type 2 table."""

from datetime import UTC, date, datetime, timedelta

import pytest

from clinical_scd2 import InputError
from support.masters import COLUMNS, Exports, refusal
from support.site import OPEN, TODAY, april, slow

DBT = "id string, budget int, status string, dbt_scd_id string, dbt_valid_from timestamp, dbt_valid_to timestamp"
BY_HAND = "id string, budget int, status string, valid_from date, valid_to date, is_current boolean"
NOW = str(TODAY).removeprefix("2026-")


def at(day, hour=3):
    return datetime(2026, 4, day, hour, tzinfo=UTC)


@pytest.mark.parametrize("keep", ["master", slow("table")])
def test_a_dbt_snapshot_becomes_the_past(site, keep):
    snapshot = [
        ("S-1", 1, "A", "x", at(1), at(3, 9)),
        ("S-1", 2, "A", "x", at(3, 9), at(3, 17)),
        ("S-1", 3, "A", "x", at(3, 17), None),
        ("S-2", 5, "A", "x", at(1), at(2)),
        ("S-2", 5, "A", "x", at(4), None),
        ("S-3", 7, "A", "x", at(2), at(5)),
    ]
    site.write_table(snapshot, DBT, name="p.snapshot")
    site.write_table([("S-1", 4, "A"), ("S-2", 5, "A")])
    untouched, columns = site.commits(), ("p.snapshot", "dbt_valid_from", "dbt_valid_to")
    if keep == "master":
        with pytest.raises(
            InputError, match=r"1 difference; nothing changed.\n.*\n.*\n  S-1 +budget +3 +4\n--keep master"
        ):
            site.dim.adopt(*columns)
        assert site.commits() == untouched

    site.dim.adopt(*columns, keep=keep)
    site.dim.verify()
    assert site.dim.history().columns[:4] == ["id", "budget", "status", "effective_start_date"]
    assert site.history("id", "budget") == [
        ("S-1", 1, "04-01", "04-03"),
        *([("S-1", 3, "04-03", NOW), ("S-1", 4, NOW, OPEN)] if keep == "master" else [("S-1", 3, "04-03", OPEN)]),
        ("S-2", 5, "04-01", "04-02"),
        ("S-2", 5, "04-04", OPEN),
        ("S-3", 7, "04-02", "04-05"),
    ]
    assert [commit for commit in site.commits() if "history" not in commit] == untouched


def test_ends_that_may_be_last_days_need_a_decision(site):
    rows = [("S-1", 1, "A", april(1), april(1), False), ("S-1", 2, "A", april(2), date(2999, 12, 31), True)]
    site.write_table(rows, BY_HAND, name="p.old")
    with pytest.raises(InputError, match="pass --end-inclusive"):
        site.dim.adopt("p.old", "valid_from", "valid_to")
    site.dim.adopt("p.old", "VALID_FROM", "valid_to", end_inclusive=True)
    assert site.history() == [("S-1", 1, "A", "04-01", "04-02"), ("S-1", 2, "A", "04-02", OPEN)]
    assert "is_current" not in site.dim.history().columns
    assert not site.dim.rebuild().published
    with pytest.raises(InputError, match="already has a history"):
        site.dim.adopt("p.old", "valid_from", "valid_to")


def test_overlaps_are_refused_by_key(site):
    rows = [(key, 1, "A", april(1), end, False) for key, end in (("S-1", april(5)), ("S-2", None), ("S-3", april(3)))]
    site.write_table(rows + [(row[0], 2, "A", april(3), None, True) for row in rows], BY_HAND, name="p.old")
    with pytest.raises(InputError) as refused:
        site.dim.adopt("p.old", "valid_from", "valid_to")
    assert str(refused.value).splitlines()[1:] == [
        f'  the version of "{key}" from 2026-04-03 overlaps the version before it. Correct it.'
        for key in ("S-1", "S-2")
    ]


@pytest.mark.parametrize(("flag", "named"), [("DBT_IS_DELETED", None), ("is_deleted", None), ("weg", "WEG")])
def test_a_row_for_a_deleted_study_closes_it(site, flag, named):
    rows = [("S-1", 1, "A", "x", at(1), at(3), "False"), ("S-1", 1, "A", "x", at(3), None, "True")]
    site.write_table([*rows, ("S-2", 2, "A", "x", at(1), None, "False")], f"{DBT}, {flag} string", name="p.snapshot")
    columns = ("p.snapshot", "dbt_valid_from", "dbt_valid_to")
    if named:
        with pytest.raises(InputError, match="If it is that flag, pass --deleted weg"):
            site.dim.adopt(*columns)
    site.dim.adopt(*columns, deleted=named)
    assert site.history("id") == [("S-1", "04-01", "04-03"), ("S-2", "04-01", OPEN)]
    assert flag not in site.dim.history().columns


def test_versions_that_overlap_by_seconds_meet(site):
    late, early = timedelta(seconds=3), timedelta(seconds=-1)
    ends = {
        "S-1": (at(3, 6) + late, at(3, 6)),
        "S-2": (at(4, 0) + late, at(4, 0) + early),
        "S-3": (at(4, 0) + early, at(3, 6)),
    }
    rows = [
        row
        for key, (end, start) in ends.items()
        for row in [(key, 1, "A", "x", at(1), end), (key, 2, "A", "x", start, None)]
    ]
    site.write_table(rows, DBT, name="p.snapshot")
    site.dim.adopt("p.snapshot", "dbt_valid_from", "dbt_valid_to")
    assert site.history("id", "budget") == [
        row for key in ends for row in [(key, 1, "04-01", "04-03"), (key, 2, "04-03", OPEN)]
    ]


def test_unbooked_additions_are_kept_over_a_master_of_exports(site):
    site.configure(master=None)
    rows = [("S-1", 1000, "A", april(1), april(3), False), ("S-1", 1200, "A", april(3), None, True)]
    site.write_table(rows, BY_HAND, name="p.old")
    columns = ("p.old", "valid_from", "valid_to")
    with pytest.raises(InputError, match="there is no master. Name its newest export in --master"):
        site.dim.adopt(*columns, keep="table")

    site.dim.adopt(*columns, keep="table", master=site.export(april(5), [("S-1", 1000, "A")]))
    site.dim.load(site.export(april(9), [("S-1", 1000, "A")]))
    assert [(row.amount, row.open) for row in site.dim.unbooked().collect()] == [(200, 200)]
    site.dim.load(site.export(april(12), [("S-1", 1200, "A")]))
    assert site.history("id", "budget") == [("S-1", 1000, "04-01", "04-03"), ("S-1", 1200, "04-03", OPEN)]
    assert site.dim.unbooked().isEmpty()


def test_the_exports_folder_is_the_master_and_leaves_the_adopted_past_alone(site):
    exports = Exports(site)
    for day in (2, 5):
        exports.put(april(day), [("S-1", 1000, "A")])
    site.write_table([("S-1", 1200, "A", april(1), None, True)], BY_HAND, name="p.old")
    site.dim.adopt("p.old", "valid_from", "valid_to", keep="table")
    assert not site.dim.run().changed
    assert site.history("id", "budget") == [("S-1", 1200, "04-01", OPEN)]


def test_a_version_without_an_end_that_is_deleted_or_not_current_is_not_revived(site):
    site.configure(master=None)
    rows = [("S-1", 100, "a", None, at(1), None, 1), ("S-2", 200, "a", None, at(1), at(5), 0)]
    rows.append(("S-2", 200, "a", "2026-04-05T09:00:00Z", at(5), None, 0))
    for name, message in [
        ("weg", '"_airbyte_active_row" says that it is not current'),
        ("deleted_on", "--deleted deleted_on"),
        ("_ab_cdc_deleted_at", None),
    ]:
        site.write_table(
            rows, f"{COLUMNS}, {name} string, f timestamp, t timestamp, _airbyte_active_row int", name="p.old"
        )
        if message:
            assert message in refusal(lambda: site.dim.adopt("p.old", "f", "t"))
    site.dim.adopt("p.old", "f", "t")
    assert site.history("id") == [("S-1", "04-01", OPEN), ("S-2", "04-01", "04-05")]


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        ("string", ["2026-04-01T09:00:00Z", "2026-04-30T23:30:00Z", ""]),
        ("int", [20260401, 20260501, 99991231]),
        ("bigint", [1775034000, 1777591800, None]),
    ],
)
def test_times_are_read_as_a_feeds_are_and_a_version_may_be_there_twice(site, kind, times):
    site.configure(master=None, timezone="Europe/Amsterdam")
    rows = [("S-1", 100, "a", "x", *times[:2]), *(("S-1", 150, "b", id, *times[1:]) for id in "yz")]
    site.write_table(rows, f"{COLUMNS}, dbt_scd_id string, f {kind}, t {kind}", name="p.old")
    site.dim.adopt("p.old", "f", "t")
    assert site.history("id", "budget") == [("S-1", 100, "04-01", "05-01"), ("S-1", 150, "05-01", OPEN)]


@pytest.mark.parametrize(("books", "day"), [(True, 3), (False, 2)])
def test_a_workbook_that_the_old_job_may_have_applied_is_not_added_again(site, books, day):
    site.configure(master=None, master_books_additions=books)
    rows = [("S-1", 1000, "A", april(1), april(3), False), ("S-1", 1200, "A", april(3), None, True)]
    site.write_table([*rows, ("S-2", 5, "A", april(1), None, True)], BY_HAND, name="p.old")
    export = site.export(april(3), [("S-1", 1000, "A"), ("S-2", 5, "A")])
    site.dim.adopt("p.old", "valid_from", "valid_to", keep="table", master=export)
    old = site.workbook(f"old_{april(day)}.csv", ("id", "budget"), ("S-1", 200))
    site.workbook(f"other_{april(3)}.csv", ("id", "budget"), ("S-2", 1))
    assert 'B2  the adopted table changed budget of "S-1" on 2026-04-03' in refusal(site.dim.run)
    assert site.history("budget", as_of=TODAY) == [(6, "04-03", OPEN), (1200, "04-03", OPEN)]
    old.rename(old.with_name(f"new_{april(4)}.csv"))
    site.dim.run()
    assert site.history("budget", as_of=TODAY)[-1] == (1400, "04-04", OPEN)
