"""Replays a column that is set, such as a status: an edit holds until the master catches up, or overrides it."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

from clinical_scd2.rules.cell import CellResult, LogEntry
from clinical_scd2.rules.days import CANCELLED_AFTER, CellDay
from clinical_scd2.rules.numbers import EXACT, Numbers


class _Unshown(NamedTuple):
    """A value that workbooks gave the cell at the end of a day, and that the master has not shown yet."""

    value: str | None
    day: dt.date


def catch_up_or_override(days: Sequence[CellDay], numbers: Numbers | None, *, edits_cancel: bool = True) -> CellResult:
    """Replay a cell's days by rule 7 of docs/rules.md."""
    result = CellResult()
    unshown: list[_Unshown] = []
    master = shown = days[0].master if days else None
    for day in days:
        if edits_cancel and day.master != master:
            unshown = _without_cancelled(unshown, master, day.date)
        edits = _edit_entries(shown, day, numbers)
        if day.master == master:
            unshown += _end_of_day(edits)
        elif day.master in (values := [each.value for each in unshown + _end_of_day(edits)]):
            unshown = (unshown + _end_of_day(edits))[values.index(day.master) + 1 :]
            result.entries.append(LogEntry(day.date, 0, None, master, day.master, "caught up"))
        else:
            if unshown:
                _mark_overridden(result.entries, unshown[0].day, day.date)
            result.entries.append(LogEntry(day.date, 0, None, shown, day.master, "applied"))
            shown, edits = day.master, _edit_entries(day.master, day, numbers)
            unshown = _end_of_day(edits)
        master = day.master
        if len(unshown) == 1 and unshown[0].value == master:  # an edit that repeats the master has nothing to lose
            unshown = []
        if edits:
            shown = edits[-1].new
            result.entries += edits
            if _has_overflowed(edits[-1]):
                return CellResult(overflow=edits[-1])
        result.days.append((day.date, shown, master))
    return result


def _without_cancelled(unshown: list[_Unshown], master: str | None, today: dt.date) -> list[_Unshown]:
    """Drop the edits that brought the cell back to the master's value long enough ago, and so no longer wait."""
    ends = [at for at, each in enumerate(unshown, 1) if each.value == master and today - each.day >= CANCELLED_AFTER]
    return unshown[max(ends, default=0) :]


def _edit_entries(value: str | None, day: CellDay, numbers: Numbers | None) -> list[LogEntry]:
    """Apply the day's edits in turn to `value`, up to the first that overflows. NULL + x = x."""
    entries = []
    for position, sent in enumerate(day.edits, 1):
        new, added = sent.edit.value, None
        if numbers:
            before, amount = numbers.amount(value), numbers.amount(new)
            if sent.edit.op == "add":
                new, added = numbers.total_text(EXACT.add(before, amount)), amount
            else:
                new, added = numbers.spelled(new), EXACT.subtract(amount, before)
            added = added if added.is_finite() else None
        elif sent.edit.op == "add":
            new = None
        entries.append(LogEntry(day.date, position, sent, value, new, "applied", added))
        if _has_overflowed(entries[-1]):
            break
        value = new
    return entries


def _has_overflowed(entry: LogEntry) -> bool:
    return entry.new is None and entry.sent is not None and entry.sent.edit.op == "add"


def _end_of_day(edits: Sequence[LogEntry]) -> list[_Unshown]:
    return [_Unshown(edits[-1].new, edits[-1].day)] if edits and not _has_overflowed(edits[-1]) else []


def _mark_overridden(entries: list[LogEntry], since: dt.date, on: dt.date) -> None:
    for at in reversed(range(len(entries))):
        if entries[at].day < since:
            break
        if entries[at].sent:
            entries[at] = entries[at]._replace(status="overridden", overridden_on=on)
