import pytest

from clinical_scd2.rules.rates import Rate
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.wording.questions import question_text
from support.cells import add, asked, budget, on, totals


def revalued(master, *edits, ratios=(1.1,)):
    rates = tuple(Rate(ratio - 1e-9, ratio + 1e-9, 0.01, 10) for ratio in ratios)
    return budget({"03-31": master}, *edits, rates={on("03-31"): rates})


@pytest.mark.parametrize(
    ("master", "shown"),
    [(1100, 1330), (1320, 1350), (1300, 1330), (1353, 1353), (1330.01, 1330.01)],
    ids=["its own", "200 at the rate", "200 on top", "both at the rate", "both on top, rounded"],
)
def test_a_move_that_a_rate_explains_is_not_asked_about(master, shown):
    cell = revalued(master, add("01-12", 200), add("02-12", 30))
    assert (asked(replay_cell(cell)), totals(cell)["03-31"]) == ([], shown)


@pytest.mark.parametrize(("master", "ratios"), [(1105, (1.1,)), (1300, (1.1, 1.3))], ids=["none fits", "two disagree"])
def test_any_other_move_is(master, ratios):
    (question,) = asked(replay_cell(revalued(master, add("01-12", 200), ratios=ratios)))
    assert "It revalued other studies that day (1.1" in question_text(question)


@pytest.mark.parametrize(
    ("master", "ratio", "is_asked"),
    [(1100, 1.1, False), (1140, 1.1, True), (1144, 1.1, True), (940, 0.9, True), (936, 0.9, True), (900, 0.9, False)],
)
def test_a_later_addition_is_asked_about_only_if_the_revaluation_may_hold_it(master, ratio, is_asked):
    assert bool(asked(replay_cell(revalued(master, add("04-03", 40), ratios=[ratio])))) == is_asked
