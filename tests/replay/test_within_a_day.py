"""The grain of timestamps: what the rules, the log, gold and the queries make of the steps within a day."""

import re
from datetime import UTC, date, datetime

import pytest
from openpyxl import load_workbook

from clinical_scd2.web.pages.words import Spelling
from support.command import Command
from support.masters import refusal
from support.moments import TIMED, timed_log, timed_versions
from support.site import OPEN, april

BASELINE = "2025-12-31 23:00"


@pytest.fixture
def site(site):
    site.configure(**TIMED, master=None)
    return site


def load(site, budgets):
    """Load exports of one study, named by their local time in April."""
    files = [site.export(f"2026-04-{when}", [("S-1", budget, "A")]) for when, budget in budgets.items()]
    return site.dim.load(files)


def add(site, day, amount):
    site.workbook(f"changes_{april(day)}.csv", ("id", "budget (add)"), ("S-1", amount))
    return site.dim.run()


def test_each_state_makes_a_version_and_the_queries_take_moments(site, tmp_path):
    load(site, {"10T0900": 100, "11T1000": 110})
    summary = load(site, {"11T1200": 120, "11T1600": 100})
    assert "Master of 2026-04-11 16:00:00+02:00: " in str(summary)
    assert ("2026-04-11 10:00:00+02:00", "2026-04-11 12:00:00+02:00") in [each[2:4] for each in summary.versions]
    assert timed_versions(site.dim.history(), "budget", "effective_start_date") == [
        ("S-1", 100, date(2026, 1, 1), BASELINE, "04-11 08:00"),
        ("S-1", 110, april(11), "04-11 08:00", "04-11 10:00"),
        ("S-1", 120, april(11), "04-11 10:00", "04-11 14:00"),
        ("S-1", 100, april(11), "04-11 14:00", OPEN),
    ]
    asked = ["2026-04-11T09:59", "2026-04-11T10:00", datetime(2026, 4, 11, 10, tzinfo=UTC), "2026-04-11"]
    assert [site.dim.history(as_of=when).collect()[0].budget for when in asked] == [100, 110, 120, 100]
    assert [row[2:4] for row in site.dim.diff("2026-04-11T11:00", "2026-04-11").collect()] == [("110", "100")]
    assert site.dim.diff(april(10), april(11)).isEmpty()
    assert timed_log(site, "old_value", "new_value", "source")[0] == (
        "04-11 08:00",
        "100",
        "110",
        "master_2026-04-11T1000.csv",
    )

    texts = ["2026-04-11 11:00", "2026-04-11T11:00Z", "2026-04-11", "2026-04-10", "soon"]
    facts = site.dim.lookup(site.spark.createDataFrame([("S-1", text) for text in texts], "id string, at string"), "at")
    keys = [key for _, key, *_ in timed_versions(site.table("p.gold").where("id = 'S-1'"), "study_key")]
    assert {row.at: row.study_key for row in facts.collect()} == dict(zip(texts, [*keys[1:], keys[0], -1], strict=True))
    assert len(set(keys)) == 4
    site.dim.verify()

    site.dim.report(page := tmp_path / "report.html")
    assert re.findall(r'"time": ?"([^"]+)"', page.read_text()) == ["10:00:00 CEST", "12:00:00 CEST", "16:00:00 CEST"]
    site.dim.report(book := tmp_path / "report.xlsx")
    starts = [row[-2] for row in load_workbook(book)["Versions"].values if row[0] == "S-1"]
    assert [f"{start:%d %H}" for start in starts] == ["01 00", "11 10", "11 12", "11 16"]


def test_a_sum_that_is_booked_in_two_steps_counts_once_and_raises_no_question(site):
    load(site, {"10T0900": 1000})
    add(site, 11, 200)
    assert len(load(site, {"12T1000": 1120}).open_questions) == 1  # as at the grain of days, if that day ended here
    summary = load(site, {"12T1100": 1200, "13T1000": 1250, "13T1100": 1300})
    assert not summary.open_questions
    assert timed_versions(site.dim.history()) == [
        ("S-1", 1000, BASELINE, "04-10 22:00"),
        ("S-1", 1200, "04-10 22:00", "04-13 08:00"),
        ("S-1", 1250, "04-13 08:00", "04-13 09:00"),
        ("S-1", 1300, "04-13 09:00", OPEN),
    ]
    assert timed_log(site, "old_value", "new_value", "status") == [
        ("04-10 22:00", "1000", "1200", "applied"),
        ("04-12 08:00", "1000", "1120", "netted"),
        ("04-12 09:00", "1000", "1200", "caught up"),
        ("04-13 08:00", "1200", "1250", "applied"),
        ("04-13 09:00", "1250", "1300", "applied"),
    ]


def test_an_edit_counts_from_the_start_of_its_day_and_the_net_move_from_the_last_step(site):
    site.configure(master_books_additions=False)
    load(site, {"10T0900": 1000, "11T1000": 1030, "11T1500": 1070, "12T1000": 1500, "12T1100": 1070})
    add(site, 11, 200)
    assert timed_versions(site.dim.history()) == [
        ("S-1", 1000, BASELINE, "04-10 22:00"),
        ("S-1", 1200, "04-10 22:00", "04-11 13:00"),
        ("S-1", 1270, "04-11 13:00", OPEN),
    ]


