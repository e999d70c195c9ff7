"""Seeded cells with so few different amounts that moves often fit additions, by design or by chance."""

import random
from datetime import date, timedelta

from support.cells import ABSENT, add, cell_of

BASELINE = date(2026, 1, 1)


def random_cells(seed, count, **fields):
    dice = random.Random(seed)
    for _ in range(count):
        step, length = dice.choice([1, 4, 9]), dice.choice([3, 6, 12])
        days = [BASELINE + timedelta(step * n) for n in range(1, 25)]
        edits = [_edit(dice, dice.choice(days), at) for at in range(dice.randint(1, length))]
        master, value = {}, dice.choice([None, 0, 100])
        for day in [BASELINE, *sorted(dice.sample(days, dice.randint(1, length)))]:
            master[day] = ABSENT if dice.random() < 0.07 else value
            value = None if dice.random() < 0.05 else (value or 0) + dice.choice([-10, 0, 4, 6, 10, 10, 20, 30, 30, 50])
        first_state_day = dice.choice([BASELINE, BASELINE, days[0] if days[0] not in master else BASELINE])
        yield cell_of(master, *edits, **{"additive": True, "first_state_day": first_state_day} | fields)


def _edit(dice, day, position):
    is_set = dice.random() < 0.12
    return add(
        day,
        dice.choice([None, 0, 110, 130] if is_set else [-10, 10, 10, 20, 30, 40, 50]),
        file=dice.choice(["a.xlsx", "a.xlsx", "b.xlsx"]),
        position=position,
        op="set" if is_set else "add",
        reason=dice.choice([None, "sites", f"reason {position}"]),
        reference=dice.choice([None, "po-1", *[f"po-1{position}"] * 6]),
    )
