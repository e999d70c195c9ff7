"""Cells for the tests of the rules, written as short tables. A date is `01-12`, in 2026."""

from dataclasses import replace
from datetime import UTC, date, datetime

from clinical_scd2.core.edit import Edit
from clinical_scd2.rules.answers import answered
from clinical_scd2.rules.cell import CellTimeline, FiledEdit, MasterValue
from clinical_scd2.rules.replay_cell import replay_cell

ABSENT = object()
NOW = datetime(2026, 12, 1, 9, 30, tzinfo=UTC)


def on(day):
    return day if isinstance(day, date) else date.fromisoformat(f"2026-{day}")


def add(day, value, file=None, position=0, op="add", **fields):
    text = None if value is None else str(value)
    edit = Edit(("S-1",), on(day), "budget", op, text, position, f"B{position + 2}")._replace(**fields)
    return FiledEdit(edit, file or f"finance_{on(day)}.xlsx")


def put(day, value, **fields):
    return add(day, value, op="set", **fields)


def cell_of(master, *edits, type="int", **fields):
    """`master` maps a day to the master's value, or to ABSENT."""
    master_values = [
        MasterValue(
            on(day), value is not ABSENT, None if value in (None, ABSENT) else str(value), f"export_{on(day)}.csv"
        )
        for day, value in master.items()
    ]
    return CellTimeline(("S-1",), "budget", type, sorted(master_values), edits, **fields)


def budget(master, *edits, type="decimal(18,2)", **fields):
    """An additive cell that opens at 1,000 on 2 January, unless `master` says otherwise."""
    return cell_of({"01-02": 1000} | master, *edits, type=type, additive=True, **fields)


def answer(cell, *verdicts, **by_id):
    """The cell with its open questions answered in their order, and any others by id."""
    ids = [question.id for question in asked(replay_cell(cell))]
    answers, findings = answered(cell, dict(zip(ids, verdicts, strict=False)) | by_id, "ann", NOW, "checked")
    assert findings == []
    return replace(cell, answers=[*cell.answers, *answers])


def asked(outcome):
    return [question for question in outcome.questions if question.status == "open"]


def about_money(questions):
    """Those that hold an amount, and so take yes or no."""
    return [question for question in questions if question.kind != "left"]


def totals(cell):
    """The days on which an additive cell's value changes after the first, as numbers."""
    return {day: value and float(value) for day, value in list(shown(replay_cell(cell)).items())[1:]}


def shown(outcome):
    """The days on which the shown value changes."""
    changes = {}
    for at, (day, value, _) in enumerate(outcome.days):
        if not at or value != outcome.days[at - 1][1]:
            changes[f"{day:%m-%d}"] = value
    return changes


def log(outcome):
    return [(f"{entry.day:%m-%d}", entry.position, entry.old, entry.new, entry.status) for entry in outcome.entries]
