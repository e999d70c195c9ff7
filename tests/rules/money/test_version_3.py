"""What version 3 of the rules judges otherwise than version 2, which still judges the days closed under it."""

from dataclasses import replace
from datetime import date

import pytest

from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import about_money, add, answer, asked, budget, log, on, totals
from support.random_cells import random_cells


@pytest.mark.parametrize(
    ("added", "moved", "is_booked"),
    [
        ("33.33", "33", True),
        ("33.33", "33.3", True),
        ("99.99", "99", True),
        ("-1234.56", "-1235", True),
        ("0.75", "-0.20", False),
        ("0.95", "0.05", False),
        ("0.95", "1", False),
        ("1.40", "1", False),
        ("500.40", "501", False),
        ("500", "500.40", False),
    ],
)
def test_rounding_is_the_sum_with_fewer_decimals_and_close_to_it(added, moved, is_booked):
    cell = budget({"01-02": 0, "01-23": moved}, add("01-12", added))
    assert bool(asked(replay_cell(cell))) != is_booked
    assert not asked(replay_cell(replace(cell, older_rules=[(on("01-23"), 2)])))
    assert bool(asked(replay_cell(replace(cell, older_rules=[(on("01-22"), 2)])))) != is_booked


def test_a_master_of_doubles_books_in_spite_of_its_own_arithmetic():
    cell = budget({"01-02": 1234567.89, "01-23": 1234567.89 + 0.1}, add("01-12", "0.1"), type="double")
    assert not asked(replay_cell(cell))


def test_a_row_of_the_opposite_sign_is_no_repeat_of_its_reference():
    rows = add("01-12", 450, reference="PO-1"), add("01-14", -405, reference="PO-1"), add("01-16", 9, reference="PO-1")
    assert [each.amount for each in asked(replay_cell(budget({}, *rows)))] == [9]
    assert len(asked(replay_cell(budget({}, *rows, older_rules=[(date.max, 2)])))) == 2


def test_nothing_is_asked_once_the_master_equals_the_history():
    cell = budget({"01-09": 1450, "01-16": 1045}, add("01-05", 45))
    assert (totals(cell), asked(replay_cell(cell))) == ({"01-05": 1045, "01-09": 1450, "01-16": 1045}, [])


def test_each_answer_gives_the_total_that_its_question_promised():
    tried = 0
    for cell in [budget({"01-09": 1450, "01-16": 1040}, add("01-05", 45)), *random_cells(5, 100)]:
        for question in about_money(shown_questions(cell, replay_cell(cell), only_open=True)):
            for verdict, promised in (("yes", question.total_if_yes), ("no", question.total_if_no)):
                days = {day: shown for day, shown, _ in replay_cell(answer(cell, **{question.id: verdict})).days}
                assert float(days[question.counts_on] or 0) == float(promised), (cell, question.id, verdict)
                tried += 1
    assert tried > 200


def test_the_log_tells_what_a_move_booked_from_what_was_its_own():
    outcome = replay_cell(answer(budget({"01-23": 1520}, add("01-12", 20), type="int"), "yes"))
    assert log(outcome)[1:] == [("01-23", 0, "1020", "1520", "applied"), ("01-23", 0, "1500", "1520", "caught up")]
    assert {entry.answer.by for entry in outcome.entries[1:]} == {"ann"}
