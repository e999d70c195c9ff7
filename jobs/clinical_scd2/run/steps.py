"""The job from top to bottom, in ten steps. A command, the DAG's tasks and `apply_scd2` all go through this file.

| task                | steps                                                      |
| ------------------- | ---------------------------------------------------------- |
| snapshot_historical | 1 read the master, 2 read the workbooks, 3 `historical_df` |
| build_source        | 4 `updated_source_df`                                      |
| detect_changes      | 5 `joined_df`, 6 `changed_df`                              |
| expire              | 7 `expired_records`                                        |
| insert              | 8 `new_records`                                            |
| preserve            | 9 `unchanged_records`                                      |
| publish             | 10 `final_scd2_df`, of which `publish.py` writes the news  |
"""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.actions import (
    EXPIRING,
    INSERT,
    INSERTING,
    REFRESH,
    RESTATE,
    SHORTEN,
    WITHDRAW,
    has_action,
    version_changes,
)
from clinical_scd2.compare.pairs import join_source, join_successors, side
from clinical_scd2.compare.soundness import odd_versions, well_formed
from clinical_scd2.frames.building import among, apart_from, empty_frame, union_all
from clinical_scd2.frames.columns import ACTIVE, DAYS, UPDATED, Axis, as_source, cols, moment, quoted, unpacked
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.intake.commands import take_in
from clinical_scd2.intake.intake import Intake, Objections
from clinical_scd2.intake.request import Request
from clinical_scd2.intake.settings import next_header
from clinical_scd2.ledger.store import Store
from clinical_scd2.replay.cells import SHOWN_FIELDS, from_the_start, shown_rows, with_typed_keys
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.cell_checks import CellInspector
from clinical_scd2.run.plan import CellReport
from clinical_scd2.run.planning import planned, read_ledger
from clinical_scd2.run.trial import Trial

RECORD, FATE = "record", "_scd2_fate"


def snapshot(store: Store, request: Request, left_out: Objections, *, holds_back: bool = False) -> Trial:
    """Steps 1 and 2: read what is new in the master and the workbooks, and pin the tables that it will change."""
    ledger = read_ledger(store, request.command)
    header, rows = next_header(store, ledger.records.index, request), store.batches(request.run_id)
    intake = Intake(store.config, store.home, store.tables, rows, ledger.records.index, header, left_out, holds_back)
    commit, taken = take_in(intake, request.command, ledger.lost)
    return planned(store, ledger, header, commit, taken)


def historical_df(trial: Trial) -> DataFrame:
    """Step 3: the published history. Before there is one, it is the master's first state as open versions."""
    plan = trial.plan
    if plan.scope.opening:
        earliest = Replay(trial.index, trial.batches).dated_rows(trial.index.master_spans[:1])
        return as_source(earliest, plan.now, trial.axis)
    if trial.pinned_history is None:
        return empty_frame(trial.batches.spark, trial.layout)
    if plan.rewrite:
        return well_formed(conformed(trial.pinned_history, trial.layout), trial.keys, trial.axis)
    return trial.pinned_history


def updated_source_df(trial: Trial, historical_df: DataFrame) -> tuple[DataFrame, CellReport]:
    """Step 4: the touched studies at each point, with the workbooks' amounts added and their values set.

    The rules run in Python, on the edited cells alone. The report tells what they found there.
    """
    scope, replay, index, inspector = trial.scope, trial.replay, trial.index, CellInspector(trial)

    def shown_values() -> Iterator[tuple[object, ...]]:
        for cell, result in replay.replayed_cells():
            inspector.add(cell, result)
            yield from shown_rows(cell, result, index.grain)

    part = trial.workspace.write("shown", SHOWN_FIELDS | trial.axis.fields, shown_values()) if replay.edited else None
    shown_df = with_typed_keys(trial.workspace.read(part), index.key_types) if part and inspector.cells else None
    states = _whole_pasts(trial, shown_df, historical_df) if scope.since is None else _news(trial, shown_df)
    return as_source(states, trial.plan.now, trial.axis), inspector.report()


