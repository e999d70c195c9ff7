from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.columns import OPEN_END
from clinical_scd2.report.gather.report import gather
from clinical_scd2.report.model.records import Group, Version
from clinical_scd2.report.model.report import ListLimits
from clinical_scd2.report.notes import omissions
from clinical_scd2.report.page.render import render_page
from clinical_scd2.report.workbook.render import render_workbook
from clinical_scd2.report.write import PAGE_LIMITS, write_report
from report.portfolio import APR_11, APR_15, BASELINE, EMPTY, MAY_1, NOON, REPORT, SPEC, change, subject


def test_the_report_holds_the_tables_and_their_exact_totals(spark):
    assert gather(subject(spark), PAGE_LIMITS) == REPORT


def test_a_past_day_has_that_days_figures_and_nothing_later(spark):
    report = gather(replace(subject(spark), as_of=APR_11), PAGE_LIMITS)

    assert report.days == REPORT.days[:2]
    assert report.breakdowns == {"status": [Group("Active", 3, [Decimal("1550.10")])]}
    assert report.versions == [each for each in REPORT.versions if each.start <= APR_11]
    assert report.changes == REPORT.changes[:1]
    assert report.movements == [each for each in REPORT.movements if each.day <= APR_11]
    assert (report.questions, report.inputs) == ([], REPORT.inputs[-1:])
    assert (report.study_count, report.version_count) == (3, 5)


def test_the_bridge_cannot_begin_after_the_reports_day(spark):
    with pytest.raises(InputError, match="is after its last"):
        gather(replace(subject(spark), start=APR_15, as_of=APR_11), PAGE_LIMITS)


def test_a_large_history_keeps_its_totals_and_lists_the_studies_that_changed_last(spark):
    report = gather(subject(spark), ListLimits(rows=3, cells=1000, items=1))

    assert (report.days, report.breakdowns) == (REPORT.days, REPORT.breakdowns)
    assert report.versions == [each for each in REPORT.versions if each.key != ("S-2",)]
    assert report.changes == REPORT.changes[:3]
    assert report.movements == REPORT.movements[:3]
    assert report.bridge("budget") == REPORT.bridge("budget")
    studies, movements, changes, unbooked, files = omissions(report)
    assert "Only the 3 that changed last are listed, with 5 of the 7 versions" in studies
    assert "only 3 of the movements" in movements
    assert "Only 3 changes" in changes
    assert "Only 1 of the 2 unbooked" in unbooked
    assert "Only 1 of the 3 files" in files


@pytest.mark.both_engines
def test_any_names_and_types_are_gathered_and_shown(spark):
    config = Config(
        name="sites",
        master="lab.sites",
        history="lab.sites_scd2",
        keys=["Source", "opened. `on`"],
        compare_cols=["huge", "rate", "name", "stage"],
        additive_cols=["huge", "rate"],
        choices={"stage": ["Open", "Closed"]},
        timezone="Asia/Tokyo",
    )
    columns = {"Source": "int", "opened. `on`": "date", "huge": "decimal(38,6)", "rate": "float"}
    columns |= {"name": "string", "stage": "string", "seen": "timestamp", "tags": "array<string>"}
    huge = Decimal("123456789012345678901234.000001")

    def site(number, rate, stage):
        values = {"huge": huge, "rate": rate, "name": "Same", "stage": stage, "seen": NOON, "tags": ["a"]}
        return Version((number, APR_11), date(2026, 4, number), OPEN_END, values)

    versions = [site(1, 0.1, "Closed"), site(2, 0.2, "Closed"), site(3, float("nan"), "Open"), site(4, 0.4, None)]
    changes = [change(None, APR_11, "enter", key=(number, APR_11)) for number in (1, 4)]
    tables = replace(EMPTY, config=config, columns=columns, compared=config.compare_cols, versions=versions)
    report = gather(subject(spark, replace(tables, changes=changes)), ListLimits(rows=10, cells=16, items=10))

    assert report.closing[:3] == (MAY_1, 4, [Decimal("493827156049382715604936.000004"), Decimal("0.7")])
    assert {name: [group.value for group in groups] for name, groups in report.breakdowns.items()} == {
        "stage": ["Open", "Closed", None]
    }
    assert [each.key for each in report.versions] == [(3, APR_11), (4, APR_11)]
    in_tokyo = datetime.fromisoformat("2026-05-01 21:00")
    assert [(each.key, each.recorded_at) for each in report.changes] == [((4, APR_11), in_tokyo)]
    assert report.known_at == report.versions[0].values["seen"] == in_tokyo
    assert report.versions[1].values["rate"] == 0.4
    assert report.versions[0].values["tags"] == '["a"]'
    assert "493,827,156,049,382,715,604,936.000004" in render_page(report)
    assert render_workbook(report).startswith(b"PK")


def test_a_day_before_the_baseline_and_no_additive_column_still_make_a_report(spark, tmp_path):
    tables = replace(subject(spark), config=SPEC.model_copy(update={"additive_cols": []}), as_of=date(2025, 1, 1))
    write_report(tables, tmp_path / "early.XLSX")

    book = load_workbook(tmp_path / "early.XLSX")
    assert ("Studies in force", 0, 0, 0) in book["Summary"].values
    assert f"The history begins on 1 Jan {BASELINE.year}" in book["Summary"]["A5"].value
    assert book["Versions"].max_row == 1
