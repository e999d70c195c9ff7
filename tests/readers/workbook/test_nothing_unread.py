"""What stands beside the changes: it is named as skipped, or it stops the workbook."""

import pytest

from readers.building import Styled, assert_problems, changes, csv_bytes, problems, read, remarks, xlsx

HEADER = ["study_id", "budget_amt"]
ROWS = [HEADER, ["S-1", 5], ["S-2", 7]]
CLEAN = [("S-1", "budget_amt", "add", "5"), ("S-2", "budget_amt", "add", "7")]


def beside(label, *cells):
    return csv_bytes([[*row, cell] for row, cell in zip(ROWS, [label, *cells], strict=True)])


@pytest.mark.parametrize(
    "text",
    [
        *["All amounts in EUR thousands", "Amounts in millions", "Budget 2026 (kEUR)", "Beträge in TEUR", "€m"],
        *["Bedragen x € 1.000", "USD '000", "$000s", "(thousands)", "en milliers d'euros", "in Mio. €", "単位：千円"],
        *["thousands of dollars", "in EUR 1,000", "Budget 2026 MEUR", "en miles de euros", "Unit: millions"],
    ],
)
def test_a_title_or_footnote_that_scales_the_amounts_is_refused(text):
    assert_problems(csv_bytes([[text], *ROWS]), {"A1": "thousands or millions"})
    assert_problems(csv_bytes([*ROWS, [text, ""]]), {"A4": "thousands or millions"})


@pytest.mark.parametrize(
    "text",
    [
        *["All amounts in EUR", "Million Women Study", "Approved up to EUR 5 million", "Limit: EUR 1,000", "50k€ cap"],
        *["Budget of 2.5 MEUR", "Vitamin K in 1000 patients", "Studies in Europe", "Review 2000", "Teurer Standort"],
    ],
)
def test_a_title_that_names_a_currency_or_an_amount_is_fine(text):
    assert changes(csv_bytes([[text], *ROWS])) == CLEAN


def test_a_scale_counts_on_a_cover_in_a_sheets_name_and_in_a_column():
    assert_problems(xlsx(ROWS, Cover=[["Amounts in thousands"]]), {"Cover!A1": "thousands"})
    assert_problems(xlsx(**{"Budget kEUR": ROWS}), {"": "thousands"})
    for label, unit in [
        ("unit", "kEUR"),
        ("Eenheid", "k"),
        ("Scale", 1000),
        ("Currency", "TEUR"),
        ("Remark", "in thousands"),
    ]:
        assert_problems(beside(label, "", unit), {"C3": "thousands"})
    assert_problems(beside("reason", "", "Amount in kEUR"), {"C3": "thousands"})
    assert len(changes(b"Amounts in thousands\nstudy_id,status\nS-1,Active\n")) == 1


@pytest.mark.parametrize("label", ["Currency", "Valuta", "Währung", "Curr.", "unit", "In"])
def test_a_column_of_mixed_currencies_is_refused_under_any_header(label):
    assert_problems(beside(label, "USD", "EUR"), {"C3": "one currency"})
    assert changes(beside(label, "euro", "€")) == CLEAN


@pytest.mark.parametrize(
    ("label", "first", "second"),
    [
        *[("Approval", "Approved", "Rejected"), ("Approved?", "yes", "no"), ("Approval state", "OK", "Odrzucono")],
        *[("Approved", "x", ""), ("Freigabe", "ja", "offen"), ("Outcome", "", "abgelehnt")],
        ("approved_by", "Ann", "rejected by Bo"),
    ],
)
def test_a_row_that_is_not_approved_is_refused(label, first, second):
    assert_problems(beside(label, first, second), {"C3": "not approved"})


@pytest.mark.parametrize(
    "column",
    [
        *[("Approval", "Approved", "Approved by Ann"), ("Approved on", "2026-04-01", ""), ("Indication", "ALL", "AMD")],
        *[("Sites", 3, 4), ("Ticket", 4711, 4712), ("Current budget", 100, 200), ("Amount (note)", 9, 9)],
        *[("Cost centre", 1000, 2000), ("Remark", "50k more in May", "No"), ("Business unit", "M", "K")],
    ],
)
def test_an_ordinary_note_is_kept(column):
    assert changes(beside(*column)) == CLEAN


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("study_id,Amount,status\nS-2,7000,\n", "B2"),
        ("study_id,Aanvulling,status\nS-2,7k,Active\n", "B2"),
        ("study_id,New total,status\nS-2,7000,Active\n", "B2"),
        ("study_id,FY 2027,status\nS-2,7000,Active\n", "B2"),
        ("study_id,budget_amt,Remarks\nS-1,5,3\nS-2,,7000\n", "C3"),
        ("study_id,,status\nS-2,7000,Active\n", "B2"),
        (",study_id,status\n7000,S-2,Active\n", "A2"),
        ("study_id,budget_amt,Invoice amount\nS-1,5,7000\n", "C2"),
        ("study_id,budget_amt,Q3\nS-1,5,\nS-2,,7000\n", "C3"),
        ("study_id,budget_amt,reason\nS-1,5,\nS-2,,7000\n", "C3"),
        ("study_id,budget_amt,Trial,Geld\nS-1,5,S-2,7000\n", "D2"),
        ("Geld,Trial\n7000,S-2\nstudy_id,budget_amt\nS-1,5\n", "A2"),
    ],
)
def test_an_amount_beside_a_key_is_never_left_unread(text, place):
    assert [found for found, _ in problems(read(text.encode()))] == [place]


@pytest.mark.parametrize(("first", "other"), [("S-1", "ONC-2024-07"), (1042, 1043), ("Aspirin", "Heparin")])
def test_a_sheet_with_keys_and_amounts_under_unknown_headers_is_refused_unless_it_is_a_note(first, other):
    known, unknown = [HEADER, [first, 5]], [["Trial", "Money"], [other, Styled(70, "0.00")]]
    assert_problems(xlsx(known, May=unknown), {"May!B2": "may be an amount"})
    assert len(changes(xlsx(known, **{"May (note)": unknown}))) == 1


def test_a_sheet_of_other_figures_is_skipped():
    assert changes(xlsx(ROWS, Cover=[["Version", 2], ["FY2026", 90_000], ["Q1", 100], ["USD", 1.1]])) == CLEAN


def test_a_total_must_add_up_and_a_study_may_be_called_sum():
    assert_problems(csv_bytes([*ROWS, ["Total", 13]]), {"A4": "not the sum of the rows above"})
    assert changes(csv_bytes([*ROWS, ["SUM", 2]])) == [*CLEAN, ("SUM", "budget_amt", "add", "2")]


def test_all_that_is_passed_over_is_named():
    rows = [["Review"], [None, *HEADER, "Site"], ["a", "S-1", 5], [None, "S-2"], [None, "S-3", "-"], [None, "S-4"]]
    assert remarks(read(csv_bytes([*rows, [None, "Total", 5]]))) == [
        'A1 "Review" stands above the header, and is skipped.',
        "B4 starts a row with no change, which is skipped. So are the rows 5-6.",
        'B7 "Total" starts a totals row, which is skipped.',
        "A3 starts column A, which is left of the first header, and is skipped.",
        'D2 "Site" is kept as a note.',
    ]
