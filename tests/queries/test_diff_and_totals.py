"""`diff` and `totals` give each column as it was on each day, compared or not."""

import csv
from collections import Counter
from datetime import date
from itertools import pairwise

import pytest

from clinical_scd2 import Dimension, InputError
from clinical_scd2.queries.totals import period_ends
from support.command import Command
from support.site import REGISTRY_CONFIG, Site, april

HEADER = ("id", "budget", "status", "area", "due", "noted")
MAY_31 = date(2026, 5, 31)


@pytest.fixture(scope="module")
def story(spark, tmp_path_factory):
    """`area`, `due` and `noted` are not compared, and `noted` holds dates as text."""
    types = {"budget": "decimal(18,2)", "due": "date"}
    site = Site(spark, tmp_path_factory.mktemp("story"), master=None, exports="exports", types=types)
    a, b, c = (
        ("A", 100, "Active", "Heart", "2026-09-01", "2026-01-10"),
        ("B", 20, "Active", "Lung", "", "x"),
        ("C", "", "Planned", "", "", ""),
    )
    site.export(april(1), [a, b, c], HEADER)
    site.export(april(20), [("A", 100, "Active", "Lung", "2026-10-01", "2026-01-05"), b, c], HEADER)
    site.workbook("a_2026-04-25.csv", ("id", "budget"), ("B", "5.5"))
    later = [("A", 90, "Done", "Heart", "2026-10-01", "2026-01-05"), b, ("D", 7, "Planned", "Lung", "", "")]
    site.export(date(2026, 5, 10), later, HEADER)
    site.dim.run(allow_removals=True)
    return site


def rows(df):
    return [tuple(str(value) if isinstance(value, date) else value for value in row) for row in df.collect()]


def test_a_difference_is_an_amount_or_days_and_a_study_may_enter_or_leave(story):
    assert story.dim.diff(april(1), april(30)).columns == ["id", "column", "old", "new", "change", "kind"]
    assert rows(story.dim.diff(april(19), april(30))) == [
        ("A", "area", "Heart", "Lung", None, "changed"),
        ("A", "due", "2026-09-01", "2026-10-01", 30, "changed"),
        ("A", "noted", "2026-01-10", "2026-01-05", -5, "changed"),
        ("B", "budget", "20.00", "25.50", 5.5, "changed"),
    ]
    assert rows(story.dim.diff(april(1), date.max, ["Budget", "area"])) == [
        ("A", "budget", "100.00", "90.00", -10, "changed"),
        ("B", "budget", "20.00", "25.50", 5.5, "changed"),
        ("C", "budget", None, None, 0, "left"),
        ("D", "budget", None, "7.00", 7, "entered"),
        ("D", "area", None, "Lung", None, "entered"),
    ]
    assert rows(story.dim.diff(april(20), april(24))) == []


def test_totals_group_the_studies_as_they_were_on_each_date(story):
    assert rows(story.dim.totals("2025-12-01", "2026-07-15", "quarter")) == [
        ("2025-12-31", "budget", 0, 0),
        ("2026-03-31", "budget", 3, 120),
        ("2026-06-30", "budget", 3, 122.5),
    ]
    by_area = story.dim.totals("2026-03-01", MAY_31, by="Area")
    assert by_area.columns == ["date", "area", "column", "studies", "total"]
    assert [(day[5:], area, studies, total) for day, area, _, studies, total in rows(by_area)] == [
        *(("03-31", None, 1, 0), ("03-31", "Heart", 1, 100), ("03-31", "Lung", 1, 20)),
        *(("04-30", None, 1, 0), ("04-30", "Lung", 2, 125.5)),
        *(("05-31", "Heart", 1, 90), ("05-31", "Lung", 2, 32.5)),
    ]


