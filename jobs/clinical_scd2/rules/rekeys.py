"""Follows studies through their re-keys, and links the cells of an old key to those of the new one."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from clinical_scd2.core.edit import Key
from clinical_scd2.rules.cell import CellTimeline


class KeyChange(NamedTuple):
    """From `date` on, the study `old` is `new`."""

    old: Key
    new: Key
    date: dt.date


class KeyChanges:
    """The re-keys that count. A study has at most one, and they form no circle."""

    def __init__(self, changes: Iterable[KeyChange] = ()) -> None:
        self._given = {change.old: change for change in changes}
        # Each leads straight to the key that is in force on its day, so the dates along a chain only rise.
        straight = (change._replace(new=self.key_on(change.new, change.date)) for change in self._given.values())
        self.by_old = {change.old: change for change in sorted(straight, key=lambda change: (change.date, change.old))}
        self.families: dict[Key, list[Key]] = {}  # the keys that end up as one study, by that study's last key
        for old in self.by_old:
            last = self.key_on(old, dt.date.max)
            self.families.setdefault(last, [last]).append(old)

    def __bool__(self) -> bool:
        return bool(self.by_old)

    def key_on(self, key: Key, day: dt.date) -> Key:
        """Return the key that a study has on a day."""
        while (change := self._given.get(key)) and change.date <= day:
            key = change.new
        return key

    def family(self, key: Key) -> list[Key]:
        """Return the keys that must be replayed together with this one, itself among them."""
        return self.families.get(self.key_on(key, dt.date.max), [key])

    def linked(self, cells: Iterable[CellTimeline]) -> Iterator[CellTimeline]:
        """Yield the cells, those of re-keyed studies last, and each of those with the cells that it carries on for."""
        kept: dict[tuple[Key, str], CellTimeline] = {}
        for cell in cells:
            if len(self.family(cell.keys)) > 1:
                kept[cell.keys, cell.column] = cell
            else:
                yield cell
        columns = sorted({column for _, column in kept})
        for old, new, date in self.by_old.values():
            for column in columns:
                earlier, heir = kept.get((old, column)), kept.get((new, column))
                if earlier and heir and any(value.present and value.day >= date for value in heir.master_values):
                    kept[old, column], kept[new, column] = _passed_on(earlier, heir, date)
        yield from kept.values()


def _passed_on(earlier: CellTimeline, heir: CellTimeline, date: dt.date) -> tuple[CellTimeline, CellTimeline]:
    """Give the heir the edits that the old key has no day for, with their answers."""
    values = earlier.master_values
    last_present = max((value.day for value in values if value.present), default=None)
    end = next((value.day for value in values if value.day > last_present), date) if last_present else dt.date.min
    earlier_edits = [sent for sent in earlier.edits if sent.edit.effective_date < end]
    later_edits = [sent for sent in earlier.edits if sent.edit.effective_date >= end]
    answers = sorted([*heir.answers, *(each for each in earlier.answers if each.file)], key=lambda answer: answer.at)
    earlier = replace(earlier, edits=earlier_edits, rekeyed_on=date)
    return earlier, replace(
        heir, edits=[*heir.edits, *later_edits], answers=answers, predecessors=[*heir.predecessors, earlier]
    )
