from datetime import date

import pytest

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.edit import Edit
from clinical_scd2.readers.workbook.read import read_workbook
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from readers.building import ON, assert_problems, changes, problems, read, refusal_of, xlsx


def test_a_change_carries_its_cell_date_reason_and_notes():
    header = ["Ticket", " STUDY ID\u00a0", "Status", "Budget\nAmt", "Effective Date", "Reason", "Requested By"]
    rows = [
        header,
        [17, "S-1", "Active", 200, date(2026, 4, 2), "More sites", "Finance"],
        [None, "S-2", None, "(clear)"],
    ]
    day, details = date(2026, 4, 2), ("More sites", "Finance", '{"Ticket": "17"}')
    assert read(xlsx(rows)).edits == [
        Edit(("S-1",), day, "status", "set", "Active", 0, "Changes!C2", *details),
        Edit(("S-1",), day, "budget_amt", "add", "200", 1, "Changes!D2", *details),
        Edit(("S-2",), ON, "budget_amt", "set", None, 2, "Changes!D3"),
    ]


def test_a_header_says_whether_it_adds_or_sets():
    data = b"study_id,budget_amt (ADD),budget_amt(set)\nS-1,5,\nS-2,,7\nS-3,,\n"
    assert changes(data) == [("S-1", "budget_amt", "add", "5"), ("S-2", "budget_amt", "set", "7")]


def test_a_workbook_with_only_a_header_has_no_changes():
    assert changes(xlsx([["study_id", "status"]])) == []


def test_several_keys_come_in_the_configured_order():
    data = b"area,status,study_id\nOncology,Active,S-1\n"
    assert changes(data, keys=["study_id", "area"]) == [("S-1", "Oncology", "status", "set", "Active")]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("Status", "also the header of column B"),
        ("status (set)", "also the header of column B"),
        ("study id", "also the header of column A"),
        ("budgte_amt", 'Did you mean "budget_amt"?'),
        ("Budget", 'Did you mean "budget_amt"?'),
        ("budget_amt (in thousands)", 'Did you mean "budget_amt"?'),
        ("New drug name", 'Did you mean "drug_name"?'),
        ("Date", 'Did you mean "effective_date"?'),
        ("reasn", 'Did you mean "reason"?'),
        ("cost (add)", "not a column to change"),
        ("drug_name (add)", "not in additive_cols"),
        ("area", "not compared"),
    ],
)
def test_a_doubtful_header_is_refused(header, cause):
    assert_problems(xlsx([["study_id", "status", header], ["S-1", "Active", 5]]), {"Changes!C1": cause})


def test_nothing_is_added_to_text():
    types = {"study_id": "string", "budget_amt": "string"}
    assert_problems(b"study_id,budget_amt\nS-1,5\n", {"B1": "whose type is string"}, types=types)


def test_a_missing_or_misspelt_key_header_is_named():
    assert_problems(b"stdy_id,status\nS-1,Active\n", {"A1": 'Did you mean "study_id"?'})
    assert_problems(b"status,drug_name\nActive,Alpha\n", {"A1": "lacks the key column study_id"})
    assert 'Row 1 has "Trial", "Money"' in refusal_of(b"Trial,Money\nS-1,5\n")


def test_choices_give_the_configured_spelling():
    choices = {"status": ["Active", "On Hold"]}
    assert changes(b"study_id,status\nS-1,on hold\n", choices=choices) == [("S-1", "status", "set", "On Hold")]
    assert_problems(b"study_id,status\nS-1,Actve\n", {"B2": 'Did you mean "Active"?'}, choices=choices)


def test_changes_whose_order_would_matter_are_refused():
    data = (
        b"study_id,budget_amt,budget_amt (set),status,effective_date\n"
        b"S-1,5,,Active,\nS-1,6,,Active,\nS-1,,7,Planned,2026-04-01\n"
    )
    assert len(changes(data)) == 6
    assert_problems(data + b"s-1,,8,Planned,2026-04-30\n", {"C5": "B2 also changes", "D5": "D2 also changes"})


def test_all_problems_come_at_once_with_the_studies_of_faulty_rows():
    data = b"study_id,budget_amt,effective_date\nS-1,12k,soon\n,5,\nS-3,7,\nS-4,,\n"
    assert_problems(data, {"B2": "not an amount", "C2": "not a date", "A3": "no study"})
    assert read(data).studies == {"A2": ("S-1",), "A4": ("S-3",)}


def test_comparing_all_columns_of_an_unknown_master_takes_any_header():
    settings = {"compare_cols": ["*"], "additive_cols": ["cost"], "ignore_cols": ["seen"]}
    config = Config(name="s", master="a.b", history="a.c", keys=["id"], **settings)
    data = b"id,Cost,Lead Site,reason\n1,2.50,Leiden,Moved\n"
    unknown = read_workbook("w.csv", data, WorkbookSchema.of(config), None).edits
    known = read_workbook("w.csv", data, WorkbookSchema.of(config, {"id": "int", "cost": "double"}), None).edits
    assert [change[2:5] for change in unknown] == [("cost", "add", "2.5"), ("Lead Site", "set", "Leiden")]
    assert [(change.column_name, change.notes) for change in known] == [("cost", '{"Lead Site": "Leiden"}')]
    assert "not compared" in problems(read_workbook("w.csv", b"id,seen\n1,x\n", WorkbookSchema.of(config), None))[0][1]
