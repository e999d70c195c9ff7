"""A signed month stays signed, whatever would move it: a setting, a release, a late input, or an older ledger."""

import shutil
from decimal import Decimal

import pytest

from clinical_scd2 import InputError, MismatchError
from clinical_scd2.rules.money import account
from clinical_scd2.rules.money.matching import exactly
from support.site import april, write_rows

ADD = ("id", "budget", "reason")
COLUMNS = ("id", "budget", "status", "area")


def export(site, day, budget, area="Oncology"):
    path = site.home / "exports" / "study" / f"m_{april(day)}.csv"
    return write_rows(path, [COLUMNS, ("S-1", budget, "A", area)])


def budget(site, day):
    return site.history(as_of=april(day))[0][1]


@pytest.fixture
def signed(site):
    site.configure(master=None, types={"budget": "decimal(18,2)"})
    export(site, 2, 1000)
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", "33.33", "Sites"))
    export(site, 8, 1033)
    site.dim.run()
    site.seal = site.dim.close(april(10), reason="signed").seal
    return site


def test_a_signed_column_stays_compared_until_its_days_are_reopened(signed):
    export(signed, 20, 1500)
    signed.dim.run()
    signed.configure(compare_cols=["status"], additive_cols=None)
    with pytest.raises(InputError, match="budget was compared.*scd2 reopen 2026-01-01"):
        signed.dim.rebuild()
    signed.dim.verify(signed.seal)
    signed.dim.reopen("2026-01-01", reason="budgets are no longer kept")
    signed.dim.rebuild()
    assert (len(signed.history()), budget(signed, 2)) == (1, 1000)


def test_a_further_compared_column_or_a_wider_type_changes_no_signed_figure(signed):
    export(signed, 6, 1000, "Neurology")
    signed.dim.run()
    signed.configure(compare_cols=["budget", "status", "area"], types={"budget": "decimal(20,4)"})
    signed.dim.rebuild()
    export(signed, 20, 1500)
    signed.dim.run()
    assert [row[1] for row in signed.history("id", "area")] == ["Oncology"] * 2 + ["Neurology"] + ["Oncology"] * 2
    assert ["area" in each for each in signed.dim.late_changes(signed.seal)] == [True]


def test_a_release_that_changes_a_rule_cannot_move_a_closed_day(signed, monkeypatch):
    monkeypatch.setattr(account, "as_rounded", lambda numbers: exactly)
    signed.workbook("b_2026-04-25.csv", ADD, ("S-1", 7, "April"))
    for step in (signed.dim.rebuild, signed.dim.run, lambda: signed.dim.verify(signed.seal)):
        with pytest.raises(MismatchError):
            step()
    with pytest.raises(MismatchError, match="closed with other values of budget.*scd2 reopen 2026-01-01"):
        signed.dim.run()
    assert budget(signed, 10) == 1033
    signed.dim.reopen("2026-01-01", reason="the new rule")
    signed.dim.rebuild()
    assert budget(signed, 10) == Decimal("1033.33")


def test_a_past_day_has_each_column_as_it_was_and_a_late_change_is_named(signed):
    export(signed, 20, 1033, "Neurology")
    signed.dim.run()
    assert [signed.history("area", as_of=april(day))[0][0] for day in (10, 20)] == ["Oncology", "Neurology"]
    assert signed.history("id", "area")[-1][1] == "Neurology"  # the table itself has a version's last value
    assert [(row.area, row.closing) for row in signed.dim.bridge(april(1), april(10), by="Area").collect()] == [
        ("Oncology", 1033)
    ]
    assert signed.dim.late_changes(signed.seal) == []

    export(signed, 9, 1033, "Cardiology")
    (late,) = (each.facts for each in signed.dim.run().findings if each.code == "late_change")
    assert (late["column"], late["study"], late["day"]) == ("area", ["S-1"], "2026-04-09")
    assert signed.history("area", as_of=april(10))[0][0] == "Cardiology"
    (named,) = signed.dim.late_changes(signed.seal)
    assert named.startswith("area was not compared when the days up to 2026-04-10 were closed")


def test_only_the_export_that_changes_a_closed_day_is_refused(signed):
    export(signed, 3, 1000), export(signed, 4, 1000), export(signed, 9, 1500), export(signed, 20, 1500)
    with pytest.raises(InputError) as refused:
        signed.dim.run()
    assert [each.source for each in refused.value.summary.refused] == ["m_2026-04-09.csv"]
    assert [state.date.day for state in refused.value.summary.taken.states] == [3, 4, 20]
    assert (budget(signed, 10), budget(signed, 20)) == (1033, 1500)


def test_a_closed_month_keeps_its_bridge(signed):
    signed.workbook("b_2026-04-12.csv", ADD, ("S-1", 50, "Booked at once"))
    export(signed, 12, 1083)
    signed.dim.run()
    signed.dim.close(april(15), reason="signed")
    with pytest.raises(InputError, match="scd2 reopen 2026-04-12"):
        signed.dim.retract("b_2026-04-12.csv", reason="never mind")
    signed.dim.reopen(april(12), reason="as told")
    signed.dim.retract("b_2026-04-12.csv", reason="never mind")
    signed.dim.verify(signed.seal)


def test_an_older_ledger_is_refused_until_somebody_accepts_the_loss(signed, tmp_path):
    ledger = signed.folder("p.history_ledger")
    older, newer = shutil.copytree(ledger, tmp_path / "older"), tmp_path / "newer"
    seal = signed.dim.close(april(20), reason="it changes no row of the history").seal
    ledger.rename(newer)
    shutil.copytree(older, ledger)
    for step in (signed.dim.run, signed.dim.rebuild, signed.dim.verify, signed.history):
        with pytest.raises(MismatchError, match="lacks commit 3 .close.*up to 2026-04-20 closed.*--older-ledger"):
            step()

    assert "without its commits up to 3" in str(signed.dim.rebuild(older_ledger=True))
    signed.dim.run()
    signed.dim.verify(signed.seal)
    with pytest.raises(MismatchError, match="holds no commit with the seal"):
        signed.dim.verify(seal)

    shutil.rmtree(ledger)
    newer.rename(ledger)  # it has a commit 3, but another one
    with pytest.raises(MismatchError, match="lacks commit 3"):
        signed.dim.run()


@pytest.mark.slow
@pytest.mark.spark_only
@pytest.mark.parametrize("in_catalog", [False, True])
def test_no_commit_is_lost_after_deltas_restore(site, in_catalog):
    if in_catalog:
        site.spark.sql("CREATE SCHEMA IF NOT EXISTS restored")
        site.configure(warehouse="catalog", history="restored.history")
    site.configure(master=None)
    ledger = "restored.history_ledger" if in_catalog else site.tables.sql_name("p.history_ledger")
    export(site, 2, 100)
    site.dim.run()
    site.workbook("a_2026-04-05.csv", ADD, ("S-1", 50, "Sites"))
    site.dim.run()
    for _ in range(2):
        site.spark.sql(f"RESTORE TABLE {ledger} TO VERSION AS OF 1").collect()
        with pytest.raises(MismatchError, match="--older-ledger"):
            site.dim.run()
        site.dim.rebuild(older_ledger=True)
        assert budget(site, 5) == 100
        site.dim.run()
        assert budget(site, 5) == 150
    site.dim.verify()
