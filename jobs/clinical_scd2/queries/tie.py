"""Ties the history to its source: the master's total, plus open additions, less what is held, is ours."""

import datetime as dt
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.amounts import exact_amounts
from clinical_scd2.frames.columns import PRESENT, holds_on
from clinical_scd2.queries.published import Published
from clinical_scd2.rules.cell import CellTimeline, unbooked
from clinical_scd2.rules.money.settling import is_late_rekey
from clinical_scd2.rules.question import Question
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.wording.amounts import as_number, difference, total


class Tie(NamedTuple):
    """An additive column at the end of a day: `master + open_additions - held + unexplained` is `total`.

    Each figure is found on its own, so `unexplained` is a check. It is 0, but for the rounding of floating point.
    """

    column: str
    date: dt.date
    master: Decimal
    open_additions: Decimal  # in the history, and not yet in the master
    held: Decimal  # moves of the master that an open question keeps out of the history
    total: Decimal
    unexplained: Decimal


def tie(published: Published, on: dt.date) -> list[Tie]:
    """Return the tie of each additive column. Only the studies that are in force on that day count."""
    replay, additive = published.replay, published.additive
    if not additive:
        return []
    still_open: dict[str, list[Decimal]] = {name: [] for name in additive}
    held: dict[str, list[Decimal]] = {name: [] for name in additive}
    for cell, result in replay.replayed_cells():
        shown = next((value for date, value, _ in reversed(result.days) if date <= on), None)
        if cell.column in additive and cell.is_present(on) and as_number(shown or 0).is_finite():
            still_open[cell.column] += [each.open for each in unbooked(result, on) if not each.awaits_study]
            asked = [*result.questions, *_inherited_questions(cell, on)]
            moves = [each for each in asked if (each.kind, each.status) == ("move", "open") and each.counts_on <= on]
            held[cell.column] += [each.amount for each in moves]

    latest = replay.latest_on(on, replay.master).where(F.col(PRESENT))
    masters, ours = _sums(latest, additive), _sums(published.history.where(holds_on(on)), additive)
    ties = []
    for name in additive:
        figures = masters[name], total(still_open[name]), total(held[name]), ours[name]
        expected = difference(total(figures[:2]), figures[2])
        ties.append(Tie(name, on, *figures, difference(ours[name], expected)))
    return ties


def _inherited_questions(cell: CellTimeline, on: dt.date) -> Iterator[Question]:
    """Yield the questions of the studies that have passed their amounts to this one by that day."""
    for earlier in cell.predecessors:
        if (since := earlier.rekeyed_on) and since <= on and not is_late_rekey(cell, earlier, since):
            yield from replay_cell(earlier).questions
            yield from _inherited_questions(earlier, on)


def _sums(df: DataFrame, additive: Mapping[str, str]) -> dict[str, Decimal]:
    sums = df.agg(
        *[F.sum(amount).alias(f"sum{at}") for at, amount in enumerate(exact_amounts(additive).values())]
    ).collect()[0]
    return {name: total([amount]) for name, amount in zip(additive, sums, strict=True)}
