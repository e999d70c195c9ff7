from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO

import pytest
from openpyxl import load_workbook

from clinical_scd2.frames.columns import OPEN_END
from clinical_scd2.report.model import Version
from clinical_scd2.report.words import LEGS
from clinical_scd2.report.workbook import render_workbook
from report.portfolio import APR_11, BASELINE, NOON, REPORT, all_text, change

at = datetime.fromisoformat


def opened(report, **options):
    return load_workbook(BytesIO(render_workbook(report)), **options)


def test_studies_in_force_are_typed_filtered_and_totalled():
    assert list(opened(REPORT, data_only=True)["Studies"].values) == [
        ("Total of rows shown", 1220.3, None, None, None, None),
        ("study", "budget", "status", "drug", "area", "effective_start_date"),
        ("S-1", 1100, "Active", "Alpha", "Oncology", at("2026-04-15")),
        ("S-2", 50.1, "Active", "Béta", "Oncology", at("2026-04-11")),
        ("S-4", 70.2, "Planned", "Delta", "Oncology", at("2026-04-20")),
    ]
    sheet = opened(REPORT)["Studies"]
    assert (sheet["B1"].value, sheet.auto_filter.ref) == ("=SUBTOTAL(109,B3:B5)", "A2:F5")
    assert sheet["B3"].number_format == "#,##0.00_)"


def test_the_summary_states_both_times_the_totals_and_what_is_left_out():
    rows = list(opened(replace(REPORT, version_count=70))["Summary"].values)

    assert ("As of", at("2026-05-01"), None, None) in rows
    assert ("As known at (UTC)", NOON, None, None) in rows
    assert ("Budget", 1300, 1220.3, -79.7) in rows
    assert ("Active", 2, 1150.1, None) in rows
    assert "first seen on 11 Apr 2026" in rows[4][0]
    assert "7 of the 70 versions" in rows[5][0]
    assert rows[6][0].endswith("--from 2026-01-01 --as-of 2026-05-01 --known-at 2026-05-01T12:00:00+00:00")


def test_the_summary_has_the_bridge_and_says_where_the_total_stands():
    rows = {row[0]: row[1:3] for row in opened(replace(REPORT, start=APR_11))["Summary"].values}

    steps = ["Total on 11 Apr 2026", *LEGS.values(), "Total on 1 May 2026"]
    assert [rows[name][0] for name in steps] == [1550.1, 70.2, -300, -100, 0, 1220.3]
    assert rows["Open questions"] == ("1", "A net +12.50 is held out of the total.")
    assert rows["Unbooked"] == ("-9.90", "2 additions, open for up to 31 days.")
    assert rows["Refused files"] == ("1", "Other inputs: 1 accepted, 1 retracted.")
    assert rows["Closed up to"][0] == "1 Jan 2026"
    assert rows["Master last seen"] == ("20 Apr 2026", "11 days before this report's day.")
    assert (rows["Up to 30 days"], rows["31 to 60 days"]) == ((1, -60), (1, 50.1))


def test_the_bridges_lines_come_to_the_whole_change_though_some_are_not_listed():
    rows = list(opened(replace(REPORT, movements=REPORT.movements[:1]), data_only=True)["Bridge"].values)

    assert [(row[0], *row[3:6], row[8]) for row in rows] == [
        ("Total of rows shown", None, -79.7, None, None),
        ("study", "leg", "amount", "requested_by", "reason"),
        (None, "entered", 70.2, None, "All others"),
        (None, "left", -300, None, "All others"),
        ("S-1", "added", 200, "Clinical Operations", "Two more sites"),
        (None, "added", -49.9, None, "All others"),
    ]


def test_each_list_has_its_sheet_with_amounts_as_numbers():
    sheets = {sheet.title: list(sheet.values) for sheet in opened(REPORT, data_only=True)}

    assert sheets["Changes"][1][:10] == (
        *("S-1", at("2026-04-11"), "budget", "add", 200, 1000, 1200),
        *("applied", "Two more sites", "Clinical Operations"),
    )
    assert sheets["Questions"][2][:5] == ("S-2", "q1", "budget", at("2026-04-20"), 12.5)
    assert [row[4:7] for row in sheets["Unbooked"][2:]] == [(50.1, 50.1, 31), (-100, -60, 16)]
    assert sheets["Ahead of master"][1:] == [("S-1", "status", "Planned", "Active", at("2026-04-11"))]
    assert sheets["Over time"][4] == (at("2026-04-20"), 3, 1220.3, 70.2, -300, 0, 0)
    assert [row[1:4] for row in sheets["Closes"][1:]] == [("reopened", 1400, 50.1), ("closed", 1300, 0)]
    assert [row[3] for row in sheets["Files"][1:]] == ["refused", "retracted", "accepted"]


def test_the_file_is_dated_by_the_ledgers_moment_and_not_by_the_clock():
    assert opened(REPORT).properties.created == opened(REPORT).properties.modified == NOON
    assert render_workbook(REPORT) == render_workbook(REPORT)


def test_a_logged_amount_that_is_no_number_is_kept_as_text():
    overflowed = change("S-1", BASELINE, "add", column="budget", value="1", new_value="overflow")
    assert opened(replace(REPORT, changes=[overflowed]))["Changes"]["G2"].value == "overflow"


@pytest.mark.parametrize("text", ["=1+1", "{=1+1}", "@SUM(A1)", "mailto:x", "007", "<r>a & b</r>", '"<script>'])
def test_users_text_stays_text(text):
    book = opened(all_text(text))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]

    assert [cell.value for cell in book["Versions"][2]][:3] == [text, 1, text]
    assert {cell.value[:14] for cell in cells if cell.data_type == "f"} == {"=SUBTOTAL(109,"}
    assert not any(cell.hyperlink for cell in cells)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (12345678901234567, "12345678901234567"),
        (Decimal("1.500000000000000000"), 1.5),
        (float("inf"), "inf"),
        (date(1899, 1, 1), "1899-01-01"),
        (OPEN_END, at("9999-12-31")),
        (True, True),
        ("\x1b[31mred", "\\x1b[31mred"),
        pytest.param("x" * 40_000, "x" * 32_741 + " [cut: too long for Excel]", id="long"),
    ],
)
def test_a_value_that_excel_would_alter_is_written_as_text(value, cell):
    version = Version(("S-1",), BASELINE, OPEN_END, {**REPORT.versions[0].values, "area": value})
    assert opened(replace(REPORT, versions=[version]))["Versions"]["E2"].value == cell
