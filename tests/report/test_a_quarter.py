"""The report of a quarter with slips, moves, a rate, a correction, answers, approvals and a re-key."""

from dataclasses import replace
from datetime import date
from io import BytesIO

import pytest
from openpyxl import load_workbook

from clinical_scd2 import Dimension
from clinical_scd2.report.changes import other_changes
from clinical_scd2.report.gather import gather
from clinical_scd2.report.page import PAGE_LIMITS
from clinical_scd2.report.words import key_facts
from clinical_scd2.report.workbook import WORKBOOK_LIMITS, render_workbook
from report.reading import listed, texts
from support.site import Site, april

HEADER = ("id", "budget", "status", "title", "area", "due", "seen")
ADD = ("id", "budget (add)", "requested_by", "new_study")
MAY_31 = date(2026, 5, 31)


@pytest.fixture(scope="module")
def site(spark, tmp_path_factory):
    settings = {"master": None, "exports": "exports", "approval": {"above": 500_000}}
    site = Site(spark, tmp_path_factory.mktemp("quarter"), types={"budget": "int", "due": "date"}, **settings)
    ann, bob = (Dimension.open(site.config, site.home, spark, user=name) for name in ("ann", "bob"))
    master = {
        f"S-{n}": [10_000 * n, "Active", f"Trial of drug {n}", "Heart" if n < 9 else "Lung", "2027-01-01"]
        for n in range(1, 19)
    }

    def export(day):
        site.export(day, [(key, *values, f"{day}!") for key, values in master.items()], HEADER)

    export(april(1))
    master["S-1"][0] += 100_000
    master["S-2"][3:] = "Lung", "2027-03-02"
    export(april(10))
    first = [
        ("S-1", 75_000, "Sites", ""),
        ("S-1", 7, "Supply", ""),
        ("S-3", 100, "Sites", ""),
        ("S-4", 40, "Sites", ""),
    ]
    site.workbook("a_2026-04-12.csv", ADD, *first)
    ann.run()
    site.workbook("a_2026-04-12.csv", ADD, ("S-99", 9, "Sites", "yes"), *first[:2], ("S-3", 150, "Sites", ""), first[3])
    for n in range(7, 19):
        master[f"S-{n}"][0] = master[f"S-{n}"][0] * 11 // 10
    master["S-2"][4], master["S-5"][4] = "2027-04-01", "2026-12-25"
    master["S-6A"] = master.pop("S-6")
    del master["S-4"]
    export(date(2026, 5, 10))
    asked = {each.amount: each.id for each in ann.run(allow_removals=True).open_questions}
    ann.answer({asked[75_000]: 25_000}, "A third was in the estimate")
    ann.answer({asked[7]: "no"}, "Postage")
    ann.rekey("S-6", "S-6A", on="2026-05-10", reason="Renumbered")
    for name, study in (("large", "S-5"), ("larger", "S-2")):
        sent = ann.run(workbooks=site.file(f"{name}_2026-05-20.csv", ADD, (study, 600_000, "Sites", "")))
    bob.approve(sent.index.waiting[0].submission.id, reason="Board paper 7")
    return site


@pytest.fixture(scope="module")
def report(site):
    return gather(site.dim.published(), WORKBOOK_LIMITS, MAY_31, april(1))


def test_the_page_shows_what_slipped_and_moved_between_any_two_days(report, visit):
    page = visit(report)
    assert texts(page, ".slips .note") == ["1 slipped, by 90 days on average. 1 came forward."]
    assert texts(page, ".slips .pictured") == [
        "S-2 Due +90 days 1 Jan 2027 → 1 Apr 2027",
        "S-5 Due -7 days 1 Jan 2027 → 25 Dec 2026",
    ]
    assert texts(page, ".moves .pictured") == ["Heart → Lung 1 study 20,000"]
    changed = [each.column for each in report.differences if each.kind == "changed"]
    tabs = [f"{name.title()} {changed.count(name)}" for name in ("due", "budget", "area", "seen")]
    assert texts(page, "#changed-columns a")[1:] == [*tabs, "Left 1", "Re-keyed 1"]

    page.fill("#to", "2026-04-30")
    page.click("#changed-columns >> text=Due")
    assert texts(page, "#changes tbody tr") == ["S-2 +60 days Due 2027-01-01 → 2027-03-02"]
    page.click("#groups .tabs >> text=Area")
    assert texts(page, ".breakdown tbody tr")[1] == "Heart 360,000 360,000 360,000 490,197 1,065,157 6"


def test_a_correction_shows_only_what_it_changed(report, visit):
    replaced = [(*each.key, each.value) for each in report.changes if each.status == "replaced"]
    assert replaced == [("S-3", "100")]
    page = visit(report, "#search=supply")
    assert texts(page, ".match") == ["Requested by: Supply · 12 Apr 2026"]
    lines = [line.partition(" 12 Apr")[0] for line in texts(page, ".correction p")]
    assert lines == ["taken out S-3 +100 to Budget", "put in S-3 +150 to Budget", "put in S-99 +9 to Budget"]
    assert sum("Its place was taken by" in text for text in texts(page, "#files .prose")) == 1


