"""The rules of the history in plain Python, one study and one day at a time. It shares no code with the product."""

from datetime import date
from typing import NamedTuple


class Edit(NamedTuple):
    key: str
    day: date
    column: str
    op: str
    value: object


def history(states, edits, baseline, columns, compared):
    """`states` maps a date to {key: {column: value}}. Gives sorted (key, *values, start, end)."""
    first = min(states)
    timeline = {baseline if day == first else day: state for day, state in states.items()}
    rows = []
    for key in sorted({key for state in states.values() for key in state}):
        own = sorted((edit for edit in edits if edit.key == key), key=lambda edit: edit.day)
        days = sorted({*timeline, *(edit.day for edit in own)})
        rows += _versions(key, _days(key, days, timeline, own, columns), columns, compared)
    return rows


def _days(key, days, timeline, edits, columns):
    master, shown, unshown = {}, {}, {column: [] for column in columns}
    present, waiting = False, []
    for day in days:
        waiting += [edit for edit in edits if edit.day == day]
        arriving = {}
        if day in timeline:
            present = key in timeline[day]
            arriving = timeline[day].get(key, {})
        if not present:
            yield day, None
            continue
        is_new = not shown
        for column in columns:
            todays = [edit for edit in waiting if edit.column == column]
            before = master.get(column)
            master[column] = now = arriving.get(column, before)
            value = _apply(shown.get(column), todays)
            candidates = unshown[column] + ([value] if todays else [])
            if not is_new and now != before and now in candidates:
                candidates = candidates[candidates.index(now) + 1 :]
            elif is_new or now != before:
                value = _apply(now, todays)
                candidates = [value] if todays else []
            shown[column], unshown[column] = value, candidates
        waiting = []
        yield day, dict(shown)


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