def test_a_late_state_may_not_change_any_moment_of_a_closed_day(site):
    load(site, {"10T0900": 100, "11T1000": 110, "11T1600": 120})
    seal = site.dim.close(april(11), reason="signed").seal
    assert "closed" in refusal(lambda: load(site, {"11T1200": 115}))
    load(site, {"11T1300": 110, "12T0800": 130})  # the first only repeats what was known
    site.dim.rebuild()
    site.dim.verify(seal)
    assert [row[1] for row in timed_versions(site.dim.history())] == [100, 110, 120, 130]


def test_states_with_one_time(site):
    load(site, {"10T0900": 100, "11": 105, "11T0000": 110, "11T1000": 120})
    load(site, {"11T1000": 125})
    assert [row[1] for row in timed_versions(site.dim.history())] == [100, 110, 125]
    rivals = [
        site.export(name, [("S-1", budget, "A")]) for name, budget in (("2026-03-29T0230", 1), ("2026-03-29T0330", 2))
    ]
    assert "2 different files" in refusal(lambda: site.dim.load(rivals))  # the clocks skip 02:30

    assert "2026-04-11 10:00:00+02:00" in refusal(lambda: site.dim.retract(april(11), reason="wrong"))
    site.dim.retract("2026-04-11T10:00", reason="wrong")
    assert [row[1] for row in timed_versions(site.dim.history())] == [100, 110]
    site.dim.verify()


def test_a_time_in_utc_falls_on_its_day_in_the_zone(site):
    load(site, {"10T0900": 100, "11T2330Z": 110})
    assert site.history("budget")[-1] == (110, "04-12", OPEN)


def test_a_column_that_goes_within_a_day_keeps_its_last_value(site):
    header = ("id", "budget", "status", "area")
    files = [
        site.export(f"2026-04-11T{time}", [("S-1", 1, "A", area)], header)
        for time, area in (("0900", "x"), ("1000", "y"))
    ]
    site.dim.load([*files, site.export("2026-04-11T1100", [("S-1", 2, "A")])])
    assert [site.dim.history(as_of=f"2026-04-11T{hour}:30").collect()[0].area for hour in ("09", "10", "11")] == list(
        "xyy"
    )


def test_another_grain_or_zone_is_refused_with_a_way_that_works(site):
    site.configure(grain=None)
    load(site, {"10": 100, "11": 110})
    assert 'the grain "day"' in refusal(lambda: site.dim.history(as_of="2026-04-11T10:00"))
    site.configure(grain="timestamp")
    way = re.search(r"adopt (\S+) --start (\w+) --end (\w+)", refusal(site.dim.rebuild))
    site.configure(history="p.timed", gold="p.timed_gold", log="p.timed_log", baseline_date=None)
    site.dim.adopt(*way.groups())
    assert timed_versions(site.dim.history()) == [
        ("S-1", 100, BASELINE, "04-10 22:00"),
        ("S-1", 110, "04-10 22:00", OPEN),
    ]
    site.configure(timezone="UTC")
    assert "cannot move to UTC" in refusal(site.dim.run)


def test_lookup_reads_the_zone_of_a_time_that_is_text(site):
    site.configure(grain=None)
    load(site, {"10": 100, "11": 110})
    texts = ["2026-04-10T23:30:00Z", "2026-04-11T01:00+05:00", "2026-04-10 23:30", "2026-4-11"]
    facts = site.dim.lookup(site.spark.createDataFrame([("S-1", text) for text in texts], "id string, at string"), "at")
    budgets = {row.study_key: row.budget for row in site.dim.gold().collect()}
    assert {row.at: budgets[row.study_key] for row in facts.collect()} == dict(
        zip(texts, [110, 100, 100, 110], strict=True)
    )


def test_the_commands_and_the_web_apps_words_show_the_times(site, monkeypatch, capsys):
    load(site, {"10T0900": 100, "11T1000": 110, "11T1600": 120})
    scd2 = Command(site, monkeypatch, capsys)
    assert [row["budget"] for row in scd2.records("show")] == [100, 110, 120]
    assert [row["budget"] for row in scd2.records("show", "--as-of", "2026-04-11T12:00")] == [110]
    assert [row["new"] for row in scd2.records("diff", "--from", "2026-04-10", "--to", "2026-04-11T12:00")] == ["110"]
    assert re.search(r"2026-04-11 16:00 +budget +110 -> 120", scd2("log").out)
    assert scd2("run", "--date", "2026-04-11T17:00").code == 0
    assert scd2("show", "--as-of", "2026-04-11T25:00").code == 2
    index = site.dim.replay().index
    assert Spelling(site.dim.config, index).deeds(index.commits[0]) == [
        "Took in the master of 11 Apr 2026, 16:00, and 2 earlier states"
    ]
