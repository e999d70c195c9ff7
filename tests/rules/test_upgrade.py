"""The upgrade from ledger format 1 keeps the published figures."""

from dataclasses import replace
from datetime import date

import pytest

from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.rules.upgrade import replay_version_1, upgraded
from support.cells import NOW, add, answer, asked, budget, cell_of, on, put, totals
from support.random_cells import random_cells

CASES = {
    "it caught up": (budget({"01-23": 1200}, add("01-12", 200)), [], 1200),
    "it overrode both": (budget({"01-23": 1100}, add("01-12", 200), add("01-19", 100)), ["yes"], 1100),
    "it rounded": (budget({"01-23": 1033}, add("01-12", "33.33"), add("01-19", 500)), ["yes"], 1033),
    "it showed the money early": (budget({"01-09": 1075}, add("01-12", 75)), ["no"], 1150),
    "it moved on the row's day": (budget({"01-12": 1005}, add("01-12", 75)), ["no"], 1080),
    "it overrode all but the day's row": (budget({"01-12": 1005}, add("01-09", 9), add("01-12", 75)), ["9"], 1080),
    "it moved on the day of a set": (budget({"01-12": 1500}, put("01-12", 1300)), ["500"], 1300),
}


def implied_answers(cell, at):
    return upgraded(replace(cell, older_rules=[(date.max, 1)]), at)


@pytest.mark.parametrize(("cell", "verdicts", "total"), CASES.values(), ids=CASES)
def test_a_guess_of_the_old_rule_is_recorded_as_an_answer(cell, verdicts, total):
    answers, lost_from = implied_answers(cell, NOW)
    assert ([(each.verdict, each.origin) for each in answers], lost_from) == ([(v, "upgrade") for v in verdicts], None)
    assert list(totals(replace(cell, answers=answers)).values())[-1] == total
    assert [each.verdict for each in replay_version_1(cell).questions if each.answer] == verdicts


def test_a_person_can_change_an_implied_answer():
    cell = CASES["it overrode both"][0]
    cell = replace(cell, answers=implied_answers(cell, NOW)[0])
    assert list(totals(answer(cell, **{cell.answers[0].id: "100"})).values())[-1] == 1300


def test_no_answer_keeps_a_figure_that_rested_on_edits_which_cancelled_out():
    money = budget({"03-13": 1050}, add("01-12", 50), add("01-19", -50))
    status = cell_of({"01-02": "A", "03-13": "B"}, put("01-12", "B"), put("01-19", "A"), type="string")
    assert implied_answers(money, NOW) == implied_answers(status, NOW) == ([], on("03-13"))
    assert [replay_version_1(cell).days[-1][1] for cell in (money, status)] == ["1000.00", "A"]


def test_random_cells_keep_their_figures_and_have_no_open_question():
    lost = 0
    for cell in random_cells(7, 1000):
        answers, lost_from = implied_answers(cell, NOW)
        old, new = replay_version_1(cell), replay_cell(replace(cell, answers=answers))
        kept = sum(not lost_from or day < lost_from for day, _, _ in old.days)
        assert new.days[:kept] == old.days[:kept]
        assert lost_from or not asked(new)
        lost += bool(lost_from) and all(each.kind != "left" for each in asked(new))
    print(f"{lost} of 1,000 cells have a figure that no answer keeps.")
    assert lost <= 40
