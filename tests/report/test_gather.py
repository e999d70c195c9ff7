from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from clinical_scd2.core.errors import InputError
from clinical_scd2.report.gather import gather
from clinical_scd2.report.model import Group, ListLimits
from clinical_scd2.report.page import PAGE_LIMITS, render_page
from clinical_scd2.report.words import omissions
from clinical_scd2.report.workbook import render_workbook
from report.portfolio import APR_11, APR_15, APR_20, BASELINE, COLUMNS, MAY_1, REPORT
from support.site import Site, april, slow

WHOLE = ("columns", "start", "study_count", "version_count", "days", "breakdowns", "versions", "movements", "ahead")


@pytest.fixture(scope="module")
def published(spark, tmp_path_factory):
    """A ledger with the figures of REPORT."""
    settings = {"keys": ["study"], "compare_cols": REPORT.compared, "types": {"budget": COLUMNS["budget"]}}
    site = Site(spark, tmp_path_factory.mktemp("portfolio"), **settings)

    def export(day, *rows):
        rows = [(*row, "Oncology") for row in [("S-1", 1000, "Planned", "Alpha"), *rows]]
        return site.export(day, rows, COLUMNS)

    site.dim.load(export(april(1), ("S-2", None, "Active", "Béta"), ("S-3", 300, "Active", "Gamma")))
    site.dim.close(BASELINE, reason="Year end")
    site.workbook("a_2026-04-11.csv", ("study", "budget", "status"), ("S-1", 200, "Active"), ("S-2", "50.10", None))
    site.workbook("b_2026-04-15.csv", ("study", "budget"), ("S-1", -100))
    site.workbook("typo_2026-04-20.csv", ("study", "budget"), ("S-9", 5))
    with pytest.raises(InputError):
        site.dim.run()
    later = export(APR_20, ("S-2", "12.50", "Active", "Béta"), ("S-4", "70.20", "Planned", "Delta"))
    site.dim.load(later, allow_removals=True)
    return site.dim.published()


def edits(report):
    return [(*each.key, each.effective_date, each.op) for each in report.changes if each.op in ("add", "set")]


def test_the_report_holds_the_ledgers_lists_and_their_exact_totals(published):
    report = gather(published, PAGE_LIMITS, MAY_1)

    assert {name: getattr(report, name) for name in WHOLE} == {name: getattr(REPORT, name) for name in WHOLE}
    assert edits(report) == [
        ("S-1", APR_11, "add"),
        ("S-1", APR_11, "set"),
        ("S-1", APR_15, "add"),
        ("S-2", APR_11, "add"),
    ]
    assert [(each.key, each.date, each.amount) for each in report.questions] == [(("S-2",), APR_20, Decimal("12.50"))]
    assert [(each.open, each.days) for each in report.unbooked] == [(200, 20), (Decimal("50.10"), 20), (-100, 16)]
    assert [each.name[:4] for each in report.inputs] == ["typo", "mast", "b_20", "a_20", "mast"]
    assert report.refused == ["typo_2026-04-20.csv"]
    assert [(each.day, each.totals, each.reopened) for each in report.closes] == [(BASELINE, {"budget": 1300}, False)]


def test_a_past_day_has_that_days_figures_and_nothing_later(published):
    report = gather(published, PAGE_LIMITS, APR_11)

    assert report.days == REPORT.days[:2]
    assert report.breakdowns == {"status": [Group("Active", 3, [Decimal("1550.10")])]}
    assert report.versions == [each for each in REPORT.versions if each.start <= APR_11]
    assert max(each.effective_date for each in report.changes) == APR_11
    assert report.movements == [each for each in REPORT.movements if each.day <= APR_11]
    assert (report.questions, [each.date for each in report.inputs]) == ([], [APR_11, april(1)])
    assert (report.study_count, report.version_count) == (3, 5)