def _whole_pasts(trial: Trial, shown_df: DataFrame | None, historical_df: DataFrame) -> DataFrame:
    """Return the dated rows of all touched studies, from the start."""
    index, states, studies = trial.index, trial.replay.with_edits(shown_df, trial.touched_rows), trial.touched_studies
    if trial.scope.everything and trial.pinned_history is not None:
        # Nearly all studies are stored as the replay gives them, and their wide rows can be left alone.
        source = as_source(states, trial.plan.now, trial.axis)
        odd = odd_versions(historical_df, source, trial.keys, index.compared, index.columns, trial.axis)
        studies = trial.narrow_to(odd.select(*cols(trial.keys)).distinct())
        states = trial.in_source(states)
    return from_the_start(states, studies, trial.axis)


def _news(trial: Trial, shown_df: DataFrame | None) -> DataFrame:
    """Return the dated rows if the master has only moved on. Then the past is read for the edited studies alone."""
    scope, index, keys = trial.scope, trial.index, trial.keys
    new_spans = index.master_spans[scope.since :]
    if shown_df is None and not scope.edit_batches:
        return trial.replay.dated_rows(new_spans)
    if not new_spans:
        return from_the_start(trial.replay.laid_over(shown_df), trial.touched_studies, trial.axis)
    edited = trial.replay.studies_in([], scope.edit_batches)
    edited = edited if shown_df is None else edited.union(shown_df.select(*cols(keys)))
    of_edited = Replay(index, trial.batches, lambda df: among(df, edited, keys, scope.rows))
    pasts = from_the_start(of_edited.laid_over(shown_df), edited, trial.axis)
    return union_all([pasts, apart_from(Replay(index, trial.batches).dated_rows(new_spans), edited, keys, scope.rows)])


