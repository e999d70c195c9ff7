"""A table that holds the master as it is now. Its past, if any, is in its versions."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.spec import kept_columns
from clinical_scd2.core.findings import noted
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.digests import row_hash
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.master.candidates import CONTENT, NewState, Offer, content_id
from clinical_scd2.intake.master.columns import as_master, laxer_drop_cols, with_steady_keys
from clinical_scd2.intake.master.table.change_data import changes_between
from clinical_scd2.intake.master.table.contents import daily_sightings, stretches_of
from clinical_scd2.intake.master.table.source import Source, TableContent, copy_of_master, known_contents
from clinical_scd2.ledger.master_records import MasterState
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.storage.errors import is_out_of_reach
from clinical_scd2.storage.logs.commits import TableCommit


class Versions(Source):
    """A Delta table gives the version in force at the end of each day, from the earliest date ever run."""

    def __init__(self, intake: Intake, commits: Sequence[TableCommit]) -> None:
        self._table, self._commits, self.pinned = str(intake.config.master), commits, commits[-1]
        stretches = stretches_of(self._table, commits)
        self._versions = {stretch.name: stretch.commits[-1].version for stretch in stretches}
        self.first_day = intake.header.first_run or intake.today
        self.timeline = daily_sightings(intake, stretches)

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        candidates: list[NewState] = []
        taken, read = IntakeResult(), dict[str, NewState | None]()
        for state in states:
            if state.content not in read:
                known = intake.after(taken)
                is_skipped = state.content in known.index.skipped - intake.base.skipped
                before = _before(known, candidates, state.date)
                read[state.content], found = (None, IntakeResult()) if is_skipped else self._read(known, state, before)
                taken += found
            if candidate := read[state.content]:
                candidates.append(replace(candidate, state=state))
        return candidates, taken

    def _read(self, intake: Intake, state: MasterState, before: str | None) -> tuple[NewState | None, IntakeResult]:
        if stored := intake.index.contents.get(state.content):
            return NewState(state, stored.columns), IntakeResult()
        try:
            df = as_master(intake, intake.store.tables.read(self._table, state.version))
            columns = types_of(df)
        except Exception as error:
            return None, _out_of_reach(state, error)
        base = intake.index.contents.get(before or "")
        if base and base.id in self._versions and base.columns == columns:
            after, through = self._versions[base.id], self._versions[state.content]
            commits = [commit for commit in self._commits if after < commit.version <= through]
            if changes := changes_between(intake, base, state.content, commits):
                return NewState(state, columns), changes
        if state.version != self._commits[-1].version:  # its files may have been vacuumed
            try:
                df.agg(F.max(F.hash(col(df.columns[0]).cast("string")))).collect()
            except Exception as error:
                return None, _out_of_reach(state, error)
        return _whole(intake, state, df), IntakeResult()


class TodaysContent(Source):
    """A table without time travel. It is copied first, so that every later read sees the same rows."""

    def __init__(self, intake: Intake, *, is_due: bool) -> None:
        self.timeline = {}
        if is_due:
            self._df = copy_of_master(intake)
            earlier = (self._content(drop_cols) for drop_cols in laxer_drop_cols(intake))
            known = known_contents(intake)
            content = next((each for each in earlier if each in known), None) or self._content(intake.config.drop_cols)
            self.timeline = {intake.today: TableContent(content)}

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        held = intake.index.contents
        return [
            NewState(state, held[state.content].columns)
            if state.content in held
            else _whole(intake, state, as_master(intake, self._df))
            for state in states
        ], IntakeResult()

    def _content(self, drop_cols: Collection[str]) -> str:
        types = types_of(self._df)
        hashed = row_hash({name: types[name] for name in kept_columns(types, drop_cols)})
        return content_id(*self._df.agg(F.sum(hashed.cast("decimal(38,0)")), F.count("*")).collect()[0])


def _out_of_reach(state: MasterState, error: Exception) -> IntakeResult:
    """Skips a state that time travel no longer reaches. Any other `error` is raised again."""
    if not is_out_of_reach(error):
        raise error
    note = noted("version_out_of_reach", version=state.version, table=state.name, day=state.date)
    return IntakeResult(Inputs(skipped=[state.content]), findings=[note])


def _before(intake: Intake, candidates: Sequence[NewState], day: dt.date) -> str | None:
    """The content that will be in force on the day before."""
    dated = {state.date: state.content for state in (*intake.index.states, *(each.state for each in candidates))}
    return dated.get(max((earlier for earlier in dated if earlier < day), default=dt.date.min))


def _whole(intake: Intake, state: MasterState, df: DataFrame) -> NewState:
    steady = with_steady_keys(intake, df)
    return NewState(state, types_of(steady), steady.withColumn(CONTENT, F.lit(state.content)), is_verbatim=steady is df)
