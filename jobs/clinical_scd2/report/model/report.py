"""A whole report, and the figures that follow from it."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.config.dimension import Config
from clinical_scd2.report.model.records import (
    Ahead,
    Change,
    Close,
    DayTotals,
    Group,
    Input,
    Legs,
    Movement,
    Question,
    Unbooked,
    Version,
)
from clinical_scd2.report.model.sums import difference, total

_AGES = {
    "Up to 30 days": range(31),
    "31 to 60 days": range(31, 61),
    "61 to 90 days": range(61, 91),
    "Over 90 days": range(91, date.max.toordinal()),
}


class ListLimits(NamedTuple):
    """The most rows in a list from the history, the most cells in the versions, and the most rows in another list."""

    rows: int
    cells: int
    items: int


class Bridge(NamedTuple):
    opening: Decimal
    legs: Legs
    closing: Decimal


class Age(NamedTuple):
    """The unbooked additions of an age. `totals` has the open amount of each additive column."""

    name: str
    additions: int
    totals: list[Decimal]


@dataclass(frozen=True)
class Report:
    """`versions`, `movements`, `changes` and `ahead` may be cut short by `limits`. All else is whole.

    Times are naive, in the dimension's zone. `columns` maps the master's columns to their Spark types.
    """

    config: Config
    limits: ListLimits
    columns: dict[str, str]
    compared: list[str]
    start: date
    as_of: date
    known_at: datetime
    baseline: date
    first_seen: date
    last_seen: date
    study_count: int
    version_count: int
    days: list[DayTotals]
    breakdowns: dict[str, list[Group]]
    versions: list[Version]
    movements: list[Movement]
    changes: list[Change]
    ahead: list[Ahead]
    questions: list[Question]
    unbooked: list[Unbooked]
    inputs: list[Input]
    refused: list[str]
    closes: list[Close]

    @property
    def additive(self) -> list[str]:
        return self.config.additive_cols

    @property
    def opening(self) -> DayTotals:
        return self.days[0]

    @property
    def closing(self) -> DayTotals:
        return self.days[-1]

    @property
    def closed_days(self) -> list[date]:
        """The days of the closes that stand, oldest first."""
        return sorted({close.day for close in self.closes if not close.reopened})

    def on(self, day: date) -> DayTotals:
        return self.days[max(bisect_right(self.days, day, key=lambda each: each.day) - 1, 0)]

    def bridge(self, column: str) -> Bridge:
        """From `start` to `as_of`."""
        place = self.additive.index(column)
        daily = [each.legs[place] for each in self.days if each.day > self.start]
        legs = Legs(*map(total, zip(*daily, strict=True)))
        return Bridge(self.on(self.start).totals[place], legs, self.closing.totals[place])

    def restated(self, close: Close, column: str) -> Decimal | None:
        """By how much the total of a close's day now differs from the one that was closed."""
        if close.day > self.as_of or column not in close.totals:
            return None
        return difference(self.on(close.day).totals[self.additive.index(column)], close.totals[column])

    def ages(self) -> list[Age]:
        bands = {name: [each for each in self.unbooked if each.days in days] for name, days in _AGES.items()}
        return [
            Age(name, len(rows), [total(row.open for row in rows if row.column == each) for each in self.additive])
            for name, rows in bands.items()
        ]