def test_the_bridge_cannot_begin_after_the_reports_day(published):
    with pytest.raises(InputError, match="is after its last"):
        gather(published, PAGE_LIMITS, APR_11, start=APR_15)


def test_a_large_history_keeps_its_totals_and_lists_the_studies_that_changed_last(published):
    report = gather(published, ListLimits(rows=3, cells=1000, items=1), MAY_1)

    assert (report.days, report.breakdowns) == (REPORT.days, REPORT.breakdowns)
    assert report.versions == [each for each in REPORT.versions if each.key != ("S-2",)]
    assert edits(report) == [("S-1", APR_11, "add"), ("S-1", APR_11, "set"), ("S-1", APR_15, "add")]
    assert report.movements == REPORT.movements[:3]
    assert report.bridge("budget") == REPORT.bridge("budget")
    studies, movements, changes, unbooked, files = omissions(report)
    assert "Only the 3 that changed last are listed, with 5 of the 7 versions" in studies
    assert "only 3 of the movements" in movements
    assert "Only 3 changes" in changes
    assert "Only 1 of the 3 unbooked" in unbooked
    assert "Only 1 of the 5 files" in files


@pytest.mark.parametrize(
    ("spark", "rate_type", "tags_type", "tags"),
    [("sail", "double", "string", '["a"]'), slow("spark", "float", "array<string>", ["a"])],
    indirect=["spark"],
    scope="session",
)
def test_any_names_and_types_are_gathered_and_shown(site, rate_type, tags_type, tags):
    site.configure(
        keys=["Source", "opened. on"],
        compare_cols=["huge", "rate", "name", "stage"],
        additive_cols=["huge", "rate"],
        choices={"stage": ["Open", "Closed"]},
        timezone="Asia/Tokyo",
        types=None,
    )
    schema = f"Source int, `opened. on` date, huge decimal(38,6), rate {rate_type}, name string, stage string"
    huge, noon = Decimal("123456789012345678901234.000001"), datetime(2026, 5, 1, 12, tzinfo=UTC)
    sites = [(1, 0.4, "Closed"), (2, float("nan"), "Closed"), (3, 0.1, "Open"), (4, 0.2, None)]
    rows = [(number, APR_11, huge, rate, "Same", stage, noon, tags) for number, rate, stage in sites]
    site.write_table(rows, f"{schema}, seen timestamp, tags {tags_type}")
    site.dim.run()
    report = gather(site.dim.published(), ListLimits(rows=10, cells=16, items=10), MAY_1)

    assert report.closing[:3] == (MAY_1, 4, [Decimal("493827156049382715604936.000004"), Decimal("0.7")])
    assert {name: [group.value for group in groups] for name, groups in report.breakdowns.items()} == {
        "stage": ["Open", "Closed", None]
    }
    assert [each.key for each in report.versions] == [(1, APR_11), (2, APR_11)]
    assert {(each.key, each.recorded_at) for each in report.changes} == {
        ((number, APR_11), report.inputs[0].recorded_at) for number in (1, 2)
    }
    assert report.versions[0].values["seen"] == datetime.fromisoformat("2026-05-01 21:00")
    assert report.versions[0].values["rate"] == 0.4
    assert report.versions[0].values["tags"] == '["a"]'
    assert "493,827,156,049,382,715,604,936.000004" in render_page(report)
    assert render_workbook(report).startswith(b"PK")


def test_a_day_before_the_baseline_and_no_additive_column_still_make_a_report(site, tmp_path):
    site.configure(additive_cols=[])
    site.dim.load(site.export(april(1), [("S-1", 1000, "Active")]))
    site.dim.report(tmp_path / "early.XLSX", as_of=date(2025, 1, 1))

    book = load_workbook(tmp_path / "early.XLSX")
    assert ("Studies in force", 0, 0, 0) in book["Summary"].values
    assert f"The history begins on 1 Jan {BASELINE.year}" in book["Summary"]["A5"].value
    assert book["Versions"].max_row == 1
