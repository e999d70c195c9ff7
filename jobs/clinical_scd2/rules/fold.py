"""What the rules make of one cell."""

from decimal import localcontext

from clinical_scd2.rules.cell import Cell, Outcome
from clinical_scd2.rules.days import days_of
from clinical_scd2.rules.money.outcome import outcome_of
from clinical_scd2.rules.money.settling import settled
from clinical_scd2.rules.money.timeline import holds_money
from clinical_scd2.rules.numbers import EXACT, numbers_of
from clinical_scd2.rules.overrides import catch_up_or_override


def fold(cell: Cell) -> Outcome:
    if holds_money(cell):
        with localcontext(EXACT):
            return outcome_of(settled(cell))
    days, waiting = days_of(cell)
    outcome = catch_up_or_override(days, numbers_of(cell.type))
    outcome.steps += waiting
    return outcome
