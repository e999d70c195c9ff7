"""The rows of a report. Where one comes from a DataFrame, its fields after `key` are that frame's columns."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

Key = tuple[Any, ...]
MASTER_OPS = ("open", "change", "enter", "leave")


class Legs(NamedTuple):
    """Why a total moved."""

    entered: Decimal = Decimal(0)
    left: Decimal = Decimal(0)
    added: Decimal = Decimal(0)
    master_moves: Decimal = Decimal(0)


class DayTotals(NamedTuple):
    """The portfolio at the end of a day. `totals` and `legs` have one item for each additive column."""

    day: dt.date
    studies: int
    totals: list[Decimal]
    legs: list[Legs]


class Group(NamedTuple):
    """The studies in force that share a value. `totals` has one amount for each additive column."""

    value: str | None
    studies: int
    totals: list[Decimal]


class Version(NamedTuple):
    key: Key
    start: dt.date
    end: dt.date
    values: dict[str, Any]


class Movement(NamedTuple):
    key: Key
    day: dt.date
    column: str
    legs: Legs


class Change(NamedTuple):
    """A row of the log."""

    key: Key
    effective_date: dt.date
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
    recorded_at: dt.datetime | None
    recorded_by: str | None
    withdrawn_at: dt.datetime | None
    withdrawn_by: str | None
    withdrawn_reason: str | None
    reference: str | None
    approved_by: str | None


class Ahead(NamedTuple):
    """A cell that a workbook has set, and that the master does not show yet."""

    key: Key
    column: str
    master_value: str | None
    history_value: str | None
    since: dt.date


class Question(NamedTuple):
    key: Key
    id: str
    column: str
    date: dt.date
    amount: Decimal
    question: str


class Unbooked(NamedTuple):
    """An addition of which the master has not booked the part `open`."""

    key: Key
    id: str
    column: str
    date: dt.date
    amount: Decimal
    open: Decimal
    days: int
    file: str | None
    cell: str | None
    reason: str | None
    requested_by: str | None


class Input(NamedTuple):
    """A file, or a state of the master. `reason` says why it was retracted or refused."""

    name: str
    kind: str
    date: dt.date | None
    status: str
    net: str | None
    sha256: str | None
    recorded_at: dt.datetime
    recorded_by: str | None
    withdrawn_at: dt.datetime | None
    withdrawn_by: str | None
    reason: str | None


class Close(NamedTuple):
    day: dt.date
    at: dt.datetime
    by: str | None
    reason: str
    seal: str
    totals: Mapping[str, Decimal]
    reopened: bool
