"""Defines what every kind of master table offers."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.grain import Point
from clinical_scd2.frames.columns import cols
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import drop_cols_of, read_table
from clinical_scd2.intake.master.new_state import Offer, content_id
from clinical_scd2.intake.master.values import flag_settings, typed_texts
from clinical_scd2.ledger.records import MasterState
from clinical_scd2.storage.delta_log import TableCommit
from clinical_scd2.wording.findings import RefusalError

_STEM = 16
MOST_TIMES = 20_000  # that one run takes in from a table's rows


class TableContent(NamedTuple):
    """A content of the master, and where in the table it is."""

    content: str
    version: int | None = None
    as_of: Point | None = None
    version_at: dt.datetime | None = None


def known_contents(intake: Intake) -> set[str]:
    """Return the contents that the ledger has a name for: those that it holds, has skipped or has found late."""
    base = intake.base
    return {*base.contents, *base.skipped, *(content for commit in base.commits for content in commit.late)}


def is_read_otherwise(intake: Intake, content: str) -> bool:
    """Tell whether the ledger has a content under another `delete_column`, or as text where [types] now has a type."""
    commit = next((each for each in intake.base.commits if any(own.id == content for own in each.contents)), None)
    if commit is None:
        return False
    has_other_flag = flag_settings(commit.config) != flag_settings(intake.header.config)
    return has_other_flag or bool(typed_texts(intake, intake.base.contents[content].columns))


def as_last_read(intake: Intake, timeline: Mapping[Point, TableContent]) -> dict[Point, TableContent]:
    """Give the newest content a new name if it is to be read otherwise, so that a changed setting works at once.

    The new name begins like the old one. By that, later runs find the name under which a content was last read.
    """
    base = intake.base
    last_read = {content[:_STEM]: content for content in base.contents}
    named = {day: last_read.get(found.content[:_STEM], found.content) for day, found in timeline.items()}
    newest = max((day for day in named if day <= intake.now), default=None)
    counting = {state.content for state in base.states}
    if newest and named[newest] in counting and is_read_otherwise(intake, content := named[newest]):
        again = content_id(content, flag_settings(intake.header.config), intake.config.types)
        named[newest] = content[:_STEM] + again[_STEM:]
    return {day: found._replace(content=named[day]) for day, found in timeline.items()}


def require_few_times(intake: Intake, new: int) -> None:
    """Refuse so many `new` times in a table's rows that their states would swamp the ledger."""
    if intake.grain.has_times and new > MOST_TIMES:
        raise RefusalError([refused("too_many_times", most=MOST_TIMES)])


def copy_of_master(intake: Intake) -> DataFrame:
    """Copy a table without time travel. A dropped column is copied only if an earlier checksum may cover it."""
    always = frozenset.intersection(*map(drop_cols_of, [*intake.base.commits, intake.header]))
    df, workspace = read_table(intake, str(intake.config.master)), intake.workspace
    return workspace.read(workspace.save("master", df.select(*cols(kept_columns(df.columns, always)))))


class Source(ABC):
    """One kind of master table. Making one raises RefusalError if nothing can be taken from the table."""

    timeline: dict[Point, TableContent]  # what the table says of the master, each from its point until the next
    first_day: dt.date = dt.date.min  # of those that are taken in
    is_read_now: bool = False  # it has no past, so it is taken in even by a run for an earlier time of today
    pinned: TableCommit | None = None  # the newest commit of the log that the table was read by
    warnings: Sequence[Finding] = ()  # about the rows that are new

    @abstractmethod
    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        """Read what the ledger lacks of `states`, whose contents are the timeline's."""

    def progress(self, intake: Intake) -> IntakeResult:
        """Return what the next run needs to know, once the states are checked."""
        return IntakeResult()
