"""A column that the master renames or loses keeps its past, its seals and its ids, with no rebuild."""

from decimal import Decimal

import pytest

from clinical_scd2 import InputError
from support.site import OPEN, april, write_rows

OLD, NEW = ("id", "budget", "status", "area"), ("id", "Budget EUR", "status", "area")


def export(site, day, budget, header=OLD):
    rows = [("S-1", budget, "A", "x"), ("S-2", 700, "A", "y")]
    path = site.home / "exports" / "study" / f"m_{april(day)}.csv"
    return write_rows(path, [header, *(row[: len(header)] for row in rows)])


@pytest.fixture
def signed(site):
    """S-1 has a closed day, an answered question and an open one."""
    site.configure(master=None, types={"budget": "decimal(18,2)"}, gold="p.gold", log="p.log")
    export(site, 2, 1000)
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 50))
    export(site, 8, 1007)
    site.dim.run()
    site.dim.answer("no", reason="separate")
    site.seal = site.dim.close(april(10), reason="signed").seal
    export(site, 12, 1020)
    site.dim.run()
    return site


def stored(site):
    tables = [sorted(map(tuple, site.table(name).collect()), key=str) for name in ("p.history", "p.gold")]
    return *tables, sorted((row.log_id, row.status) for row in site.dim.questions(all=True).collect())


def test_a_renamed_budget_changes_no_version_seal_or_id(signed):
    before = stored(signed)
    export(signed, 14, 1020, NEW)
    with pytest.raises(InputError, match='new column "Budget EUR" has those values.*`"Budget EUR" = "budget"`'):
        signed.dim.run()
    signed.configure(renamed={"Budget EUR": "budget"})
    assert signed.dim.bridge(april(1), april(30)).first()["column"] == "Budget EUR"  # even before the next run
    signed.dim.run()
    assert stored(signed) == before
    assert signed.table("p.history").columns[:2] == ["id", "Budget EUR"]
    assert {row.column for row in signed.table("p.log").collect()} == {"Budget EUR", "status"}
    signed.dim.verify(signed.seal)
    assert not signed.dim.run().changed

    # Both spellings are read from now on, in a late export and in workbooks.
    signed.configure(compare_cols=["Budget EUR", "status"], additive_cols=["Budget EUR"])
    export(signed, 11, 1007)
    signed.workbook("b_2026-04-15.csv", ("id", "budget"), ("S-2", 5))
    signed.workbook("c_2026-04-16.csv", ("id", "budget_eur"), ("S-2", 6))
    signed.dim.run()
    signed.dim.answer(dict.fromkeys([id for id, status in before[2] if status == "open"], "no"), reason="separate")
    assert [row[:2] for row in signed.history("id", "Budget EUR", as_of=april(20))] == [("S-1", 1070), ("S-2", 711)]
    signed.dim.verify(signed.dim.close(april(20), reason="signed").seal)


def test_a_second_rename_needs_the_first_line_too(signed):
    signed.configure(renamed={"Budget EUR": "budget"})
    export(signed, 14, 1020, NEW)
    signed.dim.run()
    before = stored(signed)
    signed.configure(renamed={"cost": "Budget EUR"})
    with pytest.raises(InputError, match='Put the line `"Budget EUR" = "budget"` back'):
        signed.dim.run()
    signed.configure(renamed={"cost": "Budget EUR", "Budget EUR": "budget"})
    signed.dim.run()
    assert (stored(signed), signed.table("p.history").columns[1]) == (before, "cost")
    signed.dim.verify(signed.seal)


def test_the_key_and_a_column_that_had_become_two_can_be_renamed(signed):
    export(signed, 14, 1020, ("id", "budget", "status", "field"))
    signed.dim.run()
    assert signed.table("p.history").columns[3:5] == ["area", "field"]
    keys = sorted(row.study_key for row in signed.table("p.gold").collect())
    signed.configure(renamed={"field": "area", "study": "id"})
    export(signed, 15, 1020, ("study", "budget", "status", "field"))
    export(signed, 13, 1020)
    signed.workbook("b_2026-04-15.csv", ("id", "status"), ("S-2", "A"))
    signed.dim.run()
    assert signed.table("p.history").columns[:5] == ["study", "budget", "status", "field", "effective_start_date"]
    assert signed.history("study", "field", as_of=april(3))[0][1] == "x"
    assert sorted(row.study_key for row in signed.table("p.gold").collect()) == keys
    assert signed.dim.late_changes(signed.seal) == []


def test_an_export_with_both_names_is_refused_until_one_is_dropped(signed):
    signed.configure(renamed={"Budget EUR": "budget"})
    export(signed, 14, 1020, ("id", "Budget EUR", "status", "budget"))
    with pytest.raises(InputError, match='has both "budget" and "Budget EUR".*drop_cols'):
        signed.dim.run()
    signed.configure(drop_cols=["budget"])
    signed.dim.run()
    assert signed.history("id", "Budget EUR", as_of=april(14))[0][1] == Decimal("1057.00")


def test_a_feed_whose_column_is_renamed_is_not_read_in_again(site):
    site.configure(feed={"sequence_by": "n", "date_column": "at"})
    rows = [("S-1", 100, "A", april(2), 1), ("S-1", 120, "A", april(4), 2)]
    site.write_table(rows, "id string, budget int, status string, at date, n int")
    site.dim.run()
    site.dim.retract(april(4), reason="a test row")
    site.write_table([*rows, ("S-1", 130, "A", april(6), 3)], "id string, cost int, status string, at date, n int")
    site.configure(renamed={"cost": "budget"})
    assert [state.date for state in site.dim.run().taken.states] == [april(6)]
    assert site.history("id", "cost") == [("S-1", 100, "01-01", "04-06"), ("S-1", 130, "04-06", OPEN)]


@pytest.mark.parametrize("compared", [["budget"], ["budget", "status"], ["*"]])
def test_a_retired_column_keeps_its_past_and_its_last_values(site, compared):
    site.configure(master=None, compare_cols=["*"] if compared == ["*"] else ["budget", "status"])
    write_rows(site.home / "exports/study/m_2026-04-02.csv", [OLD[:3], ("S-1", 10, "A")])
    write_rows(site.home / "exports/study/m_2026-04-04.csv", [OLD[:3], ("S-1", 10, "B")])
    site.dim.run()
    seal = site.dim.close(april(5), reason="signed").seal
    write_rows(site.home / "exports/study/m_2026-04-08.csv", [OLD[:2], ("S-1", 20), ("S-2", 5)])
    with pytest.raises(InputError, match="gone for good, name it in retired_cols"):
        site.dim.run()
    site.configure(compare_cols=compared, retired_cols=["status"])
    site.dim.run()
    assert site.history() == [
        ("S-1", 10, "A", "01-01", "04-04"),
        ("S-1", 10, "B", "04-04", "04-08"),
        ("S-1", 20, "B", "04-08", OPEN),
        ("S-2", 5, None, "04-08", OPEN),
    ]
    site.dim.verify(seal)


def test_days_can_be_reopened_while_a_rename_and_a_rebuild_wait(signed):
    signed.configure(renamed={"Budget EUR": "budget"}, compare_cols=["budget"])
    signed.dim.reopen("2026-01-01", reason="status is no longer compared")
    signed.dim.rebuild()
    signed.dim.verify()
