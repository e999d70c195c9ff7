"""Replays one cell, under the rules for money or those for a column that is set."""

from decimal import localcontext

from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.days import CellDay, days_of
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
    result = catch_up_or_override([*_inherited_days(cell), *days], numbers_of(cell.type))
    if cell.predecessors and days:
        first = days[0].date
        result.days = [day for day in result.days if day[0] >= first]
        # An inherited edit belongs to this cell's log only if the master overrides it here.
        own = (entry for entry in result.entries if (entry.overridden_on or entry.day) >= first)
        result.entries = [entry._replace(day=max(entry.day, first)) for entry in own]
    result.entries += waiting
    return result


def _inherited_days(cell: CellTimeline) -> list[CellDay]:
    """Return the days of the study that this one was before a re-key. In a merge, its own values stay."""
    for earlier in cell.predecessors[:1]:
        if earlier.rekeyed_on and not cell.is_known_before(earlier.rekeyed_on):
            return [*_inherited_days(earlier), *days_of(earlier)[0]]
    return []
