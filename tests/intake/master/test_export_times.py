"""Of one day's exports the latest counts, in any order of arrival."""

from datetime import UTC, datetime
from itertools import permutations

import pytest

from clinical_scd2 import InputError
from clinical_scd2.readers.names import date_in_name, time_in_name
from support.site import OPEN, write_rows

DAY = {"m_2026-04-11.csv": (1, 5), "m_2026-04-11T0900.csv": (2, 6), "m_20260411_161500.csv": (3, 5)}


def put(site, name, budgets):
    rows = [(f"S-{at}", budget, "A") for at, budget in enumerate(budgets, 1)]
    return write_rows(site.home / "exports" / "study" / name, [("id", "budget", "status"), *rows])


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("studies_2026-04-11T1615.csv", (14, 15, 0)),
        ("studies 2026-04-11 16.15.30.xlsx", (14, 15, 30)),
        ("20260411161530Z.csv", (16, 15, 30)),
        ("studies_2026-04-11_2026.csv", (18, 26, 0)),
        ("studies_2026-04-11T1615+0100.csv", (15, 15, 0)),
        ("studies_2026-04-11_1615-0500.csv", (21, 15, 0)),
        ("studies_2026-04-11T16-15-30-05-00.csv", (21, 15, 30)),
        ("studies_2026-04-11T16:15:30.250+05:30.csv", (10, 45, 30)),
        ("studies_2026-04-11T16:15-03.csv", (19, 15, 0)),
        ("studies_2026-04-11T1615+01.csv", (15, 15, 0)),
        ("studies 2026-04-11 1615 GMT-4.csv", (20, 15, 0)),
        ("studies_2026-04-11_1615_UTC.csv", (16, 15, 0)),
        ("studies_2026-04-11T161530.250Z.csv", (16, 15, 30)),
        ("studies_2026-04-11T1615-02.csv", (14, 15, 0)),
        ("studies_2026-04-11T1615-0001.csv", (14, 15, 0)),
        ("studies_2026-04-11_v2.csv", None),
        ("studies_2026-04-11_3000.csv", None),
    ],
)
def test_the_time_in_a_name(name, clock):
    assert time_in_name(name, "Europe/Amsterdam") == (clock and datetime(2026, 4, 11, *clock, tzinfo=UTC))
    assert str(date_in_name(name)) == "2026-04-11"


@pytest.mark.parametrize(
    ("order", "is_first_day"), [(order, at % 2) for at, order in enumerate(permutations(DAY))][::3]
)
def test_the_latest_counts_and_the_one_before_it_once_that_is_retracted(site, order, is_first_day):
    site.configure(master=None, log="p.log")
    if not is_first_day:
        put(site, "m_2026-04-02.csv", (0, 5))
    for name in order:
        put(site, name, DAY[name])
        site.dim.run()
    earlier, start = ([], "01-01") if is_first_day else ([("S-1", 0, "01-01", "04-11")], "04-11")
    assert site.history("id", "budget") == [*earlier, ("S-1", 3, start, OPEN), ("S-2", 5, "01-01", OPEN)]
    assert not site.dim.run().changed
    site.dim.verify()
    with pytest.raises(InputError, match="Retract one by its name"):
        site.dim.retract("2026-04-11", reason="wrong")
    site.dim.retract("m_20260411_161500.csv", reason="wrong")
    assert [row[1] for row in site.history(as_of="2026-04-11")] == [2, 6]
    site.dim.verify()


def test_a_correction_without_a_time_is_told_that_it_does_not_count(site):
    site.configure(master=None)
    for name, budgets in list(DAY.items())[1:]:
        put(site, name, budgets)
    assert "does not count" not in str(site.dim.run())
    fixed = site.file("fixed.csv", ("id", "budget", "status"), ("S-1", 9, "A"), ("S-2", 5, "A"))
    assert "fixed.csv does not count, since m_20260411_161500.csv" in str(site.dim.load(fixed, on="2026-04-11"))
    site.dim.load(fixed.rename(fixed.with_name("fixed_2026-04-11T1700.csv")))
    assert site.history()[0][1] == 9
