"""Titles and note columns that change what an amount means, and those that only seem to."""

import pytest

from readers.building import Styled, assert_problems, changes, csv_bytes, xlsx

HEADER = ["study_id", "budget_amt"]
ROWS = [HEADER, ["S-1", 5], ["S-2", 7]]
CLEAN = [("S-1", "budget_amt", "add", "5"), ("S-2", "budget_amt", "add", "7")]


def beside(*column, rows=ROWS):
    return csv_bytes([[*row, cell] for row, cell in zip(rows, column, strict=True)])


@pytest.mark.parametrize(
    "column",
    [
        *[("Sign", "", "-"), ("x", "+", "-"), ("Direction", "increase", "Decrease"), ("Debit/Credit", "D", "C")],
        *[("Type", "", "Budget cut"), ("Type", "debit", "credit"), ("Soll/Haben", "S", "H"), ("Af/Bij", "Bij", "Af")],
        ("Operation", "add", "set"),
    ],
)
def test_a_positive_addition_that_a_note_calls_something_else_is_refused(column):
    assert_problems(beside(*column), {"C3": "is no increase"})


def test_a_decrease_may_be_a_negative_amount_or_a_new_total():
    assert changes(b"study_id,budget_amt,Type\nS-1,-5,cut\n") == [("S-1", "budget_amt", "add", "-5")]
    assert changes(b"study_id,budget_amt (set),Type\nS-1,5,cut\n") == [("S-1", "budget_amt", "set", "5")]


@pytest.mark.parametrize(
    "column",
    [
        *[("Workflow", "Approved", "Pending"), ("Cancelled", "", "yes"), ("Valid", "yes", "no")],
        *[("Comment", "", "Rejected by CFO"), ("Approval", "Ann", "Submitted"), ("Approval", "Yes", "No - too much")],
        *[("Approval", "Ann Lee", "On Hold"), ("Approval", "OK", "Hylätty"), ("Approval", "Ann", "over budget")],
    ],
)
def test_approval_may_be_withheld_in_many_ways(column):
    assert_problems(beside(*column), {"C3": "not approved"})


@pytest.mark.parametrize(
    "column",
    [
        *[("Approval", "Ann", "Bo"), ("Approval", "OK", "Ann Lee"), ("Approved", "2026-04-01", "✓")],
        *[("Approval required", "No", "Yes"), ("Ethics approval", "Pending", "Yes"), ("Includes VAT", "yes", "no")],
        *[("Type", "C", "D"), ("Comment", "-", "after the cut in March"), ("Type (note)", "credit", "credit")],
        *[("Vorig bedrag", 100, 200), ("Cost element", 6100, 6200), ("Change request", 4711, 4712)],
        *[("Status date", "2026-04-01", ""), ("Requested on", "2026-04-01", ""), ("Dose", "in million IU", "")],
        *[("Currency", "US Dollar", "USD"), ("Currency", "EUR (€)", "Euro"), ("Currency", "$", "CAD")],
    ],
)
def test_an_ordinary_note_is_no_objection(column):
    assert changes(beside(*column)) == CLEAN


@pytest.mark.parametrize("title", ["Amounts in USD", "Budget changes ($)", "Currency: GBP", "Bedragen in dollars"])
def test_a_title_must_name_the_currency_of_the_cells(title):
    assert_problems(csv_bytes([[title], HEADER, ["S-1", "€ 5"]]), {"A1": "one currency"})
    assert_problems(xlsx([[title], HEADER, ["S-1", Styled(5, "[$€-407] 0")]]), {"Changes!A1": "one currency"})
    assert changes(csv_bytes([[title], *ROWS])) == CLEAN


def test_titles_and_headers_must_agree_on_the_currency():
    assert_problems(xlsx([["In USD"], *ROWS], May=[["In EUR"], *ROWS]), {"Changes!A1": "one currency"})
    assert_problems(b"study_id,budget_amt (USD)\nS-1,EUR 5\n", {"B2": "one currency"})
    assert_problems(b"study_id,budget_amt\n,USD\nS-1,EUR 5\n", {"B3": "one currency"})


@pytest.mark.parametrize(
    "title",
    [
        *[["Amounts in euros"], ["Rate: 1 EUR = 1.08 USD"], ["Trials in CAD"], ["Amounts in EUR (not in thousands)"]],
        *[["Changes in K-ras studies"], ["FY2026", "Second round"], ["2026-04-11", "Finance"]],
    ],
)
def test_an_ordinary_title_is_no_objection(title):
    assert changes(csv_bytes([title, HEADER, ["S-1", "€5"], ["S-2", "EUR 7"]])) == CLEAN


