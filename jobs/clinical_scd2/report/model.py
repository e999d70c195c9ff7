"""What a report says, as plain values. Spark gathers it; the page and the workbook only lay it out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Context, Decimal
from functools import reduce
from typing import Any, NamedTuple

from clinical_scd2.config.spec import Spec

Key = tuple[Any, ...]

# Python's default keeps 28 digits, and a Spark decimal has up to 38.
EXACT = Context(prec=80)


def total(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, amounts, Decimal(0))


def as_number(value: Any) -> Decimal:
    """A number or its text. Other text, which the log holds for a sum that overflowed, gives NaN."""
    return Decimal(str(value), Context(traps=[]))


def difference(new: Any, old: Any) -> Decimal:
    """`new` less `old`, given as numbers or as their text. NULL, NaN and infinity count as nothing."""
    amounts = (as_number(value) for value in (new, old))
    return EXACT.subtract(*(amount if amount.is_finite() else Decimal(0) for amount in amounts))


class Day(NamedTuple):
    """The portfolio at the end of a day. `totals` has one amount for each additive column."""

    day: date
    studies: int
    totals: list[Decimal]


class Group(NamedTuple):
    """The studies in force that share a value. `totals` has one amount for each additive column."""

    value: str | None
    studies: int
    totals: list[Decimal]


class Version(NamedTuple):
    key: Key
    start: date
    end: date
    values: dict[str, Any]


class Change(NamedTuple):
    """A row of the log. After `key`, the fields are the log's columns."""

    key: Key
    effective_date: date
    column: str | None
    op: str
    value: str | None
    old_value: str | None
    new_value: str | None
    status: str
    reason: str | None
    requested_by: str | None
    source: str | None
    cell: str | None
    notes: str | None
    recorded_at: datetime | None
    recorded_by: str | None
    withdrawn_at: datetime | None
    withdrawn_by: str | None
    withdrawn_reason: str | None


class Ahead(NamedTuple):
    """A cell in which workbooks stand ahead of the master."""

    key: Key
    column: str
    master_value: str | None
    history_value: str | None
    since: date


@dataclass(frozen=True)
class Report:
    """Counts, `days` and `breakdowns` cover the whole history; the three lists may be cut short.

    Times are naive, in the dimension's zone. `columns` maps the master's columns to their Spark types.
    """

    spec: Spec
    columns: dict[str, str]
    compared: list[str]
    as_of: date
    known_at: datetime
    baseline: date
    first_seen: date
    study_count: int
    version_count: int
    days: list[Day]
    breakdowns: dict[str, list[Group]]
    versions: list[Version]
    changes: list[Change]
    ahead: list[Ahead]
    changes_cut: bool = False
    ahead_cut: bool = False

    @property
    def additive(self) -> list[str]:
        return self.spec.additive_cols

    @property
    def opening(self) -> Day:
        return self.days[0]

    @property
    def closing(self) -> Day:
        return self.days[-1]

    def gap(self, cell: Ahead) -> Decimal | None:
        """By how much the history exceeds the master, in an additive column."""
        return difference(cell.history_value, cell.master_value) if cell.column in self.additive else None

    def total_gap(self, column: str) -> Decimal:
        return total(self.gap(cell) or Decimal(0) for cell in self.ahead if cell.column == column)
