"""What a report says, as plain values. `gather` fills it in, and the page and the workbook only lay it out."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from clinical_scd2.config.dimension import Config
from clinical_scd2.queries.approvals import ListedApproval
from clinical_scd2.queries.cells import ListedAddition, ListedQuestion, ValueAhead
from clinical_scd2.queries.decisions import ListedAnswer, ListedRate, ListedRekey
from clinical_scd2.queries.inputs import ListedClose, OfferedInput
from clinical_scd2.queries.records import TypedKey
from clinical_scd2.queries.tie import Tie
from clinical_scd2.wording.amounts import difference, total

MASTER_OPS = ("open", "change", "enter", "leave", "rekey")
_AGES = {
    "Up to 30 days": range(31),
    "31 to 60 days": range(31, 61),
    "61 to 90 days": range(61, 91),
    "Over 90 days": range(91, date.max.toordinal()),
}
_STAMP_AGE, _STAMP_CHANGES = 45, 20
_NOT_COUNTED = ("replaced", "retracted", "held", "included", "waiting", "netted")
_CAUSES = ("requested_by", "approved_by", "reference", "reason", "source")


class Legs(NamedTuple):
    """The four reasons for which a total moves, each with its amount."""

    entered: Decimal = Decimal(0)
    left: Decimal = Decimal(0)
    added: Decimal = Decimal(0)
    master_moves: Decimal = Decimal(0)


class DayTotals(NamedTuple):
    """The portfolio at the end of a day. `totals` and `legs` have one item for each additive column."""

    day: date
    studies: int
    totals: list[Decimal]
    legs: list[Legs]


class Group(NamedTuple):
    """The studies in force that share a value. `totals` has one amount for each additive column."""

    value: str | None
    studies: int
    totals: list[Decimal]


class Version(NamedTuple):
    key: TypedKey
    start: date
    end: date
    values: dict[str, Any]
    start_at: datetime | None = None  # in UTC, at the grain of timestamps
    end_at: datetime | None = None


class OtherChange(NamedTuple):
    """A change in a column that is not compared, and so makes no version."""

    key: TypedKey
    day: date
    column: str
    old: Any
    new: Any


class CellDifference(NamedTuple):
    """A row of `diff` between the report's two days."""

    key: TypedKey
    column: str
    old: str | None
    new: str | None
    change: Decimal | None
    kind: str


class CorrectedRow(NamedTuple):
    """An edit that the save `batch` of a workbook took out or put in."""

    key: TypedKey
    batch: str
    is_removed: bool
    date: date
    column: str
    op: str
    value: str | None
    cell: str | None
    reason: str | None
    requested_by: str | None


class Movement(NamedTuple):
    """What moved one cell on one day."""

    key: TypedKey
    day: date
    column: str
    legs: Legs


class LoggedChange(NamedTuple):
    """A row of the log. The fields after `key` are named as its columns are."""

    key: TypedKey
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
    reference: str | None
    approved_by: str | None
    effective_timestamp: datetime | None = None  # in UTC, at the grain of timestamps

    @classmethod
    def columns(cls, config: Config) -> tuple[str, ...]:
        """Return the fields that a dimension's log has."""
        return cls._fields if config.grain == "timestamp" else cls._fields[:-1]


