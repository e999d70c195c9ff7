"""Defines what every kind of master table offers."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.frames.columns import cols
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import drop_cols_of
from clinical_scd2.intake.master.new_state import Offer
from clinical_scd2.ledger.records import MasterState
from clinical_scd2.storage.delta_log import TableCommit


class TableContent(NamedTuple):
    """A content of the master, and where in the table it is."""

    content: str
    version: int | None = None
    as_of: dt.date | None = None
    version_at: dt.datetime | None = None


def known_contents(intake: Intake) -> set[str]:
    """Return the contents that the ledger has a name for: those that it holds, has skipped or has found late."""
    base = intake.base
    return {*base.contents, *base.skipped, *(content for commit in base.commits for content in commit.late)}


def copy_of_master(intake: Intake) -> DataFrame:
    """Copy a table without time travel. A dropped column is copied only if an earlier checksum may cover it."""
    always = frozenset.intersection(*map(drop_cols_of, [*intake.base.commits, intake.header]))
    df, workspace = intake.tables.read(str(intake.config.master)), intake.workspace
    return workspace.read(workspace.save("master", df.select(*cols(kept_columns(df.columns, always)))))


class Source(ABC):
    """One kind of master table. Making one raises RefusalError if nothing can be taken from the table."""

    timeline: dict[dt.date, TableContent]  # what the table says of the master, each from its day until the next
    first_day: dt.date = dt.date.min  # of those that are taken in
    pinned: TableCommit | None = None  # the newest commit of the log that the table was read by

    @abstractmethod
    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        """Read what the ledger lacks of `states`, whose contents are the timeline's."""

    def progress(self, intake: Intake) -> IntakeResult:
        """Return what the next run needs to know, once the states are checked."""
        return IntakeResult()
