"""Rule 7 of docs/money.md: answers, and when they lapse."""

import json
import re
from dataclasses import asdict, replace

import pytest
from pydantic import TypeAdapter

from clinical_scd2.rules.answers import answered
from clinical_scd2.rules.cell import unbooked
from clinical_scd2.rules.question import Answer, Question
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.wording.findings import sentence
from support.cells import NOW, add, answer, asked, budget, on, totals


@pytest.mark.parametrize(
    ("amount", "master", "verdict", "total", "left"),
    [
        (100, 1040, "40", None, [60]),
        (200, "1012.50", "no", 1212.5, [200]),
        (200, "1012.50", "0", 1212.5, [200]),
        (20, 1025, "yes", 1025, []),
        (100, 1040, "yes", 1040, []),
    ],
)
def test_what_each_answer_gives(amount, master, verdict, total, left):
    cell = budget({"01-23": master}, add("01-12", amount))
    assert totals(cell) == {"01-12": 1000 + amount}
    cell = answer(cell, verdict)
    assert (totals(cell).get("01-23"), asked(replay_cell(cell))) == (total, [])
    assert [each.open for each in unbooked(replay_cell(cell), on("01-23"))] == left


def test_an_amount_comes_off_the_oldest_additions_of_its_sign():
    cell = answer(budget({"01-23": 1045}, add("01-10", -9), add("01-11", 30), add("01-12", 50)), "45")
    assert [each.open for each in unbooked(replay_cell(cell), on("01-23"))] == [-9, 35]


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [("100.01", "at most +100.00"), ("-5", "other sign"), ("1.005", "more than the 2 decimals")],
)
@pytest.mark.parametrize("cell", [budget({"01-23": 1040}, add("01-12", 100)), budget({}, add("01-01", 100))])
def test_an_amount_that_cannot_be_included_is_refused(cell, verdict, cause):
    answers, (finding,) = answered(cell, {asked(replay_cell(cell))[0].id: verdict}, "ann", NOW, "")
    assert answers == []
    assert cause in sentence(finding)


def test_a_later_answer_replaces_the_earlier_and_a_repeat_records_nothing():
    cell = answer(budget({"01-23": 1025}, add("01-12", 20)), "20.00")
    (question,) = replay_cell(cell).questions
    assert answered(cell, {question.id: "20", "qother": "no"}, "bob", NOW, "") == ([], [])
    assert totals(answer(cell, **{question.id: "no"}))["01-23"] == 1045


def test_an_answer_outranks_a_booking_and_can_be_about_an_addition_that_nobody_asked_about():
    booked, plain = budget({"01-23": 1100}, add("01-12", 100)), budget({}, add("01-12", 100))
    assert totals(answer(booked, **{replay_cell(booked).questions[0].id: "no"}))["01-23"] == 1200
    assert totals(answer(plain, **{replay_cell(plain).additions[0].id: "yes"})) == {}


@pytest.mark.parametrize(("verdict", "total", "count"), [("no", 1147, 2), ("yes", 1047, 1)])
def test_one_cells_questions_are_answered_in_one_step(verdict, total, count):
    cell = answer(budget({"01-20": 1040, "01-25": 1047}, add("01-12", 100)), verdict, verdict)
    assert (totals(cell)["01-25"], asked(replay_cell(cell)), len(cell.answers)) == (total, [], count)


@pytest.mark.parametrize(
    ("verdict", "master", "edits"),
    [
        ("yes", {"01-23": 1025}, [add("01-12", 20), add("01-15", 7)]),
        ("yes", {"01-23": 1025}, [add("01-12", 21)]),
        ("yes", {"01-23": 1026}, [add("01-12", 20)]),
        ("yes", {"01-21": 1025}, [add("01-12", 20)]),
        ("no", {"01-23": 1025}, [add("01-12", 25)]),
    ],
    ids=["another addition", "a corrected addition", "a corrected move", "an earlier export", "a fit that it denied"],
)
def test_an_answer_lapses_when_what_it_was_about_changes(verdict, master, edits):
    answers = answer(budget({"01-23": 1025}, add("01-12", 20)), verdict).answers
    (question,) = asked(replay_cell(budget(master, *edits, answers=answers)))
    assert (question.answer, question.lapsed) == (None, answers[0])


def test_a_lapsed_answer_is_not_asked_again_if_the_rules_now_say_the_same():
    answers = answer(budget({"01-23": 1025}, add("01-12", 20)), "yes").answers
    assert asked(replay_cell(budget({"01-23": 1025}, add("01-12", 25), answers=answers))) == []


def test_a_repeat_is_asked_about_again_once_the_row_that_it_repeats_is_retracted():
    first, second = add("01-12", 20), add("01-15", 20)
    answers = answer(budget({}, first, second), "yes").answers
    assert [each.lapsed for each in asked(replay_cell(budget({}, second, answers=answers)))] == answers


def test_an_answer_outlives_later_inputs_moved_rows_and_a_wider_type():
    answers = answer(budget({"01-23": 1025}, add("01-12", 20), type="int"), "yes").answers
    later = budget({"01-23": "1025.0"}, add("01-12", "20.00", position=9), add("03-01", 7), answers=answers)
    assert [each.answer for each in replay_cell(later).questions] == answers


def test_equal_rows_have_different_ids_that_no_spreadsheet_takes_for_a_number():
    cell = budget({}, *[add("01-01", 5, position=at) for at in range(3)])
    ids = {each.id for each in replay_cell(cell).questions}
    assert len(ids) == 3
    assert all(re.fullmatch("q[0-9a-z]{12}", id) for id in ids)


def test_ids_and_fingerprints_never_change_since_the_ledger_holds_them():
    questions = replay_cell(budget({"01-23": 1025}, add("01-12", 20), add("01-13", 20))).questions
    assert [(each.id, each.covers) for each in questions] == [
        ("q89pxeg5d0mve", "c19add30ad9f28321"),
        ("qdv130b6smenk", "c869dec8138e997bf"),
    ]


def test_answers_and_questions_are_plain_data():
    cell = answer(budget({"01-23": 1025}, add("01-12", 20), add("01-13", 20)), "yes", "no")
    stored = TypeAdapter(list[Answer]).validate_json(json.dumps(list(map(asdict, cell.answers))))
    questions, adapter = replay_cell(replace(cell, answers=stored)).questions, TypeAdapter(list[Question])
    assert adapter.validate_json(adapter.dump_json(questions)) == questions == replay_cell(cell).questions


def test_a_yes_does_not_take_in_a_row_that_another_answer_of_the_same_step_lets_count():
    cell = budget({"01-23": 1250}, add("01-12", 100), add("01-15", 100))
    _, move = asked(replay_cell(cell))
    together, apart = answer(cell, "no", "yes"), answer(answer(cell, **{move.id: "yes"}), "no")
    (again,) = asked(replay_cell(together))
    assert (again.id, again.lapsed.verdict, again.open_total) == (move.id, "yes", 200)
    assert replay_cell(together) == replay_cell(apart)
