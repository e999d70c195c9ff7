"""Rule 4 of docs/money.md: an addition that may be counted already is held."""

import pytest

from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import add, answer, asked, budget, on, put, totals

CASES = {
    "before the study was seen": (budget({}, add("01-01", 5)), ["before first seen"]),
    "on the day that it was seen": (budget({}, add("01-02", 5)), []),
    "before the earliest state": (budget({}, put("01-12", 5), first_state_day=on("01-13")), ["before first seen"]),
    "a set that changes nothing": (budget({}, put("01-01", 1000)), []),
    "in an adopted past": (budget({}, add("01-12", 5), adopted_until=on("01-13")), ["adopted past"]),
    "on the day of adoption": (budget({}, add("01-12", 5), adopted_until=on("01-12")), []),
    "45 days after that move": (budget({"01-09": 1075}, add("02-23", "75.40")), ["same move"]),
    "46 days after that move": (budget({"01-09": 1075}, add("02-24", 75)), []),
    "with another row": (budget({"01-09": 1075}, add("01-30", 50), add("02-09", 25)), ["same move"]),
    "with a row of its day": (
        budget({"01-09": 1075}, *[add("01-30", amount, position=amount) for amount in (50, 25, 7, -7)]),
        ["same move", "same move"],
    ),
    "14 days after a larger move": (budget({"01-09": 1075}, add("01-23", 50)), ["larger move"]),
    "15 days after a larger move": (budget({"01-09": 1075}, add("01-24", 50)), []),
    "after a move the other way": (budget({"01-09": 900}, add("01-12", 50)), []),
    "after a move that booked": (budget({"01-09": 1075}, add("01-05", 75), add("01-12", 50)), []),
    "a set after that move": (budget({"01-09": 1075}, put("01-12", 1150)), []),
    "the same reference": (
        budget({}, add("01-12", 5, reference="PO 1"), add("09-01", 9, reference=" po  1")),
        ["same reference"],
    ),
    "the same amount in 21 days": (budget({}, add("01-12", 5), add("02-02", "5.00")), ["same amount"]),
    "the same amount in 22 days": (budget({}, add("01-12", 5), add("02-03", 5)), []),
    "the same amount and reason": (
        budget({}, add("01-12", 5, reason="Sites"), add("09-01", 5, reason="sites ")),
        ["same reason"],
    ),
    "the same date in one workbook": (budget({}, add("01-12", 5), add("01-12", 6, position=1)), []),
    "two references": (budget({}, add("01-12", 5, reference="1"), add("01-12", 5, "z.csv", reference="2")), []),
    "one reference": (budget({}, add("01-12", 5), add("01-13", 5, reference="2")), ["same amount"]),
    "a set after an addition": (budget({}, add("01-12", 5, reference="1"), put("01-13", 1010, reference="1")), []),
}


@pytest.mark.parametrize(("cell", "codes"), CASES.values(), ids=CASES)
def test_what_raises_a_question(cell, codes):
    assert [ground.code for each in asked(replay_cell(cell)) for ground in each.reasons] == codes


def test_an_addition_that_the_master_showed_early_is_held():
    cell = budget({"01-09": 1075}, add("01-12", 75))
    assert totals(cell) == totals(answer(cell, "yes")) == {"01-09": 1075}
    assert totals(answer(cell, "no")) == {"01-09": 1075, "01-12": 1150}
    steps = [
        replay_cell(each).entries[-1] for each in (cell, answer(cell, "yes"), answer(cell, "no"), answer(cell, "70"))
    ]
    assert [(step.status, step.added) for step in steps] == [
        ("held", 0),
        ("included", 0),
        ("applied", 75),
        ("applied", 5),
    ]


def test_a_correction_under_another_name_is_held_until_the_first_is_retracted():
    first, corrected = add("02-16", 45, "f_2026-02-16.xlsx"), add("02-16", 54, "f_2026-02-16_corrected.xlsx")
    (question,) = asked(replay_cell(budget({}, corrected, first)))
    assert (question.files, question.total, question.total_if_no) == ((corrected.file,), 1045, 1099)
    assert totals(budget({}, corrected)) == {"02-16": 1054}