def test_the_rows_of_a_partly_included_addition_add_up_and_name_the_answer(site, report, visit):
    why = "answered 25000 by ann: A third was in the estimate"
    assert sorted(
        site.log("value", "status", "reason", where="id = 'S-1' AND op = 'add' AND withdrawn_at IS NULL")
    ) == [
        ("25000", "included", why),
        ("50000", "applied", why),
        ("7", "applied", "answered no by ann: Postage"),
    ]
    assert texts(visit(report), ".requesters span") == ["Sites +650,190", "Supply +7"]


def test_the_page_ties_to_the_master_and_names_every_decision(report, visit):
    page = visit(report)
    assert texts(page, "#tie b") == ["1,920,000", "+650,157", "0", "2,570,157"]
    assert texts(page, "#revalued") == ["Of the master's moves, +150,000 is revalued: at 1.1 on 10 May 2026."]
    assert texts(page, "#decisions .prose") == [
        "large_2026-05-20.csv, sent by ann: 600,000 in 1 study Board paper 7",
        "S-6 becomes S-6A Renumbered",
        "Budget of 12 studies was revalued at 1.1 Found in master_2026-05-10.csv",
        "Is +7 of Budget from a_2026-04-12.csv counted already? No. Postage",
        "Is +75,000 of Budget from a_2026-04-12.csv counted already? Partly, 25,000. A third was in the estimate",
    ]
    assert [text.split()[0] for text in texts(page, "#decisions .who")] == ["bob", "ann", "The", "ann", "ann"]
    assert texts(page, "#standing .alert small") == [
        "1 asks whether a study really left.",
        "Nothing of it counts yet. It would move 600,000.",
    ]
    assert texts(page, "#approvals .lead b") == texts(page, "#files .lead b")[:1] == ["larger_2026-05-20.csv"]


def test_a_study_is_named_and_leads_to_its_other_key_and_one_that_is_awaited_is_listed(report, visit):
    page = visit(report, "#study=S-6")
    assert texts(page, "#study-key") + texts(page, "#study-title") == ["S-6 re-keyed", "Trial of drug 6 · Active"]
    page.click("#story .remark .key")
    assert texts(page, "#story .remark") == ["On 10 May 2026 it took over from S-6."]
    page.click("#leave")
    page.fill("#search", "S-99")
    assert (listed(page), texts(page, "#studies td .tag")) == (["S-99"], ["awaited"])


def test_the_workbook_has_the_same(report):
    book = load_workbook(BytesIO(render_workbook(report)), data_only=True)
    sheets = {sheet.title: list(sheet.values)[1:] for sheet in book}
    summary = {row[0]: row[1] for row in sheets["Summary"]}

    assert [summary[name] for name in ("    of which revalued", "The master's total", "This history's total")] == [
        150_000,
        1_920_000,
        2_570_157,
    ]
    assert [(row[0], row[-1]) for row in sheets["Slips"]] == [("S-2", 90), ("S-5", -7)]
    assert sheets["Moves"] == [("area", "Heart → Lung", 1)]
    assert sum(row[4] for row in sheets["Differences"] if row[1] == "budget") == 2_570_157 - 1_710_000
    assert (1_485_000 + 20_000, 1_065_157, 2_570_157) in [row[1:4] for row in sheets["Groups over time"]]
    assert [row[5:8] for row in sheets["Answers"]] == [("25000", "in force", "ann"), ("no", "in force", "ann")]
    assert [row[8:10] for row in sheets["Approvals"]] == [("approved", "bob"), ("waiting", None)]
    assert (sheets["Rates"][0][2:4], sheets["Re-keys"][0][:2]) == ((1.1, 12), ("S-6", "S-6A"))
    assert [(row[0], row[3], row[7]) for row in sheets["Corrections"]] == [
        ("S-3", "taken out", 100),
        ("S-3", "put in", 150),
        ("S-99", "put in", 9),
    ]


def test_a_column_that_changes_too_often_gives_way_and_first_values_take_no_room(site, report):
    assert sum(each.op == "open" for each in report.changes) == 18
    changes, restless = other_changes(site.dim.published(), None, MAY_31, room=10)
    assert (restless, [each.column for each in changes]) == (["seen"], ["area", "due", "due", "due"])


def test_the_master_was_last_seen_on_or_before_a_past_day(site, report):
    past = gather(site.dim.published(), PAGE_LIMITS, april(20))
    assert key_facts(past)[-1][2:4] == ("10 Apr 2026", "10 days before this report's day.")
    assert key_facts(replace(past, as_of=date(2026, 3, 1)))[-1].value == "Not yet"


def test_the_answer_that_a_study_really_left_is_in_the_log_and_the_report(site, report, visit):
    (asked,) = report.questions
    site.dim.answer({asked.id: "yes"}, "Sold")
    (reason,) = site.log("reason", where="op = 'leave'")[0]
    assert reason.startswith("answered yes by ") and reason.endswith(": Sold")
    page = visit(gather(site.dim.published(), PAGE_LIMITS, MAY_31))
    assert "Yes, the study really left, with +40 of Budget still open Sold" in texts(page, "#decisions .prose")