@pytest.mark.parametrize("title", ["Budget (k)", "Amounts in mn", "Figures in 000", "EUR/1000", "Angaben in 1.000"])
def test_a_scale_may_be_written_short(title):
    assert_problems(csv_bytes([[title], *ROWS]), {"A1": "thousands or millions"})


@pytest.mark.parametrize("label", ["budget_amt (EUR)", "Budget amt in €", "budget_amt [EUR] (add)"])
def test_an_amounts_header_may_name_its_currency(label):
    assert changes(csv_bytes([["study_id", label], *ROWS[1:]])) == CLEAN


def test_a_master_may_keep_its_amounts_in_thousands():
    shape = {"compare_cols": ["budget_keur"], "additive_cols": ["budget_keur"], "types": {"budget_keur": "int"}}
    assert changes(b"study_id,budget_keur (add)\nS-1,5\n", **shape) == [("S-1", "budget_keur", "add", "5")]


@pytest.mark.parametrize(
    "title",
    [
        *["$ in MM", "($ in mm)", "USD in M", "$ in B", "$ in Mil.", "USD in thous.", "$ in MMs", "in Mill. EUR"],
        *["Budget 2026 - $ in MM", "Dollars in MM, except per patient", "Amounts in MM unless stated", "USD (in MM)"],
        *["in MM (USD)", "(in MM)", "Units: MM", "$B", "£'m", "USD: M", "EUR [M]", "EUR bln", "$ mill."],
        *["EUR x 10^3", "10³ EUR", "10^6 USD", "1 = 1,000 EUR"],
        *["$ in hundreds", "(in hundreds)", "USD in tens", "EUR in myriads", "Amounts in cents", "£ in pence"],
        *["$ in 100s", "EUR x 100", "$00s", "Bedragen in honderden euro's", "Amounts in 100 EUR"],
    ],
)
def test_a_scale_is_known_by_its_place_beside_a_currency(title):
    assert_problems(csv_bytes([[title], *ROWS]), {"A1": "thousands or millions"})
    assert_problems(xlsx([*ROWS, [], [title]]), {"Changes!A5": "thousands or millions"})


@pytest.mark.parametrize(
    "title",
    [
        *["Trials in MM", "Multiple myeloma (MM)", "Lesion size (in mm)", "EUR in full", "USD in total", "EUR tax"],
        *["Paid in EUR in May", "Up to $5 MM", "Dose: 10^6 cells", "Trials in MM, amounts in EUR", "Plan B"],
        *["USD in dollars", "EUR in units", "Costs in 100 sites", "3 visits x 100 EUR", "Budget in trials"],
    ],
)
def test_the_same_letters_elsewhere_are_no_scale(title):
    assert changes(csv_bytes([[title], *ROWS])) == CLEAN


ONE_IDLE = [HEADER, ["S-1", 5], ["S-2", ""]]


@pytest.mark.parametrize(
    "column",
    [
        *[(label, "", 300) for label in ("Revised budget", "Revised total budget", "Total budget", "Balance")],
        *[(label, "", 300) for label in ("Increase on current budget", "Budget this year")],
        *[(label, 105, 300) for label in ("New total", "Amount after", "Total increase")],
    ],
)
def test_a_rows_only_figure_is_not_passed_over(column):
    assert_problems(beside(*column, rows=ONE_IDLE), {"C3": "may be an amount"})
    assert changes(beside(f"{column[0]} (note)", *column[1:], rows=ONE_IDLE)) == CLEAN[:1]


@pytest.mark.parametrize(
    "column",
    [
        *[(label, "", 300) for label in ("Current budget", "Spent to date", "Amount before", "Cost centre number")],
        *[(label, 100, 300) for label in ("Current budget", "Total budget (EUR)", "Approved current budget")],
    ],
)
def test_background_in_a_row_with_no_change_stays_a_note(column):
    assert changes(beside(*column, rows=ONE_IDLE)) == CLEAN[:1]


def test_a_revised_figure_is_a_note_where_it_follows_from_the_background():
    table = "study_id,Current budget,budget_amt,Revised budget\nS-1,100,5,105\nS-2,200,,{}\n"
    assert changes(table.format(200).encode()) == CLEAN[:1]
    assert_problems(table.format(300).encode(), {"D3": "may be an amount"})
    assert_problems(b"study_id,Current budget,budget_amt,Extra\nS-1,100,5,\nS-2,200,,200\n", {"D3": "may be an amount"})
