"""Workbooks from many programs, kept outside the repository."""

from datetime import datetime

import openpyxl
import pytest

from clinical_scd2.readers.formats.grid import Number, Unreadable
from clinical_scd2.readers.formats.xlsx.book import read_xlsx
from clinical_scd2.readers.values.cells import shown
from readers.building import changes, problems, read, refusal_of, shared

READ_RIGHTLY_BY_OPENPYXL = (
    "chartsheet-first.xlsx currency.xlsx dimension-a1.xlsx dimension-last-row.xlsx dimension-title-row.xlsx "
    "duplicate-headers.xlsx float-noise.xlsx formula-empty-string.xlsx google-sheets.xlsx hidden-first-sheet.xlsx "
    "hidden-row-column.xlsx inline-strings.xlsx leading-zeros.xlsx macro.xlsm merged.xlsx no-styles.xlsx "
    "numbers-as-text.xlsx percent.xlsx prefix-and-dimension.xlsx prefix-relationships.xlsx repeated-row-tags.xlsx "
    "rich-text.xlsx title-and-total-rows.xlsx wps-rounded-display.xlsx"
)


def content(name):
    return (shared("xlsx") / name).read_bytes()


def cells(name):
    sheet = read_xlsx(content(name))[0]
    return {sheet.place(row.number, at).split("!")[1]: cell for row in sheet.rows for at, cell in row.cells.items()}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", READ_RIGHTLY_BY_OPENPYXL.split())
def test_every_cell_agrees_with_openpyxl(name):
    ours = {
        (sheet.name, row.number, at + 1): cell.value if isinstance(cell, Number) else cell
        for sheet in read_xlsx(content(name))
        for row in sheet.rows
        for at, cell in row.cells.items()
    }
    theirs = {
        (sheet.title, cell.row, cell.column): cell.value
        for sheet in openpyxl.load_workbook(shared("xlsx") / name, data_only=True).worksheets
        for row in sheet.iter_rows()
        for cell in row
        if cell.value not in (None, "")
    }
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dates-1904.xlsx", {"A1": "2021-01-01", "A3": "255:10:10"}),
        ("dates-iso.xlsx", {"A1": "2021-01-01", "A2": "2021-01-01 10:10:10"}),
        ("strict.xlsx", {"A1": "Lorem", "B1": "111", "A10": "at", "B10": "4995"}),
        ("part-name-case.xlsx", {"A1": "s1--A1", "E5": "s1--E5"}),
        ("leading-zeros.xlsx", {"A1": "00048929"}),
        ("float-noise.xlsx", {"C3": "274.66", "D3": "274.66"}),
        ("formula-cached-div0.xlsx", {"C2": "#DIV/0!", "C3": "43"}),
    ],
)
def test_cells_are_read_as_they_are_shown(name, expected):
    found = cells(name)
    assert {place: shown(found[place]) for place in expected} == expected


def test_a_duration_is_no_date():
    assert [isinstance(cells("dates-1904.xlsx")[place], datetime) for place in ("A2", "A3")] == [True, False]


def test_escapes_are_decoded_once():
    found = cells("x000d.xlsx")
    assert (len(found["A2"].splitlines()), "_x000D_" in found["A2"], "_x000D_" in found["A3"]) == (4, False, True)


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("errors-all.xlsx", "A1 A2 A3 A4 A5 A6 A7"),
        ("formula-uncached-str.xlsx", "C2"),
        ("formula-uncached-poi.xlsx", "F2 G2 I2 L2"),
    ],
)
def test_errors_and_uncalculated_formulas_have_no_value(name, places):
    found = cells(name)
    assert {type(found[place]) for place in places.split()} == {Unreadable}


def test_what_is_hidden_is_marked():
    sheet = read_xlsx(content("hidden-row-column.xlsx"))[0]
    assert (sheet.hidden_columns, [row.number for row in sheet.rows if row.hidden]) == ({0}, [4])
    assert [sheet.hidden for sheet in read_xlsx(content("hidden-first-sheet.xlsx"))] == [True, False]


def adding(key, amount):
    types = {key: "string", amount: "decimal(18,2)"}
    return {"keys": [key], "compare_cols": [amount], "additive_cols": [amount], "types": types}


def test_they_are_read_or_refused_as_change_workbooks():
    assert changes(content("title-and-total-rows.xlsx"), **adding("A", "B")) == [("8", "B", "add", "9")]
    percent = problems(read(content("percent.xlsx"), **adding("col1", "col2")))
    assert [("percentage" in message) for _, message in percent] == [True] * 3
    mixed = problems(read(content("currency.xlsx"), **adding("product", "cost_mixed")))
    assert mixed == [("Tabelle1!D3", "this is in CHF, but other amounts are in EUR. Use one currency.")]
    assert "password-protected" in refusal_of(content("password.xlsx"), "a.xlsx")
    assert "old .xls format" in refusal_of(content("legacy.xls"), "a.xlsx")
