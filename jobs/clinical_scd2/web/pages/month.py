"""The page for a month's end: the bridge, what still blocks the close, the closes so far and their evidence."""

import datetime as dt
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from clinical_scd2.intake.decisions.closes import obstacles_to_closing
from clinical_scd2.queries.bridge import LEGS, added_amounts, bridge
from clinical_scd2.queries.inputs import closes
from clinical_scd2.replay.rates import revalued_amounts
from clinical_scd2.report import words
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.drafts import Draft, propose
from clinical_scd2.web.pages.visit import NoPageError, Visit, attachment

_MONTHS_OFFERED = 6
_ONE_DAY = dt.timedelta(days=1)


class BridgeBar(NamedTuple):
    """A line of the waterfall. `left` and `width` are percentages."""

    name: str
    amount: Decimal
    kind: str  # whole, up or down
    left: float
    width: float


def show(visit: Visit) -> PageResult:
    view, index = visit.view, visit.index
    ends = [visit.today]
    while len(ends) < _MONTHS_OFFERED and _end_before(ends[-1]) >= index.baseline:
        ends.append(_end_before(ends[-1]))
    end = visit.day("to", ends[1] if len(ends) > 1 else ends[0])
    start = visit.day("from", _end_before(end))
    if start > end:
        raise NoPageError(400, "The days are the wrong way round", "Go back, and pick a first day before the last.")
    bridges = view.kept(("bridge", start, end), lambda: _bridges(visit, start, end))
    return visit.page(
        "month.html",
        start=start,
        end=end,
        first_day=start + _ONE_DAY if start < end else end,
        ends=ends[::-1],
        bridges=[(row, _bars(row, start, end)) for row in bridges],
        closed=next((days for days in index.closed if end <= days.through), None),
        obstacles=obstacles_to_closing(index, view.open_questions, end, visit.today),
        closes=visit.paged(closes(index), "/month", 12),
    )


def close(visit: Visit) -> PageResult:
    return propose(visit, Draft(action="close", day=visit.day("day")))


def reopen(visit: Visit) -> PageResult:
    return propose(visit, Draft(action="reopen", day=visit.day("day")))


def evidence(visit: Visit) -> PageResult:
    day = visit.day("day")
    with TemporaryDirectory() as folder:
        visit.dimension.evidence(day, file := Path(folder, "evidence.zip"))
        return attachment(f"{visit.config.name}_evidence_{day}.zip", file.read_bytes())


def _end_before(day: dt.date) -> dt.date:
    return day.replace(day=1) - _ONE_DAY


def _bridges(visit: Visit, start: dt.date, end: dt.date) -> list[dict[str, Any]]:
    published = visit.view.published
    if not published.additive:
        return []
    added_df, revalued_df = added_amounts(published.replay), revalued_amounts(published.replay, start, end)
    found = bridge(published.daily, added_df, visit.config.keys, published.additive, start, end, None, revalued_df)
    return [row.asDict() for row in found.collect()]


def _bars(figures: dict[str, Any], start: dt.date, end: dt.date) -> list[BridgeBar]:
    """Lay out a bridge. Its scale begins below the lowest total and not at zero, or the moves would not be seen."""
    levels = list(accumulate([figures["opening"], *(figures[leg] for leg in LEGS)]))
    span = max(levels) - min(levels) or 1
    floor = min(levels) - span * Decimal("0.4")

    def at(level: Decimal) -> float:
        return round(float((level - floor) / span) / 1.4 * 100, 2)

    def whole(day: dt.date, amount: Decimal) -> BridgeBar:
        return BridgeBar(f"Total on {words.day(day)}", amount, "whole", 0, at(amount))

    moves = [
        BridgeBar(words.LEGS[leg], new - old, "up" if new > old else "down", at(min(old, new)), abs(at(new) - at(old)))
        for leg, old, new in zip(LEGS, levels, levels[1:], strict=False)
    ]
    return [whole(start, figures["opening"]), *moves, whole(end, figures["closing"])]
