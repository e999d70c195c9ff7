import io
from dataclasses import replace
from decimal import Decimal

import openpyxl

from clinical_scd2.readers.workbook import template
from readers.building import ON, SHAPE, assert_problems, problems, read, xlsx

CHOICES = {"status": ["Active", "On Hold"]}
ROWS = [("S-1", Decimal("1200.50"), "=1+1"), ("S-2", None, "a\nb"), ("S-3", Decimal("9999999999999999.99"), None)]


def opened():
    studies = template.StudyList(ON, ["study_id", "budget_amt", "status"], ROWS)
    return openpyxl.load_workbook(io.BytesIO(template.template_bytes(replace(SHAPE, choices=CHOICES), studies)))


def saved(book):
    book.save(output := io.BytesIO())
    return output.getvalue()


def test_the_list_of_studies_holds_exact_values_and_text_stays_text():
    sheet = opened()["Studies"]
    assert list(sheet.iter_rows(min_row=4, values_only=True)) == [
        ("study_id", "budget_amt (now)", "status (now)"),
        ("S-1", 1200.5, "=1+1"),
        ("S-2", None, "a\\nb"),
        ("S-3", "9999999999999999.99", None),
    ]
    assert sheet["C5"].data_type == "s"


def test_a_list_that_is_cut_says_so(monkeypatch):
    monkeypatch.setattr(template, "MAX_STUDIES_LISTED", 2)
    sheet = opened()["Studies"]
    assert (sheet.max_row, sheet["A2"].value.startswith("Only the first 2 are listed.")) == (6, True)


def test_the_templates_own_sheets_raise_no_remark():
    book = opened()
    book["Changes"].append(["S-1", 5])
    reading = read(saved(book), choices=CHOICES)
    assert (book.sheetnames, len(reading.edits), reading.findings) == (
        ["Changes", "Guide", "Studies", "Choices"],
        1,
        [],
    )


def test_a_change_typed_into_the_list_is_refused():
    book = opened()
    book["Studies"]["B5"] = 1500
    assert_problems(saved(book), {"": 'the sheet "Studies" was edited'})


def test_a_copy_of_the_list_adds_nothing():
    reading = read(xlsx(list(opened()["Studies"].iter_rows(min_row=4, values_only=True))))
    assert (reading.edits, [place for place, _ in problems(reading)]) == ([], ["Changes!B1", "Changes!C1"])
