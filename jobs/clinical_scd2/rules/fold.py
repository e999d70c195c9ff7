"""What the rules make of one cell."""

from clinical_scd2.rules.cell import Cell, Outcome
from clinical_scd2.rules.days import days_of
from clinical_scd2.rules.numbers import numbers_of
from clinical_scd2.rules.overrides import catch_up_or_override


def fold(cell: Cell) -> Outcome:
    days, waiting = days_of(cell)
    outcome = catch_up_or_override(days, numbers_of(cell.type))
    outcome.steps += waiting
    return outcome
