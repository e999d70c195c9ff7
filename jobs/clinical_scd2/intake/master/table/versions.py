"""A table that holds the master as it is now. Its past, if any, is in its versions."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import noted
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.digests import digest
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import CONTENT, Candidate, Offer, content_id
from clinical_scd2.intake.master.columns import named, with_steady_keys
from clinical_scd2.intake.master.table.change_data import changes_between
from clinical_scd2.intake.master.table.source import Sighting, Source
from clinical_scd2.ledger.master_records import State
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.storage.errors import is_out_of_reach
from clinical_scd2.storage.logs.commits import TableCommit


def contents_of(table: str, commits: Sequence[TableCommit]) -> list[str]:
    """The content of each version. Upkeep such as OPTIMIZE makes a version with the same content."""
    contents: list[str] = []
    for commit in commits:
        # A table that was dropped and made again repeats its version numbers, but not their times.
        is_new = commit.changes_data or not contents
        contents.append(content_id(table, commit.version, commit.at) if is_new else contents[-1])
    return contents


class Versions(Source):
    """A Delta table gives the version in force at the end of each day, from the earliest date ever run."""

    def __init__(self, context: Context, commits: Sequence[TableCommit]) -> None:
        self._table, self._latest = str(context.spec.master), commits[-1].version
        contents = list(zip(contents_of(self._table, commits), commits, strict=True))
        # Of a content's versions, time travel reaches the newest for longest.
        self._versions = {content: commit.version for content, commit in contents}
        self.first_day = context.header.first_run or context.today
        self.timeline = {
            min(context.spec.day_of(commit.at), context.today): Sighting(content, self._versions[content])
            for content, commit in contents
        }

    def offer(self, context: Context, states: Sequence[State]) -> Offer:
        candidates: list[Candidate] = []
        taken, read = Taken(), dict[str, Candidate]()
        for state in states:
            known = context.after(taken)
            if state.content not in read and state.content not in known.manifest.skipped - context.base.skipped:
                try:
                    read[state.content], found = self._read(known, state, _before(known, candidates, state.date))
                except Exception as error:
                    if not is_out_of_reach(error):
                        raise
                    note = noted("version_out_of_reach", version=state.version, table=state.name, day=state.date)
                    found = Taken(Inputs(skipped=[state.content]), findings=[note])
                taken += found
            candidates += [replace(read[state.content], state=state)] if state.content in read else []
        return candidates, taken

    def _read(self, context: Context, state: State, before: str | None) -> tuple[Candidate, Taken]:
        if stored := context.manifest.contents.get(state.content):
            return Candidate(state, stored.columns), Taken()
        df = named(context, context.store.tables.read(self._table, state.version))
        columns, base = types_of(df), context.manifest.contents.get(before or "")
        if base and base.id in self._versions and base.columns == columns:
            versions = range(self._versions[base.id] + 1, self._versions[state.content] + 1)
            if changes := changes_between(context, base, state.content, versions):
                return Candidate(state, columns), changes
        if state.version != self._latest:  # its files may have been vacuumed
            df.agg(F.max(F.hash(col(df.columns[0]).cast("string")))).collect()
        return _whole(context, state, df), Taken()


class TodaysContent(Source):
    """A table without time travel. It is copied first, so that every later read sees the same rows."""

    def __init__(self, context: Context, *, is_due: bool) -> None:
        self.timeline = {}
        if is_due:
            workspace = context.workspace
            self._df = workspace.read(workspace.save("master", context.store.tables.read(str(context.spec.master))))
            checksum = self._df.agg(F.sum(digest(types_of(self._df)).cast("decimal(38,0)")), F.count("*")).collect()[0]
            self.timeline = {context.today: Sighting(content_id(*checksum))}

    def offer(self, context: Context, states: Sequence[State]) -> Offer:
        return [_whole(context, state, named(context, self._df)) for state in states], Taken()


def _before(context: Context, candidates: Sequence[Candidate], day: dt.date) -> str | None:
    """The content that will be in force on the day before."""
    dated = {state.date: state.content for state in (*context.manifest.states, *(each.state for each in candidates))}
    return dated.get(max((earlier for earlier in dated if earlier < day), default=dt.date.min))


def _whole(context: Context, state: State, df: DataFrame) -> Candidate:
    steady = with_steady_keys(context, df)
    return Candidate(
        state, types_of(steady), steady.withColumn(CONTENT, F.lit(state.content)), is_verbatim=steady is df
    )