@dataclass(frozen=True)
class Scd2Result:
    """Steps 5 to 10. Each DataFrame is built when it is first asked for."""

    historical_df: DataFrame
    updated_source_df: DataFrame
    keys: Sequence[str]
    compare_cols: Sequence[str]
    types: Mapping[str, str]  # of both DataFrames
    now: dt.datetime
    touched: Callable[[DataFrame], DataFrame] = lambda df: df  # keeps the rows of the source's studies
    touched_rows: int | None = None  # tells the engine if the changes are few
    handed_on: Callable[[str, Callable[[], DataFrame]], DataFrame] = lambda task, make: make()  # saves a task's work
    in_slices: Callable[[Callable[[Column], DataFrame]], DataFrame] = lambda make: make(F.lit(True))  # bounds memory
    axis: Axis = DAYS
    only_succeeds: bool = False  # the source has at most one row for a study, which is later than all that is stored

    @cached_property
    def joined_df(self) -> DataFrame:
        """Step 5: each version of the source, `new`, beside the stored version that it meets, `hist`."""
        return self._joined(F.lit(True))

    @cached_property
    def actions_df(self) -> DataFrame:
        """Step 6: the pairs that call for a write, each with its action. The next three steps share them out."""

        def changes(studies: Column) -> DataFrame:
            return version_changes(self._joined(studies), self.compare_cols, self.types, self.axis)

        return self.handed_on("detect_changes", lambda: self.in_slices(changes))

    @cached_property
    def changed_df(self) -> DataFrame:
        """Still step 6: those pairs that are new keys, removals or corrections, or whose compared values differ."""
        return unpacked(self.actions_df.where(~has_action(REFRESH)), F.struct("new", "hist"))

    @cached_property
    def expired_records(self) -> DataFrame:
        """Step 7: the stored versions that end, on their successor's start or when their study left."""
        return unpacked(self._expired, F.col(RECORD))

    @cached_property
    def new_records(self) -> DataFrame:
        """Step 8: the versions that begin. After a correction, one may restate or lengthen a stored version."""
        return unpacked(self._new, F.col(RECORD))

    @cached_property
    def unchanged_records(self) -> DataFrame:
        """Step 9: all other versions. Their dates and compared values stay."""
        stored = [side("hist", name).alias(name) for name in (*self.keys, self.axis.start)]
        superseded = self.actions_df.where(~has_action(INSERT)).select(*stored)
        untouched = apart_from(self.historical_df, superseded, [*self.keys, self.axis.start], self.touched_rows)
        return untouched.unionByName(self.refreshed_records)

    @cached_property
    def refreshed_records(self) -> DataFrame:
        """Still step 9: those that get newer values in columns that are not compared. A MERGE writes only these."""
        return unpacked(self._refreshed, F.col(RECORD))

    @cached_property
    def final_scd2_df(self) -> DataFrame:
        """Step 10: the new history."""
        return self.unchanged_records.unionByName(self.expired_records).unionByName(self.new_records)

    def packed_records(self, *fates: str) -> DataFrame:
        """Return the `expired`, `new`, `refreshed` or `withdrawn` records, each in the struct RECORD beside its FATE.

        It is much quicker to unite records first and unpack them once, above all if they have many columns.
        """
        frames = (getattr(self, f"_{fate}").withColumn(FATE, F.lit(fate)) for fate in fates)
        return reduce(lambda left, right: left.union(right), frames)

    @cached_property
    def _expired(self) -> DataFrame:
        succeeded = F.col("hist")
        for start, end in zip(self.axis.starts, self.axis.ends, strict=True):
            succeeded = succeeded.withField(end, side("new", start))
        ended = F.when(has_action(SHORTEN), _continued(self.axis)).otherwise(succeeded)
        inactive = ended.withField(ACTIVE, F.lit(0)).withField(UPDATED, moment(self.now))
        return self.handed_on("expire", lambda: self._records(EXPIRING, inactive))

    @cached_property
    def _new(self) -> DataFrame:
        version = F.when(has_action(RESTATE), _continued(self.axis)).otherwise(F.col("new"))
        return self.handed_on("insert", lambda: self._records((*INSERTING, RESTATE), version))

    @cached_property
    def _refreshed(self) -> DataFrame:
        return self.handed_on("preserve", lambda: self._records((REFRESH,), _continued(self.axis)))

    @cached_property
    def _withdrawn(self) -> DataFrame:
        return self._records((WITHDRAW,), F.col("hist"))

    def _joined(self, studies: Column) -> DataFrame:
        history, source = self.touched(self.historical_df.where(studies)), self.updated_source_df.where(studies)
        if self.only_succeeds:
            return join_successors(history, source, self.keys)
        return join_source(history, source, self.keys, self.compare_cols, self.axis)

    def _records(self, actions: Sequence[str], record: Column) -> DataFrame:
        alike = record.cast(f"struct<{', '.join(f'{quoted(name)}: {kind}' for name, kind in self.types.items())}>")
        return self.actions_df.where(has_action(*actions)).select(alike.alias(RECORD))


def steps_of(trial: Trial) -> tuple[Scd2Result, CellReport]:
    """Chain the steps for a run. What an earlier task of the DAG has saved is read, and not made again."""
    history = historical_df(trial)
    source, report = trial.source_handed_on(lambda: updated_source_df(trial, history))
    compared, now, scope = trial.index.compared, trial.plan.now, trial.scope
    is_one_step = scope.since is not None and len(trial.index.master_spans) <= scope.since + 1
    steps = Scd2Result(
        history,
        source,
        trial.keys,
        compared,
        trial.layout,
        now,
        trial.in_source,
        trial.touched_rows,
        trial.handed_on,
        trial.in_slices,
        trial.axis,
        only_succeeds=is_one_step and not report.cells and not scope.edit_batches,
    )
    return steps, report


def _continued(axis: Axis) -> Column:
    """Return the `new` side, from the start of the stored version that it carries on."""
    return reduce(lambda new, start: new.withField(start, side("hist", start)), axis.starts, F.col("new"))
