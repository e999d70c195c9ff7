"""Defines what every part of intake is given, and what it returns. Neither is ever changed."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from pyspark.sql import SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.grain import Grain, Point
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form
from clinical_scd2.frames.columns import default_baseline
from clinical_scd2.ledger.batches import Batches, Staged
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit, Inputs, Revaluation
from clinical_scd2.replay.replay import Replay
from clinical_scd2.storage.tables import TableReader
from clinical_scd2.storage.workspace import Workspace

# What a trial replay has against new inputs, by a file's name or a state's `trial_name`.
Objections = Mapping[str, Sequence[Finding]]


def trial_name(date: dt.date, content: str) -> str:
    """Name a new state of the master alike in every trial. One content may be offered for several dates."""
    return f"{date} {content}"


@dataclass(frozen=True)
class IntakeResult:
    """Good inputs, their rows, and what was found on the way."""

    inputs: Inputs = field(default_factory=Inputs)
    staged: Sequence[Staged] = ()
    findings: Sequence[Finding] = ()
    needs_approval: bool = False  # some of the inputs may not be published, though they count in this trial
    revaluations: Sequence[Revaluation] = ()  # the searches for rates that the inputs called for, the latest last

    def __add__(self, other: "IntakeResult") -> "IntakeResult":
        return IntakeResult(
            self.inputs + other.inputs,
            [*self.staged, *other.staged],
            [*self.findings, *other.findings],
            self.needs_approval or other.needs_approval,
            [*self.revaluations, *other.revaluations],
        )


@dataclass(frozen=True)
class Intake:
    """The next commit as it grows, with what its parts may read. It has no way to write a table."""

    config: Config
    home: Location
    tables: TableReader  # for the master, and for a table to adopt
    ledger_rows: Batches
    base: LedgerIndex  # the ledger as it was read
    header: Commit  # the next commit, without inputs
    objections: Objections
    holds_back: bool = False  # what needs approval has passed a trial, and now becomes a submission
    allow_removals: bool = False
    taken: IntakeResult = field(default_factory=IntakeResult)  # by the parts that came before

    def after(self, taken: IntakeResult) -> Self:
        return replace(self, taken=self.taken + taken)

    def with_header(self, **fields: object) -> Self:
        return replace(self, header=self.header.model_copy(update=fields))

    def with_baseline(self) -> Self:
        """Give a first commit that has no baseline one that is before all its inputs."""
        if self.header.baseline:
            return self
        inputs = self.taken.inputs
        dates = [state.date for state in inputs.states] + [workbook.first_day for workbook in inputs.workbooks]
        dates += [submission.date for submission in inputs.submissions]
        return self.with_header(baseline=default_baseline(min(*dates, self.header.first_run or dt.date.max)))

    @property
    def spark(self) -> SparkSession:
        return self.ledger_rows.spark

    @property
    def workspace(self) -> Workspace:
        return self.ledger_rows.workspace

    @property
    def today(self) -> dt.date:
        return self.config.day_of(self.header.at)

    @property
    def grain(self) -> Grain:
        return Grain(self.config.grain, self.config.timezone)

    @property
    def now(self) -> Point:
        return self.grain.point_at(self.header.at)

    @property
    def commit(self) -> Commit:
        latest = {(each.date, each.column): each for each in self.taken.revaluations}
        return (self.header + self.taken.inputs).model_copy(update={"revaluations": list(latest.values())})

    @cached_property
    def index(self) -> LedgerIndex:
        """Return the ledger as it will be."""
        return self.base.plus(self.commit)

    @cached_property
    def batches(self) -> Batches:
        return self.ledger_rows.with_staged(self.taken.staged)

    @cached_property
    def replay(self) -> Replay:
        return Replay(self.index, self.batches)

    @property
    def is_repeat(self) -> bool:
        """Tell whether this very request is in the ledger already, as when an old Airflow task is cleared."""
        return any(commit.run_id == self.header.run_id for commit in self.base.commits)

    def date_findings(self, day: dt.date, place: str = "") -> list[Finding]:
        """Refuse a date that is in the future, or not after the baseline."""
        if day > self.today:
            return [refused("future_date", place, day=day, today=self.today, timezone=self.config.timezone)]
        if self.header.baseline and day <= self.header.baseline:
            return [refused("before_baseline", place, day=day, baseline=self.header.baseline)]
        return []

    def spelled(self, names: Iterable[str]) -> list[str]:
        """Return column names as the ledger or the configuration spells them today."""
        known = [
            *(name for layout in self.base.all_layouts for name in layout),
            *self.config.named_columns,
        ]
        by_form = {name_form(name): name for name in reversed(known)}
        given = list(names)
        dropped = set(map(name_form, self.config.drop_cols))
        today = [name if name_form(name) in dropped else self.base.renames(name) for name in given]
        usual = [name if name in known else by_form.get(name_form(name), name) for name in today]
        return [new if usual.count(new) == 1 else old for old, new in zip(given, usual, strict=True)]
