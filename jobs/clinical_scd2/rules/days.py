"""Places each edit of a cell on the day on which it counts, and orders the edits of a day."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

from clinical_scd2.rules.cell import CellTimeline, FiledEdit, LogEntry
from clinical_scd2.rules.numbers import numbers_of

# Edits that together bring a cell back to the master's value stop waiting for it this long after the last of them.
CANCELLED_AFTER = dt.timedelta(days=45)


class CellDay(NamedTuple):
    """A day on which the study is present, and the master or a workbook says something of the cell."""

    date: dt.date
    master: str | None
    edits: Sequence[FiledEdit]  # in the order in which they count
    source: str = ""  # of the master's value, if a state of this day gave it


def days_of(cell: CellTimeline) -> tuple[list[CellDay], list[LogEntry]]:
    """Return the cell's days, and a log entry for each edit that still waits for its study."""
    numbers = numbers_of(cell.type)
    taken_over = {key: each.rekeyed_on for each in cell.predecessors for key in each.all_keys if each.rekeyed_on}

    def due(sent: FiledEdit) -> dt.date:
        return max(sent.edit.effective_date, taken_over.get(sent.edit.keys, dt.date.min))

    edits = sorted(cell.edits, key=lambda sent: (due(sent), _order(sent)))
    days: list[CellDay] = []
    placed, present, master = 0, False, None

    def take(through: dt.date) -> Sequence[FiledEdit]:
        nonlocal placed
        first = placed
        while placed < len(edits) and due(edits[placed]) <= through:
            placed += 1
        return edits[first:placed]

    def place_before(end: dt.date) -> None:
        while present and placed < len(edits) and (date := due(edits[placed])) < end:
            days.append(CellDay(date, master, take(date)))

    for from_master in cell.master_values:
        place_before(from_master.day)
        if present := from_master.present:
            master = numbers.spelled(from_master.value) if numbers else from_master.value
            days.append(CellDay(from_master.day, master, take(from_master.day), from_master.source))
    place_before(dt.date.max)
    waiting = enumerate(edits[placed:], 1)
    return days, [
        LogEntry(sent.edit.effective_date, position, sent, None, None, "waiting") for position, sent in waiting
    ]


def is_kept(sent: FiledEdit) -> bool:
    """Tell whether an edit is a value kept from an adopted table, and so comes from no workbook."""
    return sent.edit.cell is None and sent.file.startswith("adopted ")


def _order(sent: FiledEdit) -> tuple[dt.date, bool, str, int]:
    return sent.edit.effective_date, not is_kept(sent), sent.file, sent.edit.position