def test_the_commands_print_each_change_with_its_own_decimals(story, monkeypatch, capsys):
    scd2, days = Command(story, monkeypatch, capsys), ("--from", april(1), "--to", april(30))
    listed = scd2("diff", *days, "--column", "due", "--column", "budget", "--format", "csv").out.splitlines()
    assert listed[1:] == ["A,due,2026-09-01,2026-10-01,30,changed", "B,budget,20.00,25.50,5.50,changed"]
    assert [row["date"] for row in scd2.records("totals", *days, "--every", "week")] == [
        str(april(day)) for day in (5, 12, 19, 26)
    ]
    logged = scd2.records("log", "--column", "BUDGET", "--from", april(25), "--to", "2026-05-10")
    assert [(row["id"], row["new_value"]) for row in logged] == [("A", "90.00"), ("B", "25.50"), ("D", "7.00")]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda dim: dim.diff(april(2), april(1)), "Swap them"),
        (lambda dim: dim.diff(april(1), april(2), "aera"), 'Did you mean "area"'),
        (lambda dim: dim.totals(april(1), april(2)), "No month ends"),
        (lambda dim: dim.totals(april(1), MAY_31, "year"), "day, week, month, quarter"),
        (lambda dim: dim.totals(april(1), date.max, "day"), "over 10,000 days"),
        (lambda dim: dim.totals(april(1), MAY_31, by="x"), "The columns are"),
        (lambda dim: dim.log(columns="area"), "`scd2 diff` has them"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(story, ask, message):
    with pytest.raises(InputError, match=message):
        ask(story.dim)


def test_a_period_ends_on_its_last_day():
    assert period_ends(date(2028, 1, 31), date(2028, 3, 30), "month") == [date(2028, 1, 31), date(2028, 2, 29)]
    assert period_ends(date(9999, 12, 1), date.max, "month") == [date.max]


def test_a_rekeyed_study_is_compared_under_its_new_key_and_names_may_clash(site):
    header = ("column", "budget", "date")
    site.configure(master=None, exports="exports", keys=["column"], compare_cols=["budget"])
    site.export(april(1), [("A", 100, "x"), ("B", 20, "y"), ("C", 3, "z")], header)
    site.export(april(10), [("A2", 101, "x"), ("C", 23, "z")], header)
    site.dim.run(allow_removals=True)
    for old, new in (("A", "A2"), ("B", "C")):
        site.dim.rekey(old, new, on=april(10), reason="renumbered")
    found = site.dim.diff(april(1), april(30))
    assert (found.columns[:2], rows(found)) == (
        ["column", "log_column"],
        [
            ("A2", "column", "A", "A2", None, "changed"),
            ("A2", "budget", "100", "101", 1, "changed"),
            ("C", "column", "B", "C", None, "changed"),
        ],
    )
    site.configure(additive_cols=[])
    counted = site.dim.totals(april(1), april(30), by="date")
    assert (counted.columns[1], rows(counted)) == ("by_date", [("2026-04-30", each, None, 1, None) for each in "xz"])


@pytest.mark.slow
def test_the_registry_gives_what_its_exports_give(spark, shared, tmp_path):
    files, key = sorted((shared / "data" / "registry").glob("*.csv")), "NCT Number"
    dim = Dimension.open(REGISTRY_CONFIG, home=tmp_path, spark=spark)
    dim.load(files)
    exports = {}
    for file in files:
        with file.open(encoding="utf-8-sig", newline="") as stream:
            studies = {
                row.pop(key): {name: text.strip() or None for name, text in row.items()}
                for row in csv.DictReader(stream)
            }
        exports[date.fromisoformat(file.stem[-10:])] = studies

    days = list(exports)
    for start, end in [*pairwise(days), (days[0], days[-1]), (days[4], days[9])]:
        before, after, expected = exports[start], exports[end], set()
        for study in before.keys() | after.keys():
            kind = "entered" if study not in before else "left" if study not in after else "changed"
            for name in before.get(study) or after[study]:
                old, new = (side.get(study, {}).get(name) for side in (before, after))
                if old != new:
                    change = int(new or 0) - int(old or 0) if name == "Enrollment" else None
                    expected.add((study, name, old, new, change, kind))
        assert Counter(rows(dim.diff(start, end))) == Counter(expected)

    for by in ("Status", "Phases", "Funded Bys"):
        studies, sums = Counter(), Counter()
        for day in period_ends(days[0], days[-1], "day"):
            for row in exports[max(each for each in days if each <= day)].values():
                studies[day, row[by]] += 1
                sums[day, row[by]] += int(row["Enrollment"] or 0)
        found = dim.totals(days[0], days[-1], "day", by).collect()
        assert {(row.date, row[by]): (row.studies, row.total) for row in found} == {
            group: (count, sums[group]) for group, count in studies.items()
        }
