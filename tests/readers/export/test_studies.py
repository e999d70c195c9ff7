"""Which rows of an export are studies."""

import pytest

from clinical_scd2 import InputError
from clinical_scd2.readers.export import table as batches
from readers.building import csv_bytes, remarks, studies, xlsx

HEADER = ["study_id", "budget", "status"]
ROWS = [HEADER, ["S-1", 100, "Active"], ["S-2", 200, "Active"]]
CLEAN = [["S-1", "100", "Active"], ["S-2", "200", "Active"]]
both_formats = pytest.mark.parametrize("write", [xlsx, csv_bytes])


@both_formats
@pytest.mark.parametrize(
    "label", ["Oncology Total", "Total Oncology", "Sum", "Eindtotaal", "Итого", "合計", "Total 2026"]
)
def test_a_total_is_skipped_by_name(stage, label, write):
    staged = stage(write([*ROWS, [label, 300, ""], ["Grand Total", 300, "NULL"]]))
    assert (studies(staged), [each.facts["text"] for each in staged[0].findings]) == (CLEAN, [label, "Grand Total"])


@both_formats
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*ROWS, ["Jumla", 300, ""]], "A4  .Jumla. starts a row that holds the sum"),
        ([*ROWS, ["Subtotal-1", 300, ""]], "A4  .* holds the sum"),
        ([["study_id", "sites"], ["Onderzoek", "Centra"], ["S-1", 4]], "A2  .* second header"),
        ([*ROWS, ["NULL", 300, "NULL"]], "A4  .* holds the sum"),
        ([*ROWS, ["Total", 300, "2 studies"]], "A4  .* holds the sum"),
        ([HEADER, ["All", 300, ""], *ROWS[1:]], "A2  .* holds the sum"),
        *[([*ROWS, [label, 200, ""]], "A4  .* their average") for label in ("Max", "Oncology Maximum", "Median")],
        *[([*ROWS, [label, 150, ""]], "A4  .* their average") for label in ("Average", "Keskiarvo")],
        *[
            ([*ROWS, row], "A4  .* their average")
            for row in (["Count", 2, ""], ["Anzahl", "", 2], ["StdDev", 70.7, ""])
        ],
        ([HEADER, ["Oncology", 300, ""], *ROWS[1:], ["Cardio", 5, ""], ["S-3", 5, "Active"]], "A2  .* holds the sum"),
        ([["Amounts in USD"], HEADER, ["S-1", "€ 100", "Active"]], "A1  .* one currency"),
        *[
            ([[*HEADER, label], [*ROWS[1], unit]], "D2  .* thousands")
            for label, unit in [("Unit", "k"), ("Scale", 1000), ("In", "TEUR"), ("price_unit", "kEUR")]
        ],
        ([*ROWS, ["Total", 450, ""]], "A4  .* is not the sum"),
        ([HEADER, ["Study number", "", "Study status"], *ROWS[1:]], "A2  .* second header"),
        ([HEADER, ["string", "decimal(18,2)", "string"], *ROWS[1:]], "A2  .* second header"),
        ([["All amounts in EUR thousands"], *ROWS], "A1  .* thousands or millions"),
        ([*ROWS, ["Note: amounts in kEUR"]], "A4  .* thousands or millions"),
        ([[*HEADER, "unit"], [*ROWS[1], "EUR"], [*ROWS[2], "kEUR"]], "D3  .* thousands or millions"),
    ],
)
def test_a_row_in_doubt_is_refused(stage, rows, cause, write):
    with pytest.raises(InputError, match=cause):
        stage(write(rows))


@both_formats
@pytest.mark.parametrize(
    "row",
    [
        *[["Pilot study", None, None], ["SUM", "7", None], ["SUM", None, None], ["TOTAL", "7", None]],
        *[
            ["Total Knee", "900", None],
            ["S-3", "300", None],
            ["MAX", "7", None],
            ["Average", "150", "Active"],
            ["Patient records study", None, None],
            ["TOTAL-2", "9", None],
            ["Aspirin", "300", "Total remission"],
        ],
    ],
)
def test_an_odd_study_is_a_study(stage, row, write):
    staged = stage(write([*ROWS, row]))
    assert (studies(staged), staged[0].findings) == ([*CLEAN, row], [])


def test_an_accounting_dash_is_zero_and_the_marks_of_sas_and_spss_are_null(stage):
    staged = stage(csv_bytes([HEADER, ["S-1", " $ -   ", "a"], ["S-2", ".A", "a"], ["S-3", "#NULL!", "a"]]))
    assert [row[1] for row in studies(staged)] == ["0", None, None]


def test_a_column_of_the_master_may_name_a_scale(stage):
    assert studies(stage(b"study_id,budget_keur\nS-1,5\n", {"budget_keur": "int"})) == [["S-1", "5"]]


def test_a_total_is_found_across_batches(stage, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_PER_BATCH", 1)
    rows = [HEADER, *([f"Trial {name}", 0.1, "Active"] for name in range(300))]
    assert stage(csv_bytes([*rows, ["Total", 30, ""]]))[0].rows == 300
    with pytest.raises(InputError, match="A302  .* their average"):
        stage(csv_bytes([*rows, ["Max", 0.1, ""]]))
    with pytest.raises(InputError, match="A302  .* holds the sum"):
        stage(csv_bytes([*rows, ["Jumla", 30, ""]]))


def test_every_skipped_row_and_sheet_is_named(stage):
    rows = [["Portfolio"], HEADER, ["-----", "---", "---"], ROWS[1], ["STUDY ID", "Budget", "Status"], ROWS[2]]
    staged = stage(xlsx([*rows, ["(2 rows affected)"]], Cover=[["Confidential"]]))
    assert studies(staged) == CLEAN
    assert remarks(staged[0]) == [
        'Changes!A1 "Portfolio" stands above the header, and is skipped.',
        'Changes!A3 "-----" starts a row that repeats or underlines the header, and is skipped.',
        'Changes!A5 "STUDY ID" starts a row that repeats or underlines the header, and is skipped.',
        'Changes!A7 "(2 rows affected)" is a footnote or a subheading, and is skipped.',
        'The sheet "Cover" is skipped, since the studies are read from "Changes".',
    ]


@both_formats
def test_a_header_may_take_two_rows(stage, write):
    staged = stage(write([["study_id", "budget", "Conduct"], ["", "", "status"], *ROWS[1:]]))
    assert (list(staged[0].columns), studies(staged)) == (HEADER, CLEAN)
