"""Reads a table that holds the master as it is now. Its past, if any, is in its versions."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import noted
from clinical_scd2.core.grain import Point
from clinical_scd2.frames.building import broadcast_if_small, join_on
from clinical_scd2.frames.columns import col, cols, types_of
from clinical_scd2.frames.row_hashes import ADDED, CHANGE, CHANGED, CONFLICTING, HASH, REMOVED, row_hash
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import as_master, has_empty, laxer_drop_cols
from clinical_scd2.intake.master.differences import Changes, content_rows
from clinical_scd2.intake.master.new_state import CONTENT, NewState, Offer, content_id
from clinical_scd2.intake.master.table.contents import dated_contents, stretches_of
from clinical_scd2.intake.master.table.source import (
    Source,
    TableContent,
    as_last_read,
    copy_of_master,
    is_read_otherwise,
    known_contents,
)
from clinical_scd2.intake.master.values import read_values, typed_texts
from clinical_scd2.ledger.records import Inputs, MasterState, RowSet
from clinical_scd2.storage.delta_log import TableCommit
from clinical_scd2.storage.errors import is_out_of_reach

log = logging.getLogger(__name__)
_KIND, _STAMPS = "_change_type", ("_commit_version", "_commit_timestamp")
_NET, _RANK = "_scd2_net", "_scd2_rank"
_FEW_ROWS = 10_000


class Versions(Source):
    """A Delta table gives the version in force at each point, from the earliest date ever run."""

    def __init__(self, intake: Intake, commits: Sequence[TableCommit]) -> None:
        self._table, self._commits, self.pinned = str(intake.config.master), commits, commits[-1]
        stretches = stretches_of(self._table, commits)
        self._versions = {stretch.name: stretch.commits[-1].version for stretch in stretches}
        self.first_day = intake.header.first_run or intake.today
        self.timeline = as_last_read(intake, dated_contents(intake, stretches))

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        new_states: list[NewState] = []
        taken, read = IntakeResult(), dict[str, NewState | None]()
        for state in states:
            if state.content not in read:
                known = intake.after(taken)
                is_skipped = state.content in known.index.skipped - intake.base.skipped
                before = _before(known, new_states, known.index.point(state))
                read[state.content], found = (None, IntakeResult()) if is_skipped else self._read(known, state, before)
                taken += found
            if new_state := read[state.content]:
                new_states.append(replace(new_state, state=state))
        return new_states, taken

    def _read(self, intake: Intake, state: MasterState, before: str | None) -> tuple[NewState | None, IntakeResult]:
        if stored := intake.index.contents.get(state.content):
            return NewState(state, stored.columns), IntakeResult()
        try:
            df = as_master(intake, intake.tables.read(self._table, state.version))
            columns = types_of(df) | typed_texts(intake, types_of(df))
        except Exception as error:
            return None, _out_of_reach(state, error)
        base = intake.index.contents.get(before or "")
        is_alike = base and base.columns == columns and not is_read_otherwise(intake, base.id)
        if base and is_alike and {base.id, state.content} <= self._versions.keys():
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
        self.timeline, self.is_read_now = {}, is_due
        if is_due:
            self._df = copy_of_master(intake)
            earlier = (self._content(drop_cols) for drop_cols in laxer_drop_cols(intake))
            known = known_contents(intake)
            content = next((each for each in earlier if each in known), None) or self._content(intake.config.drop_cols)
            self.timeline = as_last_read(intake, {intake.now: TableContent(content)})

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        known = intake.index.contents
        return [
            NewState(state, known[state.content].columns)
            if state.content in known
            else _whole(intake, state, as_master(intake, self._df))
            for state in states
        ], IntakeResult()

    def _content(self, drop_cols: Collection[str]) -> str:
        types = types_of(self._df)
        hashed = row_hash({name: types[name] for name in kept_columns(types, drop_cols)})
        return content_id(*self._df.agg(F.sum(hashed.cast("decimal(38,0)")), F.count("*")).collect()[0])


def _out_of_reach(state: MasterState, error: Exception) -> IntakeResult:
    """Skip a state that time travel no longer reaches. Any other `error` is raised again."""
    if not is_out_of_reach(error):
        raise error
    note = noted("version_out_of_reach", version=state.version, table=state.name, day=state.date)
    return IntakeResult(Inputs(skipped=[state.content]), findings=[note])


def _before(intake: Intake, new_states: Sequence[NewState], point: Point) -> str | None:
    """Return the content that will be in force just before a point."""
    index = intake.index
    dated = index.standing_states | {index.point(new.state): new.state for new in new_states}
    before = max((earlier for earlier in dated if earlier < point), default=None)
    return dated[before].content if before else None


def _whole(intake: Intake, state: MasterState, df: DataFrame) -> NewState:
    rows, faults = read_values(intake, df)
    labelled = rows.withColumn(CONTENT, F.lit(state.content))
    return NewState(state, types_of(rows), labelled, is_verbatim=rows is df, faults=faults.get("", ()))


def changes_between(intake: Intake, base: RowSet, content: str, commits: Sequence[TableCommit]) -> IntakeResult | None:
    """Read `content` from the change data feed, as its difference from `base`.

    Return None where only the whole table can tell, or tells it sooner.
    """
    tables, table, keys = intake.tables, str(intake.config.master), intake.config.keys
    # A column that is dropped and added again loses its values, and the feed has no row for that.
    if not commits or not all(commit.keeps_columns for commit in commits):
        return None
    if base.has_repeats is not False or not tables.has_change_data(table):
        return None
    try:
        versions = range(commits[0].version, commits[-1].version + 1)
        rows, faults = read_values(intake, as_master(intake, tables.change_data(table, versions).drop(*_STAMPS)))
        # An overwrite lists every row twice.
        if faults or types_of(rows.drop(_KIND)) != base.columns or rows.count() > max(base.studies, _FEW_ROWS):
            return None
        changes_df = net_changes(rows, keys, base.columns).withColumn(CONTENT, F.lit(content))
        changes = Changes(intake, changes_df, base.columns)
    except Exception as error:  # each gap has its own error. Any other fault stops the reading of the whole table too
        log.info("Reading all of %s, since its change data feed has a gap: %s", table, str(error).partition("\n")[0])
        return None
    counts = changes.counts[content]
    # The whole table names what is wrong with a bad state.
    if counts[CONFLICTING] or counts[REMOVED] == base.studies or (counts[ADDED] and _adds_twice(intake, base, changes)):
        return None
    return changes.stored([content], base.id)


def net_changes(rows_df: DataFrame, keys: Sequence[str], columns: Mapping[str, str]) -> DataFrame:
    """Return a row with a CHANGE for each study that ends up different: CONFLICTING if its key is empty or repeats."""
    sign = F.when(F.col(_KIND).isin("insert", "update_postimage"), 1).otherwise(-1)
    equal = Window.partitionBy(*cols(keys), HASH)
    hashed = rows_df.withColumn(HASH, row_hash({name: kind for name, kind in columns.items() if name not in keys}))
    netted = hashed.withColumns({_NET: F.sum(sign).over(equal), _RANK: F.row_number().over(equal.orderBy(_KIND))})
    left = netted.where((F.col(_RANK) == 1) & (F.col(_NET) != 0))

    study, net = Window.partitionBy(*cols(keys)), F.col(_NET)
    came, went = (F.sum(F.greatest(count, F.lit(0))).over(study) for count in (net, -net))
    change = (
        F.when((came > 1) | (went > 1) | has_empty(keys), CONFLICTING)
        .when(went == 0, ADDED)
        .when(came == 0, REMOVED)
        .when(net > 0, CHANGED)
    )
    return left.withColumn(CHANGE, change).where(F.col(CHANGE).isNotNull())


def _adds_twice(intake: Intake, base: RowSet, changes: Changes) -> bool:
    """Tell whether an inserted key was there already. Only the keys of the ledger's rows are read."""
    keys = intake.config.keys
    added = changes.rows.where(F.col(CHANGE) == ADDED).select(*cols(keys))
    added = broadcast_if_small(added, sum(counts[ADDED] for counts in changes.counts.values()))
    key_types = {key: base.columns[key] for key in keys}
    return not content_rows(intake, base.id, key_types, lambda df: join_on(df, added, keys, "left_semi")).isEmpty()