class ListLimits(NamedTuple):
    """The most that a report lists."""

    rows: int  # of versions, movements, changes, changes in other columns, and values ahead of the master
    cells: int  # versions times the master's columns
    items: int  # of questions, unbooked additions, files, corrected rows and each kind of decision
    differences: int = 0  # the page works them out itself, for any two days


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
    """A dimension on the day `as_of`, as it was known at the moment `known_at`, with the bridge from `start`.

    `versions`, `movements`, `changes`, `ahead`, `differences` and `corrections` may be cut short by `limits`. All else
    is whole. Times are naive, in the dimension's zone. `columns` maps the master's columns to their Spark types.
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
    last_seen: date  # up to `as_of`, unless that is before `first_seen`
    study_count: int
    version_count: int
    days: list[DayTotals]
    breakdowns: dict[str, list[Group]]
    versions: list[Version]
    movements: list[Movement]
    changes: list[LoggedChange]
    ahead: list[ValueAhead]
    questions: list[ListedQuestion]
    unbooked: list[ListedAddition]
    inputs: list[OfferedInput]
    refused: list[str]  # the names of the files that are still refused
    closes: list[ListedClose]
    is_live: bool = False  # the master is a table, of whose unchanged days the ledger keeps no trace
    over_time: dict[str, dict[date, list[Group]]] = field(default_factory=dict)  # the breakdowns on earlier days
    other_changes: list[OtherChange] = field(default_factory=list)
    restless: list[str] = field(default_factory=list)  # columns that change too often to be in `other_changes`
    differences: list[CellDifference] = field(default_factory=list)
    ties: list[Tie] = field(default_factory=list)
    revalued: dict[tuple[date, str], Decimal] = field(default_factory=dict)  # by day and column
    rates: list[ListedRate] = field(default_factory=list)
    answers: list[ListedAnswer] = field(default_factory=list)
    approvals: list[ListedApproval] = field(default_factory=list)
    rekeys: list[ListedRekey] = field(default_factory=list)
    replaces: dict[str, str] = field(default_factory=dict)  # the batch of the save that each later save replaced
    corrections: list[CorrectedRow] = field(default_factory=list)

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
        """Return the days of the closes that were not reopened, oldest first."""
        return sorted({close.day for close in self.closes if not close.reopened})

    @property
    def waiting(self) -> list[ListedApproval]:
        return [each for each in self.approvals if each.status == "waiting"]

    @cached_property
    def stamps(self) -> set[str]:
        """Return the date columns that tell when a study was last updated. They move all the time, and never slip.

        Such a column has changed often, and nearly always to a day shortly before the one on which that was seen.
        """
        seen = [(change.column, change.day, change.new) for change in self.other_changes]
        for old, new in pairwise(self.versions):
            changed = [name for name in self.compared if old.key == new.key and old.values[name] != new.values[name]]
            seen += [(name, new.start, new.values[name]) for name in changed]
        recent: dict[str, list[bool]] = defaultdict(list)
        for name, day, value in seen:
            if then := as_day(str(value)):
                recent[name].append(0 <= (day - then).days <= _STAMP_AGE)
        return {name for name, each in recent.items() if len(each) >= _STAMP_CHANGES and sum(each) >= 0.9 * len(each)}

    def revalued_since_start(self, column: str) -> Decimal:
        """Return the part of the master's own moves that rates explain, from `start` to `as_of`."""
        return total(amount for (day, name), amount in self.revalued.items() if name == column and day > self.start)

    def on(self, day: date) -> DayTotals:
        """Return the totals at the end of any day."""
        return self.days[max(bisect_right(self.days, day, key=lambda each: each.day) - 1, 0)]

    def bridge(self, column: str) -> Bridge:
        """Return a column's bridge from `start` to `as_of`."""
        place = self.additive.index(column)
        daily = [each.legs[place] for each in self.days if each.day > self.start]
        legs = Legs(*map(total, zip(*daily, strict=True)))
        return Bridge(self.on(self.start).totals[place], legs, self.closing.totals[place])

    def restated(self, close: ListedClose, column: str) -> Decimal | None:
        """Return by how much the total of a close's day now differs from the one that was closed."""
        if close.day > self.as_of or column not in close.totals:
            return None
        return difference(self.on(close.day).totals[self.additive.index(column)], close.totals[column])

    def ages(self) -> list[Age]:
        """Return the unbooked additions in bands by their age."""
        bands = {name: [each for each in self.unbooked if each.days in days] for name, days in _AGES.items()}
        return [
            Age(name, len(rows), [total(row.open for row in rows if row.column == each) for each in self.additive])
            for name, rows in bands.items()
        ]


class BridgeLine(NamedTuple):
    """One study's part of a leg on one day. The fields after `amount` come from the log, if that lists the change."""

    key: TypedKey
    date: date
    column: str
    leg: str
    amount: Decimal
    requested_by: str | None
    approved_by: str | None
    reference: str | None
    reason: str | None
    source: str | None


def bridge_lines(report: Report) -> Iterator[BridgeLine]:
    """Yield the studies, amounts and requesters behind the legs."""
    logged: dict[tuple[TypedKey, date], list[LoggedChange]] = defaultdict(list)
    for change in report.changes:
        if change.status not in _NOT_COUNTED:
            logged[change.key, change.effective_date].append(change)
    for movement in report.movements:
        changes = [each for each in logged[movement.key, movement.day] if each.column in (movement.column, None)]
        for leg, amount in movement.legs._asdict().items():
            if leg == "added":
                yield from _additions(movement, [each for each in changes if each.op not in MASTER_OPS])
            elif amount:
                yield _line(movement, leg, amount, [each for each in changes if each.op in MASTER_OPS])


def _additions(movement: Movement, edits: list[LoggedChange]) -> list[BridgeLine]:
    """Return a line for each edit if they come to what the bridge says, and else one line that names them all."""
    amounts = [
        total([edit.value]) if edit.op == "add" else difference(edit.new_value, edit.old_value) for edit in edits
    ]
    if total(amounts) != movement.legs.added:
        return [_line(movement, "added", movement.legs.added, edits)]
    return [_line(movement, "added", amount, [edit]) for amount, edit in zip(amounts, edits, strict=True) if amount]


def _line(movement: Movement, leg: str, amount: Decimal, changes: list[LoggedChange]) -> BridgeLine:
    causes = [_distinct(getattr(change, name) for change in changes) for name in _CAUSES]
    return BridgeLine(movement.key, movement.day, movement.column, leg, amount, *causes)


def _distinct(texts: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None


def as_day(text: str | None) -> date | None:
    """Return the day that a text spells in ISO form, if it does."""
    try:
        return date.fromisoformat(text) if text and re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        return None
