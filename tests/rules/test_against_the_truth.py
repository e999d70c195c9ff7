"""Seeded worlds in which each study's real budget is known. `pytest -s` prints the mixed world's figures."""

import random
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.rules.upgrade import replay_version_1
from support import worlds
from support.cells import asked

# The fewer different amounts, the more often a move fits a group that the master did not book.
AMOUNTS = {
    "six amounts": range(10, 70, 10),
    "fifty amounts": range(1, 51),
    "small amounts with cents": [Decimal(cents) / 100 for cents in range(1, 3000, 7)],
}


@pytest.mark.parametrize("amounts", AMOUNTS.values(), ids=AMOUNTS)
def test_whole_additions_booked_late_leave_no_wrong_figure_and_no_question(amounts):
    dice = random.Random(1)
    for _ in range(300):
        study = worlds.booked_whole_and_late(dice, amounts)
        master_values = study.cell.master_values
        midway = replace(study.cell, master_values=master_values[: dice.randint(1, len(master_values))])
        at_the_end = replay_cell(study.cell)
        assert asked(at_the_end) == []
        for day, shown, _ in at_the_end.days + replay_cell(midway).days:
            assert Decimal(shown) == study.budget_on(day)


def test_in_a_mixed_world_at_most_one_study_in_a_hundred_ends_wrong_with_no_question():
    dice = random.Random(1)
    wrong = questioned = wrong_before = 0
    for study in (worlds.mixed(dice) for _ in range(2000)):
        outcome, real = replay_cell(study.cell), study.budget_on(date.max)
        questioned += bool(asked(outcome))
        wrong += not asked(outcome) and Decimal(outcome.days[-1][1]) != real
        wrong_before += Decimal(replay_version_1(study.cell).days[-1][1]) != real
    print(f"Of 2,000 studies: {wrong} wrong with no question, {questioned} asked about, {wrong_before} wrong before.")
    assert wrong <= 20
    assert questioned <= 700
