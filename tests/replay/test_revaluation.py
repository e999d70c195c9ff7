"""Revaluations, against portfolios whose real budgets are known."""

import random
from datetime import date
from decimal import Decimal

import pytest

from support.site import slow

RATES = [Decimal("1.0312"), Decimal("0.9645"), Decimal(1085) / Decimal(1052)]
HEADER = ("id", "budget (add)", "reference")
FATES = ("before", "with it at the rate", "with it on top", "after", "early", "never")


def export(site, day, budgets):
    site.export(f"2026-{day}", [(study, budget, "Active") for study, budget in budgets.items()])


def shown(site):
    return {row.id: row.budget for row in site.dim.history(as_of="2026-12-01").collect()}


def portfolio(dice, unit, count=500):
    return {f"S-{n}": (Decimal(dice.uniform(2e4, 9e6))).quantize(unit) for n in range(count)}


@pytest.mark.parametrize(
    ("spark", "unit", "kind"),
    [
        ("sail", "0.01", "decimal(18,2)"),
        ("sail", "1", "decimal(18,2)"),
        slow("sail", "1", "bigint"),
        slow("sail", "0.01", "double"),
        slow("spark", "0.01", "decimal(18,2)"),
    ],
    indirect=["spark"],
    scope="session",
)
def test_of_500_studies_in_three_currencies_only_those_booked_early_are_asked_about(site, unit, kind):
    dice, unit = random.Random(1), Decimal(unit)
    site.configure(master=None, exports="exports", types={"budget": kind})
    opening = portfolio(dice, unit)
    rate = {study: RATES[at % 3] for at, study in enumerate(opening)}
    added = {
        study: (FATES[at % 6], Decimal(dice.randrange(1000, 90000)))
        for at, study in enumerate(dice.sample(list(opening), 180))
    }

    def of(study, *fates):
        fate, amount = added.get(study, ("", 0))
        return amount if fate in fates else 0

    march = {study: budget + of(study, "before") for study, budget in opening.items()}
    between = {study: budget + 7 * (study not in added and dice.random() < 0.1) for study, budget in march.items()}
    revalued = {
        study: (rate[study] * (budget + of(study, "with it at the rate"))).quantize(unit)
        + of(study, "with it on top", "early")
        for study, budget in between.items()
    }
    april = {study: budget + of(study, "after") for study, budget in revalued.items()}
    truth = {study: budget + of(study, "never") for study, budget in april.items()}
    for day, budgets in {"01-05": opening, "03-10": march, "03-31": revalued, "04-20": april}.items():
        export(site, day, budgets)
    for day, is_early in (("02-15", False), ("04-25", True)):
        rows = [
            (study, amount, f"PO-{study}") for study, (fate, amount) in added.items() if (fate == "early") == is_early
        ]
        site.workbook(f"finance_2026-{day}.csv", HEADER, *rows)
    early = {study for study, (fate, _) in added.items() if fate == "early"}

    summary = site.dim.run()
    assert {question.keys[0] for question in summary.open_questions} == early
    assert "On 2026-03-31 the master revalued budget at" in str(summary)
    assert "which is the rate 0.9645 and this row" in "".join(row.question for row in site.dim.questions().collect())

    export(site, "03-20", between)  # it comes late, between the two states
    assert {question.keys[0] for question in site.dim.run().open_questions} == early
    assert {study: Decimal(str(budget)) for study, budget in shown(site).items()} == truth
    site.dim.answer("yes", "the master had them first")
    assert {study: Decimal(str(budget)) for study, budget in shown(site).items()} == truth

    (bridge,) = site.dim.bridge("2026-03-20", "2026-03-31").collect()
    at_a_rate = [revalued[study] - between[study] - of(study, *FATES[1:3]) for study in opening if study not in early]
    assert round(bridge.revalued, 2) == sum(at_a_rate)
    assert (
        sum(row.revalued for row in site.dim.bridge("2026-03-20", "2026-03-31", by="status").collect())
        == bridge.revalued
    )
    reasons = site.dim.log().where("reason like 'revalued at%'").groupBy("reason").count().collect()
    assert {row.reason for row in reasons} == {"revalued at 1.0312", "revalued at 0.9645", "revalued at 1.031369"}
    assert sum(row["count"] for row in reasons) == 500 - len(early)
    site.dim.verify()


def test_an_uplift_that_the_master_books_in_halves_is_no_rate_whichever_comes_first(site):
    site.configure(master=None, exports="exports", types={"budget": "decimal(18,2)"}, log="p.log")
    opening = {f"S-{n}": Decimal(100_000 + 3_700 * n) for n in range(40)}
    for day, share in (("01-05", "1"), ("02-20", "1.05")):
        export(site, day, {study: budget * Decimal(share) for study, budget in opening.items()})
    assert "revalued budget at 1.05 (40 studies)" in str(site.dim.run())

    site.workbook(
        "uplift_2026-02-01.csv", HEADER, *[(study, budget / 10, study) for study, budget in list(opening.items())[:35]]
    )
    assert len(site.dim.run().open_questions) == 35
    assert site.table("p.log").where("reason is not null").isEmpty()

    export(site, "03-20", {study: budget * Decimal("1.1") for study, budget in opening.items()})
    assert site.dim.run().open_questions == []
    assert shown(site) == {study: budget * Decimal("1.1") for study, budget in opening.items()}
    assert site.dim.bridge(date(2026, 1, 5), date(2026, 4, 1)).first().revalued == 0
    site.dim.verify()


@pytest.mark.parametrize(
    "moved",
    [
        pytest.param(lambda dice, n, old: old + 500, id="one sum for all"),
        pytest.param(lambda dice, n, old: old + dice.randrange(-900, 900), id="many moves of their own"),
        pytest.param(lambda dice, n, old: round(old * 1.07) if n < 9 else old + n % 2, id="nine studies"),
    ],
)
def test_these_are_no_rates(site, moved):
    dice = random.Random(2)
    site.configure(master=None, exports="exports")
    opening = {f"S-{n}": dice.randrange(9_000, 11_000) for n in range(3000)}
    export(site, "01-05", opening)
    export(site, "02-05", {study: moved(dice, n, old) for n, (study, old) in enumerate(opening.items())})
    assert site.dim.run().index.rates == {}
