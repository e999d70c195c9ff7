"""Random cells, against the tests' own model of the rules."""

import random
from datetime import date, timedelta

import pytest

from clinical_scd2.rules.fold import fold
from support import model
from support.cells import ABSENT, add, cell_of

BASELINE = date(2026, 1, 1)
VALUES = [None, 0, 10, 20, 30]


@pytest.mark.parametrize("seed", range(3))
def test_a_cell_shows_what_the_model_does_on_every_day(seed):
    dice = random.Random(seed)
    days = [BASELINE + timedelta(n) for n in range(14)]
    for _ in range(500):
        master = {day: dice.choice([*VALUES, ABSENT]) for day in [BASELINE, *dice.sample(days[1:], 5)]}
        edits = [
            model.Edit("S-1", day, "budget", op, dice.choice([-10, 10, 20] if op == "add" else VALUES))
            for day, op in zip(dice.choices(days[1:], k=5), dice.choices(["add", "set"], [3, 1], k=5), strict=True)
        ]
        sent = [add(edit.day, edit.value, position=at, op=edit.op) for at, edit in enumerate(edits)]
        outcome = fold(cell_of(master, *dice.sample(sent, len(sent))))

        states = {day: {} if value is ABSENT else {"S-1": {"budget": value}} for day, value in master.items()}
        for _, value, start, end in model.history(states, edits, BASELINE, ["budget"], ["budget"]):
            expected = None if value is None else str(value)
            assert {shown for day, shown, _ in outcome.days if start <= day < end} == {expected}
            assert start in [day for day, _, _ in outcome.days]
