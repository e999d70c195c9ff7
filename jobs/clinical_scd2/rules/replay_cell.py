"""Replays one cell, under the rules for money or those for a column that is set."""

from decimal import localcontext

from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.days import days_of
from clinical_scd2.rules.money.account import holds_money
from clinical_scd2.rules.money.results import result_of
from clinical_scd2.rules.money.settling import settled
from clinical_scd2.rules.numbers import EXACT, numbers_of
from clinical_scd2.rules.overrides import catch_up_or_override


def replay_cell(cell: CellTimeline) -> CellResult:
    if holds_money(cell):
        with localcontext(EXACT):
            return result_of(settled(cell))
    days, waiting = days_of(cell)
    result = catch_up_or_override(days, numbers_of(cell.type))
    result.steps += waiting
    return result
