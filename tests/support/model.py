"""The rules of the history in plain Python, one study and one day at a time. It shares no code with the product."""

from datetime import date
from typing import NamedTuple

from support.model_of_money import shown_by_day


class Edit(NamedTuple):
    key: str
    day: date
    column: str
    op: str
    value: object
    file: str = ""
    reason: str | None = None
    reference: str | None = None


def history(states, edits, baseline, columns, compared, additive=()):
    """`states` maps a date to {key: {column: value}}. Gives sorted (key, *values, start, end).

    One file's `edits` are in the order of its rows. The `additive` columns hold whole numbers.
    """
    first = min(states)
    timeline = {baseline if day == first else day: state for day, state in states.items()}
    rows = []
    for key in sorted({key for state in states.values() for key in state}):
        own = sorted((edit for edit in edits if edit.key == key), key=lambda edit: (edit.day, edit.file))
        days = sorted({*timeline, *(edit.day for edit in own)})
        life = list(_life(key, days, timeline, own, columns))
        shown = {}
        for column in columns:
            cell = [(day, row[column], [e for e in todays if e.column == column]) for day, row, todays in life if row]
            shown[column] = shown_by_day(cell, first) if column in additive else _set_by_day(cell)
        values = [(day, row and {column: shown[column][day] for column in columns}) for day, row, _ in life]
        rows += _versions(key, values, columns, compared)
    return rows


def _life(key, days, timeline, edits, columns):
    """Each day, with the master's row (None while the study is absent) and the edits that count on it."""
    master, present, waiting = dict.fromkeys(columns), False, []
    for day in days:
        waiting += [edit for edit in edits if edit.day == day]
        if day in timeline:
            present = key in timeline[day]
            master = master | timeline[day].get(key, {})
        yield day, master if present else None, waiting if present else []
        waiting = [] if present else waiting


def _set_by_day(cell):
    shown, unshown = {}, []
    value = before = cell[0][1]
    for day, now, edits in cell:
        while back := [at for at, (old, on) in enumerate(unshown) if old == before and (day - on).days >= 45]:
            unshown = unshown[back[0] + 1 :]
        edited = _apply(value, edits)
        unshown = unshown + [(edited, day)] * bool(edits)
        values = [old for old, _ in unshown]
        if now != before and now in values:
            unshown = unshown[values.index(now) + 1 :]
        elif now != before:
            edited = _apply(now, edits)
            unshown = [(edited, day)] * bool(edits)
        shown[day] = value = edited
        before = now
    return shown


def _apply(value, edits):
    for edit in edits:
        value = edit.value if edit.op == "set" else (value or 0) + edit.value
    return value


def _versions(key, days, columns, compared):
    closed, current, start = [], None, None
    for day, values in days:
        same = current and values and all(current[column] == values[column] for column in compared)
        if current and not same:
            closed.append((key, *(current[column] for column in columns), start, day))
        if not same:
            start = day
        current = values
    return closed + ([(key, *(current[column] for column in columns), start, date.max)] if current else [])
