"""Finds the columns that describe the copy of the master and not its studies, such as `extracted_at` or a row number.

Such a stamp is new in each export, so it would make a version of every study each time. It is known by how its values
move, never by its name. A dropped column is lost, so words and measures are kept even if they all change.
"""

import datetime as dt
from collections.abc import Iterable, Sequence
from itertools import pairwise

from clinical_scd2.intake.propose.profile import Profile, StateSample
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.tables.cell_kinds import figures_in
from clinical_scd2.readers.values.dates import parse_moment

_NEARLY_ALL = 0.9
_FEWEST_TIMES = 3  # that show a stamp in one state
_FEWEST_CHANGES = 10  # that show one which is no time of day
_LONGEST_EXTRACT = dt.timedelta(days=1)
_DAYS_FROM_STATE = range(-2, 32)  # a period's last day may be exported weeks later
Pair = tuple[StateSample, StateSample]  # the newer comes first


def stamp_columns(profile: Profile, keys: Sequence[str]) -> list[str]:
    """Return the master's stamps. Neither a key nor a column of money is one."""
    states = profile.states(keys)
    pairs = [(new, old) for new, old in pairwise(states) if new.rows != old.rows and new.rows.keys() & old.rows.keys()]
    names = [name for name in profile.types if name not in (*keys, *profile.money)]
    if pairs:
        return [name for name in names if _is_new_each_time(name, pairs) or _numbers_the_rows(name, pairs)]
    return [name for name in names if states and _is_time_of_extract(name, states[0])]


def _is_new_each_time(name: str, pairs: Sequence[Pair]) -> bool:
    """Tell whether a column differs for nearly every study from state to state, and in the way that a stamp does."""
    steps = [
        (_changes(name, new, old), (new.day - old.day).days if new.day and old.day else None) for new, old in pairs
    ]
    changes = [change for own, _ in steps for change in own]
    compared = sum(len(new.rows.keys() & old.rows.keys()) for new, old in pairs)
    if len(changes) < max(2, _NEARLY_ALL * compared):
        return False
    moments = _moments(value for change in changes for value in change)
    if any(moment.time() != dt.time() for moment in moments):
        return True
    if moments and all(_is_own_day(name, state) for pair in pairs for state in pair):
        return True
    return len(changes) >= _FEWEST_CHANGES and all(_moves_as_a_stamp(own, days) for own, days in steps if own)


def _moves_as_a_stamp(changes: Sequence[tuple[str, str]], days: int | None) -> bool:
    """Tell whether dates and whole numbers all pass the earlier ones or count the `days`, or codes are all fresh."""
    new, old = zip(*changes, strict=True)
    if (later := _moments(new)) and (earlier := _moments(old)):
        return min(later) > max(earlier)
    if all(value.isdecimal() and len(value) < 40 for value in (*new, *old)):
        return min(map(int, new)) > max(map(int, old)) or {abs(int(now) - int(was)) for now, was in changes} == {days}
    is_code = (any(map(str.isdigit, value)) and not figures_in(value) and " " not in value for value in new)
    return sum(is_code) >= _NEARLY_ALL * len(new) and set(new).isdisjoint(old)


def _numbers_the_rows(name: str, pairs: Sequence[Pair]) -> bool:
    """Tell whether a column counts the rows in each state, and so moves for a study when another comes above it."""

    def counts(state: StateSample) -> bool:
        values = {place: state.rows[key].get(name) for key, place in state.places.items()}
        hits = (sum(value == str(place + first) for place, value in values.items()) for first in (0, 1))
        return len(values) >= _FEWEST_CHANGES and max(hits) >= _NEARLY_ALL * len(values)

    return all(counts(state) for pair in pairs for state in pair) and any(_changes(name, *pair) for pair in pairs)


def _is_time_of_extract(name: str, state: StateSample) -> bool:
    """Tell a stamp from one state alone: all studies have the state's own day, or times within a day that fit it."""
    moments = _moments(row[name] for row in state.rows.values() if name in row)
    if len(moments) < max(_FEWEST_TIMES, _NEARLY_ALL * sum(len(row) > 1 for row in state.rows.values())):
        return False
    if all(moment.time() == dt.time() for moment in moments):
        return _is_own_day(name, state)
    fits_state = not state.day or (max(moments).date() - state.day).days in _DAYS_FROM_STATE
    return fits_state and max(moments) - min(moments) < _LONGEST_EXTRACT


def _is_own_day(name: str, state: StateSample) -> bool:
    texts = {row[name] for row in state.rows.values() if name in row}
    return bool(texts) and all(any(each.date() == state.day for each in _readings(text)) for text in texts)


def _changes(name: str, new: StateSample, old: StateSample) -> list[tuple[str, str]]:
    """Return the newer and the older value of each study that has both, where they differ."""
    values = ((row.get(name), old.rows[key].get(name)) for key, row in new.rows.items() if key in old.rows)
    return [(now, was) for now, was in values if now and was and now != was]


def _moments(texts: Iterable[str]) -> list[dt.datetime]:
    """Return all the texts as dates or times, or nothing if one is neither."""
    moments = []
    for text in texts:
        if not (readings := _readings(text)):
            return []
        moments.append(readings[0].replace(tzinfo=None))
    return moments


def _readings(text: str) -> list[dt.datetime]:
    try:
        return list(parse_moment(text).values())
    except CellError:
        return []
