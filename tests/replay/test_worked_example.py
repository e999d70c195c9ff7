"""The worked example of docs/rules.md."""

from decimal import Decimal
from itertools import permutations

import pytest

from support.site import OPEN, april

HEADER = ("id", "budget", "status", "drug", "area")
MASTERS = {
    "first": (
        april(11),
        [
            ("S-1", 1000, "Planned", "Alpha", "Oncology"),
            ("S-2", None, "Active", "Beta", "Neurology"),
            ("S-3", 300, "Active", "Gamma", "Oncology"),
        ],
    ),
    "second": (
        april(20),
        [
            ("S-1", 1200, "Planned", "Alphamab", "Oncology"),
            ("S-2", None, "Active", "Beta", "Immunology"),
            ("S-4", 70, "Planned", "Delta", "Oncology"),
        ],
    ),
}
WORKBOOKS = {
    "rise": (april(11), [("S-1", 200, "Active"), ("S-2", 50, None), ("S-3", None, "Active")]),
    "cut": (april(15), [("S-1", -100, None)]),
}
HISTORY = [
    ("S-1", 1000, "Planned", "Alpha", "Oncology", "01-01", "04-11"),
    ("S-1", 1200, "Active", "Alpha", "Oncology", "04-11", "04-15"),
    ("S-1", 1100, "Active", "Alpha", "Oncology", "04-15", "04-20"),
    ("S-1", 1100, "Active", "Alphamab", "Oncology", "04-20", OPEN),
    ("S-2", None, "Active", "Beta", "Neurology", "01-01", "04-11"),
    ("S-2", 50, "Active", "Beta", "Immunology", "04-11", OPEN),
    ("S-3", 300, "Active", "Gamma", "Oncology", "01-01", "04-20"),
    ("S-4", 70, "Planned", "Delta", "Oncology", "04-20", OPEN),
]


def test_the_first_day_from_a_master_table(site):
    site.configure(compare_cols=["budget", "status", "drug"], baseline_date=None)
    rows = [(key, budget and Decimal(budget), *rest) for key, budget, *rest in MASTERS["first"][1]]
    site.write_table(rows, "id string, budget decimal(18,2), status string, drug string, area string", on=april(11))
    workbook = site.file("changes.xlsx", HEADER[:3], *WORKBOOKS["rise"][1])

    untouched = site.commits()
    preview = site.dim.run(april(11), workbooks=[workbook], dry_run=True)
    assert site.commits() == untouched
    summary = site.dim.run(april(11), workbooks=[workbook])

    assert site.dim.history().dtypes == [
        *site.table("p.master").dtypes,
        ("effective_start_date", "date"),
        ("effective_end_date", "date"),
        ("is_active_flag", "int"),
        ("etl_updated_timestamp", "timestamp"),
    ]
    assert site.history(*HEADER) == [
        ("S-1", 1000, "Planned", "Alpha", "Oncology", "01-01", "04-11"),
        ("S-1", 1200, "Active", "Alpha", "Oncology", "04-11", OPEN),
        ("S-2", None, "Active", "Beta", "Neurology", "01-01", "04-11"),
        ("S-2", 50, "Active", "Beta", "Neurology", "04-11", OPEN),
        ("S-3", 300, "Active", "Gamma", "Oncology", "01-01", OPEN),
    ]
    assert str(preview) == f"{summary}\nDry run: nothing was committed."
    assert summary.net_change == {"budget": 250}
    assert summary.counts == {
        "studies_changed": 2,
        "inserted": 2,
        "expired": 2,
        "restated": 0,
        "withdrawn": 0,
        "refreshed": 0,
        "unchanged": 1,
        "versions": 5,
    }

    published = site.commits()
    assert not site.dim.run(april(11), workbooks=[workbook]).published
    assert site.commits() == published
    assert [commit for commit in published if "/master/" in commit] == untouched


@pytest.mark.parametrize("masters", list(permutations(MASTERS)))
def test_every_order_of_arrival(site, masters):
    """Each order is a copy of the studies. The copies share the masters' arrivals, and differ in their workbooks'."""
    site.configure(compare_cols=["budget", "status", "drug"], max_removed_share=0.5)
    orders = [
        order
        for order in permutations([*MASTERS, *WORKBOOKS])
        # A workbook is refused until the master has shown its studies.
        if order[0] == masters[0] and order.index("rise") > order.index("first")
    ]
    assert len(orders) == {"first": 6, "second": 3}[masters[0]]

    def copies(rows, of):
        return [(f"{orders.index(order)}{key}", *rest) for order in of for key, *rest in rows]

    for master in masters:
        day, rows = MASTERS[master]
        site.dim.load(site.export(day, copies(rows, orders), HEADER))
        for turn in (1, 2):
            for name, (day, rows) in WORKBOOKS.items():
                due = [order for order in orders if _arrives(order, name) == (master, turn)]
                if due:
                    site.workbook(f"{name}_{master}{turn}_{day}.xlsx", HEADER[:3], *copies(rows, due))
            site.dim.run(april(20))

    assert site.history(*HEADER) == copies(HISTORY, orders)


def _arrives(order, workbook):
    """After which master, and how many places after it."""
    before = order[: order.index(workbook)]
    master = [name for name in before if name in MASTERS][-1]
    return master, len(before) - before.index(master)
