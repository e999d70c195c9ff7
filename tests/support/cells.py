"""Cells for the tests of the rules, written as short tables. A date is `01-12`, in 2026."""

from datetime import date

from clinical_scd2.core.edit import Edit
from clinical_scd2.rules.cell import Cell, Sent, Sighting

ABSENT = object()


def on(day):
    return day if isinstance(day, date) else date.fromisoformat(f"2026-{day}")


def add(day, value, file=None, position=0, op="add", **fields):
    text = None if value is None else str(value)
    edit = Edit(("S-1",), on(day), "budget", op, text, position, f"B{position + 2}")._replace(**fields)
    return Sent(edit, file or f"finance_{on(day)}.xlsx")


def put(day, value, **fields):
    return add(day, value, op="set", **fields)


def cell_of(master, *edits, type="int", **fields):
    """`master` maps a day to the master's value, or to ABSENT."""
    sightings = [
        Sighting(on(day), value is not ABSENT, None if value in (None, ABSENT) else str(value), f"export_{on(day)}.csv")
        for day, value in master.items()
    ]
    return Cell(("S-1",), "budget", type, sorted(sightings), edits, **fields)


def shown(outcome):
    """The days on which the shown value changes."""
    changes = {}
    for at, (day, value, _) in enumerate(outcome.days):
        if not at or value != outcome.days[at - 1][1]:
            changes[f"{day:%m-%d}"] = value
    return changes


def log(outcome):
    return [(f"{step.day:%m-%d}", step.position, step.old, step.new, step.status) for step in outcome.steps]
