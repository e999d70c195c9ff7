"""Spreads what the rules make of a cell's days over the steps that the master takes within them.

The rules judge each day's net move. So each day's end, and each question, is the same at both grains.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from clinical_scd2.core.grain import Grain
from clinical_scd2.rules.cell import CellResult, CellTimeline, LogEntry, unbooked
from clinical_scd2.rules.numbers import EXACT, Numbers, numbers_of


class MasterStep(NamedTuple):
    """A change of the cell in the master, at a moment."""

    at: dt.datetime
    old: str | None
    new: str | None
    is_first: bool  # the study is new


class SteppedDay(NamedTuple):
    """A day of a cell. Unless it `follows` the master's `steps`, their net move takes effect with the last of them."""

    date: dt.date
    follows: bool
    steps: list[MasterStep]
    shown: dict[dt.datetime, str | None]  # the value from each moment on


def by_day(cell: CellTimeline, baseline: dt.date | None) -> CellTimeline:
    """Return a cell that has a master value for each step, with those of each day's end in their place.

    With a `baseline`, the end of the master's first day is assumed to hold from there, as at the grain of days.
    """
    ends = {value.day: value._replace(at=None) for value in cell.master_values}
    if baseline and (first := ends.pop(cell.first_state_day, None)):
        since = max((day for day in ends if day < first.day), default=baseline)  # a re-key may lie between
        ends[since] = first._replace(day=since)
    return replace(cell, master_values=[ends[day] for day in sorted(ends)], steps=cell.master_values)


def stepped_days(cell: CellTimeline, result: CellResult, grain: Grain) -> Iterator[SteppedDay]:
    """Yield each day on which the master or a workbook says something of the cell."""
    numbers, ends = numbers_of(cell.type), {day: (shown, master) for day, shown, master in result.days}
    said: dict[dt.date, dict[dt.datetime, str | None]] = defaultdict(dict)
    for step in cell.steps:
        if step.present and step.at:
            said[step.day][step.at] = numbers.spelled(step.value) if numbers else step.value
    edits = defaultdict(list)
    for entry in result.entries:
        if entry.sent and entry.status != "waiting":
            edits[entry.day].append(entry)
    handovers = {earlier.rekeyed_on for earlier in cell.predecessors}

    master = shown = next((value for values in said.values() for value in values.values()), None)
    was_level, is_known = True, False
    for day in sorted({*ends, *said}):
        steps = []
        for at, value in said[day].items():
            steps += [MasterStep(at, master, value, not is_known)] * (value != master or not is_known)
            master, is_known = value, True
        is_level = ends[day][0] == ends[day][1] if day in ends else was_level
        is_quiet = was_level and is_level and not edits[day] and day not in handovers
        follows = is_quiet and not (steps and unbooked(result, max(day, dt.date(1, 1, 2)) - dt.timedelta(days=1)))
        values = said[day] if follows else {}
        if not follows and day in ends:
            start, end = grain.point(day), ends[day][0]
            assert isinstance(start, dt.datetime)
            values = {start: end}
            if steps and day not in handovers:
                values = {start: _after_edits(shown, edits[day], numbers, end), steps[-1].at: end}
        yield SteppedDay(day, follows, steps, values)
        shown, was_level = next(reversed(values.values()), shown), is_level


def _after_edits(value: str | None, edits: Sequence[LogEntry], numbers: Numbers | None, end: str | None) -> str | None:
    """Return the value at the start of a day, from which its edits count. If it cannot be held, return the `end`'s."""
    for entry in edits:
        if entry.status in ("held", "included"):
            continue
        if numbers and entry.sent and entry.sent.edit.op == "add":
            before = numbers.amount(value)
            value = numbers.total_text(EXACT.add(before, entry.added or 0)) if before.is_finite() else None
            if value is None:
                return end
        else:
            value = entry.new
    return value
