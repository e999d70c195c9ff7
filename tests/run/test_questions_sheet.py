"""questions.xlsx, from the outbox to the reader of answers."""

import csv
import io
import shutil
import subprocess
from dataclasses import replace
from decimal import Decimal

import openpyxl
import pytest

from clinical_scd2 import InputError
from clinical_scd2.readers.answers import parse_verdict, read_answers
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.run.outbox.questions_sheet import questions_workbook
from clinical_scd2.wording.findings import sentence
from support.cells import add, budget

CELL = budget({"01-30": "1012.50"}, add("01-12", 2000))
QUESTIONS = [replay_cell(replace(CELL, keys=(key,))).questions[0] for key in ("S-1", "=1+1", "007")]
BLANK = questions_workbook(QUESTIONS, ["id"])


def filled(*answers, change=lambda book: None):
    book = openpyxl.load_workbook(io.BytesIO(BLANK))
    for row, answer in enumerate(answers, 2):
        book["Questions"].cell(row, 3, answer)
    change(book)
    book.save(output := io.BytesIO())
    return output.getvalue()


def verdicts(data, name="questions (1).xlsx"):
    sheet = read_answers(name, data)
    assert sheet.findings == []
    return [([each.id for each in QUESTIONS].index(each.id), each.verdict) for each in sheet.verdicts]


def refusals(data):
    return [(each.place, each.code) for each in read_answers("q.xlsx", data).findings if sentence(each)]


def test_users_text_stays_text_and_the_same_questions_give_the_same_bytes():
    keys = [row[0] for row in openpyxl.load_workbook(io.BytesIO(BLANK))["Questions"].iter_rows()]
    assert [(cell.value, cell.data_type) for cell in keys] == [
        (key, "s") for key in ("id (study)", "S-1", "=1+1", "007")
    ]
    assert questions_workbook(QUESTIONS, ["id"]) == BLANK


def test_a_filled_row_has_its_answer_its_fingerprint_and_who_and_why():
    def sign(book):
        book["Questions"]["D2"], book["Questions"]["E2"] = "Revaluation", "Ann"

    assert read_answers("q.xlsx", filled("no", None, 5, change=sign)).verdicts == [
        (QUESTIONS[0].id, "no", QUESTIONS[0].covers, "Revaluation", "Ann", "Questions!C2"),
        (QUESTIONS[2].id, "5", QUESTIONS[2].covers, "", "", "Questions!C4"),
    ]
    assert verdicts(BLANK) == []


@pytest.mark.parametrize(
    ("typed", "verdict"),
    [
        *[(word, "yes") for word in ("Yes", " ja ", "Y")],
        *[(word, "no") for word in ("NO", "nee", "No.")],
        *[(amount, "1200.5") for amount in (1200.5, "1,200.50", "€ 1.200,50")],
        ("1,200", "1200"),
        ("(40)", "-40"),
        (0, "0"),
        (0.125, "0.125"),
    ],
)
def test_answers_are_read_as_people_type_them(typed, verdict):
    assert verdicts(filled(typed)) == [(0, verdict)]
    assert parse_verdict(typed) == verdict


def test_what_cannot_be_read_is_refused_with_its_cell():
    assert refusals(filled("maybe", "1.200", "yes, 40")) == [
        ("Questions!C2", "not_an_answer"),
        ("Questions!C3", "amount_ambiguous_in_cents"),
        ("Questions!C4", "not_an_amount"),
    ]
    for typed in ("maybe", Decimal("NaN")):
        with pytest.raises(InputError, match="is not an answer"):
            parse_verdict(typed)


def test_rows_may_be_sorted_and_deleted():
    def shuffle(book):
        rows = list(book["Questions"].values)
        book["Questions"].delete_rows(1, 4)
        for row in (rows[3], rows[0], rows[1]):
            book["Questions"].append([value if value != "=1+1" else "" for value in row])

    assert verdicts(filled("yes", "no", 5, change=shuffle)) == [(2, "5"), (0, "yes")]


def test_a_sheet_that_lost_what_says_which_question_is_meant_is_refused():
    def repeat(book):
        book["Questions"]["P3"] = QUESTIONS[0].id
        book["Questions"]["Q4"] = None

    assert refusals(filled("yes", "no", "no", change=repeat)) == [
        ("Questions!C4", "answer_row_incomplete"),
        ("Questions!C3", "answers_differ"),
    ]
    assert refusals(filled("no", change=lambda book: book["Questions"].delete_cols(16))) == [
        ("", "answers_column_missing")
    ]


def test_one_answer_stands_for_every_visible_row_left_empty():
    def for_all(book):
        book["All at once"]["A5"], book["All at once"]["B5"] = "no", "Revaluation"
        book["Questions"].row_dimensions[4].hidden = True

    data = filled("yes", change=for_all)
    assert verdicts(data) == [(0, "yes"), (1, "no")]
    assert {each.reason for each in read_answers("q.xlsx", data).verdicts} == {"Revaluation"}


def test_the_sheet_may_be_saved_as_csv():
    rows = openpyxl.load_workbook(io.BytesIO(filled("yes", None, "12,50")))["Questions"].values
    csv.writer(text := io.StringIO(), delimiter=";").writerows(rows)
    assert verdicts(text.getvalue().encode(), "questions.csv") == [(0, "yes"), (2, "12.5")]


def test_other_files_are_no_sheet_of_questions():
    book = openpyxl.Workbook()
    book.active.append(["id", "answer", "budget"])
    book.save(output := io.BytesIO())
    for data in (output.getvalue(), BLANK[:500], b"id,budget\nS-1,5\n", b""):
        assert read_answers("questions.xlsx", data) is None


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_sheet_survives_libreoffice(tmp_path):
    (tmp_path / "q.xlsx").write_bytes(filled("yes", None, 12.5))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "q.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert verdicts((tmp_path / "saved" / "q.xlsx").read_bytes()) == [(0, "yes"), (2, "12.5")]
