import pytest

from readers.building import assert_problems, read

HEADER = "study_id,budget_amt,reason,Requested by,Reference,Approved by\n"
REQUIRED = ["reason", "approved_by"]


def test_the_reference_and_the_approver_go_into_the_edit():
    reading = read(f"{HEADER}S-1,5,Sites,Ann,PO-7,Bo\nS-2,,,,,\n".encode(), required=REQUIRED)
    assert [(edit.reference, edit.approved_by, edit.notes) for edit in reading.edits] == [("PO-7", "Bo", None)]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("S-1,5,,Ann,,", {"C2": "needs reason", "F2": "needs approved_by"}),
        ("S-1,5,Sites,Ann,,n/a", {"F2": "needs approved_by"}),
        ("S-1,5,Sites,Ann,,yes", {"F2": "not a name"}),
        ("S-1,5,Sites,Ann Lee,, ann  LEE", {"F2": "also asked"}),
        ('S-1,5,Sites,"Lee, Ann",,ann.lee@example.org', {"F2": "also asked"}),
    ],
)
def test_a_change_without_what_is_required_is_refused(row, expected):
    assert_problems(f"{HEADER}{row}\n".encode(), expected, required=REQUIRED)


def test_a_required_column_that_is_absent_is_named_once():
    assert_problems(b"study_id,budget_amt\nS-1,5\nS-2,7\n", {"A1": "lacks reason and approved_by"}, required=REQUIRED)


def test_one_may_approve_ones_own_change_unless_approval_is_required():
    assert_problems(f"{HEADER}S-1,5,Sites,Ann,,Ann\n".encode(), {}, required=["reason"])
