"""On which day each edit of a cell counts, and in which order."""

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
    source: str = ""  # of the master's value, if it was sighted on this day


def is_kept(sent: FiledEdit) -> bool:
    """Whether this is a value kept from an adopted table, and so no workbook's row."""
    return sent.edit.cell is None and sent.file.startswith("adopted ")


def days_of(cell: CellTimeline) -> tuple[list[CellDay], list[LogEntry]]:
    """The cell's days, and a step for each edit that still waits for its study."""
    numbers = numbers_of(cell.type)
    edits = sorted(cell.edits, key=_order)
    days: list[CellDay] = []
    placed, present, master = 0, False, None

    def take(through: dt.date) -> Sequence[FiledEdit]:
        nonlocal placed
        first = placed
        while placed < len(edits) and edits[placed].edit.effective_date <= through:
            placed += 1
        return edits[first:placed]

    def place_before(end: dt.date) -> None:
        while present and placed < len(edits) and (date := edits[placed].edit.effective_date) < end:
            days.append(CellDay(date, master, take(date)))

    for seen in cell.master_values:
        place_before(seen.day)
        if present := seen.present:
            master = numbers.spelled(seen.value) if numbers else seen.value
            days.append(CellDay(seen.day, master, take(seen.day), seen.source))
    place_before(dt.date.max)
    waiting = enumerate(edits[placed:], 1)
    return days, [
        LogEntry(sent.edit.effective_date, position, sent, None, None, "waiting") for position, sent in waiting
    ]


def _order(sent: FiledEdit) -> tuple[dt.date, bool, str, int]:
    return sent.edit.effective_date, not is_kept(sent), sent.file, sent.edit.position
