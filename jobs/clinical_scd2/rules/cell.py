"""Describes one cell, which is one column of one study: what is known of it, and what the rules make of that."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.rules.question import Answer, Question
from clinical_scd2.rules.rates import Rate

# The version of the rules. Any change to what they give needs a new one, and days that were closed under an older
# version must still be judged by that. Version 3 narrowed rounding, brought rates, and added to rules 4c and 5.
RULES = 3


class MasterValue(NamedTuple):
    """The master's value from `day` on. It may repeat the one before, if only other columns of the study changed."""

    day: dt.date
    present: bool
    value: str | None
    source: str = ""  # the export's name, or the table and its version
    at: dt.datetime | None = None  # from which moment, in a step


class FiledEdit(NamedTuple):
    """An edit, with the workbook that holds it."""

    edit: Edit
    file: str
    batch: str = ""


@dataclass(frozen=True)
class CellTimeline:
    """All that the ledger knows of one cell, which is what the rules take in.

    Values are text. Equal values have equal text, except numbers, which the rules compare as numbers.
    """

    keys: Key
    column: str
    type: str
    master_values: Sequence[MasterValue]  # by day. The master's earliest state is dated on the baseline
    edits: Sequence[FiledEdit]  # in any order
    additive: bool = False
    master_books: bool = True
    first_state_day: dt.date = dt.date.min  # the real date of the master's earliest state
    adopted_until: dt.date | None = None  # the day of adoption: the adopted past is what lies before it
    closed_through: dt.date | None = None
    answers: Sequence[Answer] = ()  # this cell's, oldest first
    older_rules: Sequence[tuple[dt.date, int]] = ()  # the days up to each date are judged by that version
    rates: Mapping[dt.date, tuple[Rate, ...]] = field(default_factory=dict)  # of this column, by day
    steps: Sequence[MasterValue] = ()  # at the grain of timestamps, each state's value. The rules never see them
    first_name: str = ""  # of the column, if it was renamed. Ids keep it
    rekeyed_on: dt.date | None = None  # from this day on, another study's cell carries on for this one
    predecessors: Sequence["CellTimeline"] = ()  # the cells that this one carries on for

    @property
    def all_keys(self) -> list[Key]:
        """Return the study's key, and those that it had before."""
        return [self.keys, *(key for earlier in self.predecessors for key in earlier.all_keys)]

    @property
    def all_edits(self) -> list[FiledEdit]:
        return [*self.edits, *(sent for earlier in self.predecessors for sent in earlier.all_edits)]

    def is_present(self, day: dt.date) -> bool:
        return next((value.present for value in reversed(self.master_values) if value.day <= day), False)

    def is_known_before(self, day: dt.date) -> bool:
        return any(value.present and value.day < day for value in self.master_values)

    def rules_on(self, day: dt.date) -> int:
        return next((version for through, version in self.older_rules if day <= through), RULES)


class LogEntry(NamedTuple):
    """A line of the log: one edit, or one move of the master."""

    day: dt.date  # on which it counts. A waiting edit keeps its own date
    position: int  # within the day: 0 for the master, then 1, 2, ...
    sent: FiledEdit | None  # None for the master
    old: str | None
    new: str | None
    status: Literal["applied", "caught up", "overridden", "waiting", "held", "included"]
    added: Decimal | None = None  # by how much an edit moved a numeric cell
    overridden_on: dt.date | None = None
    answer: Answer | None = None  # the one that decided a move
    rate: Rate | None = None  # the one that explains a move

    @property
    def change_asked(self) -> Decimal:
        """Return by how much an edit means to move a numeric cell, even if it is held or waits."""
        assert self.sent
        value = Decimal(self.sent.edit.value or 0)
        change = value if self.sent.edit.op == "add" else value - Decimal(self.old or 0)
        return change if change.is_finite() else Decimal(0)


class AdditionBalance(NamedTuple):
    """An addition that counts, and how much of it was open over time."""

    id: str
    amount: Decimal  # for a set, the difference that it made
    sent: FiledEdit
    balances: list[tuple[dt.date, Decimal]]  # how much of it is open from each day on
    awaits_study: bool = False  # the master lacks its study meanwhile, so it is in no total


@dataclass
class CellResult:
    """What the rules make of one cell."""

    # (day, the value shown, the master's value), for each `CellDay`.
    days: list[tuple[dt.date, str | None, str | None]] = field(default_factory=list)
    entries: list[LogEntry] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)  # by day
    additions: list[AdditionBalance] = field(default_factory=list)
    overflow: LogEntry | None = None  # the first total that the column cannot hold. Nothing else is then of use


class UnbookedAddition(NamedTuple):
    id: str
    date: dt.date  # the addition's own
    amount: Decimal
    open: Decimal
    sent: FiledEdit
    awaits_study: bool = False


def unbooked(result: CellResult, as_of: dt.date) -> list[UnbookedAddition]:
    """Return each addition that is open at the end of `as_of`, or awaits a new study. One that is held is neither."""
    return [
        UnbookedAddition(id, sent.edit.effective_date, amount, left, sent, awaits_study)
        for id, amount, sent, balances, awaits_study in result.additions
        if (left := next((left for day, left in reversed(balances) if day <= as_of), None))
    ]
