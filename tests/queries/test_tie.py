"""The master's total, plus open additions, less what is held, is the history's total on every day."""

import pytest

from support.site import april

ADD = ("id", "budget (add)", "new_study")


def ties(site, *days):
    return [tuple(map(int, site.dim.tie(april(day))[0][2:])) for day in days]


def master(site, day, **budgets):
    site.export(april(day), [(study, budget, "Active") for study, budget in budgets.items()])


def test_only_what_is_in_a_total_counts(site):
    site.configure(master=None, exports="exports")
    master(site, 1, A=1000, B=2000, C=3000, D=4000)
    site.workbook("a_2026-04-03.csv", ADD, ("A", 50, ""), ("B", 7, ""), ("C", 300, ""), ("NEW", 9, "yes"))
    master(site, 5, A=1070, B=2000, C=3000, D=4111)  # A's move is held
    site.workbook("b_2026-04-06.csv", ADD, ("D", 111, ""))  # held too, and in neither total
    master(site, 8, A=1070, C=3300, D=4111)  # B leaves with an open addition, and C's is booked
    site.dim.run(allow_removals=True)
    assert sorted(row.kind for row in site.dim.questions().collect()) == ["addition", "left", "move"]
    assert ties(site, 2, 3, 6, 8) == [
        (10_000, 0, 0, 10_000, 0),
        (10_000, 357, 0, 10_357, 0),
        (10_181, 357, 70, 10_468, 0),
        (8_481, 50, 70, 8_461, 0),
    ]


@pytest.mark.parametrize(("rekeyed_on", "expected"), [(8, (3070, 50, 70, 3050, 0)), (10, (3070, 0, 0, 3070, 0))])
def test_a_held_move_follows_a_rekey_unless_that_came_late(site, rekeyed_on, expected):
    site.configure(master=None, exports="exports")
    master(site, 1, A=1000, B=2000)
    site.workbook("a_2026-04-03.csv", ADD, ("A", 50, ""))
    master(site, 5, A=1070, B=2000)
    master(site, 8, A2=1070, B=2000)
    site.dim.run(allow_removals=True)
    site.dim.rekey("A", "A2", on=april(rekeyed_on), reason="new number")
    assert ties(site, 6, 12) == [(3070, 50, 70, 3050, 0), expected]
