"""CPU time of the rules for one cell, from a plain one to the most tangled. Run: python benchmarks/rules.py"""

import datetime as dt
import random
import time
from collections.abc import Iterable
from decimal import Decimal
from itertools import accumulate

from clinical_scd2.core.edit import Edit
from clinical_scd2.rules.cell import CellTimeline, FiledEdit, MasterValue
from clinical_scd2.rules.replay_cell import replay_cell

START = dt.date(2020, 1, 1)
Dated = Iterable[tuple[int, Decimal]]  # days after the start, and an amount


def cell_of(additions: Dated, moves: Dated) -> CellTimeline:
    moves = sorted([(0, Decimal(10**6)), *moves])
    values = accumulate(amount for _, amount in moves)
    master_values = [
        MasterValue(START + dt.timedelta(day), True, str(value)) for (day, _), value in zip(moves, values, strict=True)
    ]
    edits = [
        FiledEdit(
            Edit(("S",), START + dt.timedelta(day), "budget", "add", str(amount), at, "B2", reference=str(at)), "f.xlsx"
        )
        for at, (day, amount) in enumerate(additions)
    ]
    return CellTimeline(("S",), "budget", "decimal(18,2)", master_values, edits, additive=True)


def cells() -> dict[str, CellTimeline]:
    dice = random.Random(1)
    additions = [(day, Decimal(dice.randint(10**7, 10**10)) / 100) for day in range(1, 1001)]
    own = [(day, Decimal(dice.randint(200, 9000)) / 100) for day in range(1001, 1301)]
    parts = [(1000 + 2 * day, amount // 3) for day, amount in additions[:150]]
    parts += [(1001 + 2 * day, amount - amount // 3) for day, amount in additions[:150]]
    return {
        "one addition": cell_of(additions[:1], []),
        "one addition, booked": cell_of(additions[:1], [(9, additions[0][1])]),
        "1,000 open additions": cell_of(additions, []),
        "1,000 additions, then booked one by one": cell_of(additions, [(2001 - day, each) for day, each in additions]),
        "1,000 open additions and 300 questions": cell_of(additions, own),
        "the same, all settled by the last move": cell_of(
            additions, [*own, (1400, sum((each for _, each in additions), Decimal(0)))]
        ),
        "1,000 open additions and 300 part payments": cell_of(additions, parts),
    }


if __name__ == "__main__":
    for name, cell in cells().items():
        repeats, began = 2000 if len(cell.edits) == 1 else 1, time.process_time()
        for _ in range(repeats):
            outcome = replay_cell(cell)
        held = sum(question.status == "open" for question in outcome.questions)
        print(f"{name:45} {(time.process_time() - began) / repeats * 1000:9.3f} ms  {held} open")
