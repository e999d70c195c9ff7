"""Seeded studies whose real budget is known, with a master that books their additions as masters do."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.rules.cell import CellTimeline
from support.cells import add, cell_of

START = date(2026, 1, 2)
OPENING = 500_000
# How the master treats an addition, by weight.
BOOKINGS = {"late": 55, "merged": 10, "in part": 8, "rounded": 7, "early": 7, "never": 13}


class Study(NamedTuple):
    cell: CellTimeline
    real: Counter  # the real budget's changes, by day

    def budget_on(self, day):
        return OPENING + sum(amount for n, amount in self.real.items() if START + timedelta(n) <= day)


def booked_whole_and_late(dice, amounts):
    """Positive additions with distinct references, at most 8 open, booked late in any grouping and order."""
    rows, moves, unbooked, day = [], Counter(), [], 0
    to_send = dice.randint(1, 20)
    while to_send or unbooked:
        day += dice.randint(1, 9)
        for _ in range(min(to_send, 8 - len(unbooked), dice.choice([0, 1, 1, 2, 5]))):
            unbooked.append(dice.choice(amounts))
            rows.append((day, unbooked[-1]))
            to_send -= 1
        dice.shuffle(unbooked)
        for _ in range(min(len(unbooked), dice.choice([0, 0, 1, 1, 2, 3]))):
            moves[day + 1] += unbooked.pop()
        day += 1
    return _study(rows, moves, Counter(), references=True)


def mixed(dice):
    """A quarter with 1 to 4 additions and no references. Every third study's master also moves by itself."""
    rows, moves, own, merged_on = [], Counter(), Counter(), dice.randint(92, 120)
    for day in dice.sample(range(20, 90), dice.randint(1, 4)):
        (way,) = dice.choices(list(BOOKINGS), list(BOOKINGS.values()))
        amount, late = _amount(dice), day + dice.randint(1, 30)
        if way == "rounded":
            amount = int(amount) + Decimal(dice.randint(1, 99)) / 100
            own[late] += round(amount) - amount
            moves[late] += amount
        elif way == "in part":
            moves[late] += (part := round(amount * dice.randint(20, 80) / 100))
            moves[late + dice.randint(1, 30)] += (amount - part) * dice.choice([1, 1, 0])
        elif way != "never":
            moves[{"late": late, "merged": merged_on, "early": day - dice.randint(1, 18)}[way]] += amount
        rows.append((day, amount))
    if dice.random() < 1 / 3:
        own[dice.randint(1, 120)] += _amount(dice)
    return _study(rows, moves, own, references=False)


def _amount(dice):
    """Round thousands, whole or with cents. One in seven is a cut."""
    size = dice.choice(
        [dice.randint(1, 50) * 1000, dice.randint(500, 90_000), Decimal(dice.randint(10**4, 10**7)) / 100]
    )
    return Decimal(size) * dice.choice([1] * 6 + [-1])


def _study(rows, bookings, own, *, references):
    master, value, real = {START: OPENING}, OPENING, Counter(own)
    for day in sorted({*bookings, *own}):
        master[START + timedelta(day)] = value = value + bookings[day] + own[day]
    for day, amount in rows:
        real[day] += amount
    edits = [
        add(START + timedelta(day), amount, position=at, reference=f"PO-{at}" if references else None)
        for at, (day, amount) in enumerate(rows)
    ]
    return Study(cell_of(master, *edits, type="decimal(18,2)", additive=True), real)
