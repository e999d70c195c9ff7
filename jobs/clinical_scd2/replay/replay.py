"""Computes the history from the ledger: reads the batches that its index lists, and applies the rules."""

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import versions_of
from clinical_scd2.core.edit import Key
from clinical_scd2.core.grain import Point
from clinical_scd2.frames.building import among, apart_from, join_on, small_frame
from clinical_scd2.frames.columns import DAY, MOMENT, OPEN_END, PRESENT, Axis, as_source, axis_for, cols, day, literal
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex, Span
from clinical_scd2.ledger.rows import master_values, typed_keys, with_todays_names
from clinical_scd2.replay.cells import (
    COLUMN,
    SHOWN_FIELDS,
    edit_events,
    edited_cells,
    edited_rows,
    shown_rows,
    with_last_values,
    with_typed_keys,
)
from clinical_scd2.replay.rekeys import with_families, with_rekeys
from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.rekeys import KeyChange
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.rules.upgrade import replay_version_1
from clinical_scd2.rules.within_days import by_day

ReplayedCell = tuple[CellTimeline, CellResult]
_EDITS_KEPT_IN_MEMORY = 50_000
_SPANS_WITHOUT_JOIN = 32
_ROWS_WITHOUT_SPLIT = 5_000  # among more, it pays to lay the edits over the edited studies alone
_PLACE, _SPELLED = "_scd2_place", "_scd2_spelled"


class Replay:
    """A replay of all studies, or of those that `narrowed` keeps of a frame. It must not part re-keyed studies."""

    def __init__(
        self, index: LedgerIndex, batches: Batches, narrowed: Callable[[DataFrame], DataFrame] = lambda df: df
    ) -> None:
        self.index = index
        self.batches = batches
        self.narrowed = narrowed
        self.spark = batches.spark
        self.keys = index.config.keys
        self.axis = Axis.of(index.grain)
        self._edits = sum(workbook.edits for workbook in index.workbooks)
        edited = {name for workbook in index.workbooks for name in workbook.columns}
        self.edited = {name: kind for name, kind in index.columns.items() if name in edited}

    def studies_in(
        self, master_batches: Collection[str], edit_batches: Collection[str], named: Sequence[Key] = ()
    ) -> DataFrame:
        """Return the keys of the rows in some batches and of the `named` studies, with their relatives and repeats."""
        key_types = self.index.key_types
        master = self.batches.rows("master", master_batches)
        texts = self.edits_in(edit_batches).select("keys")
        if named:
            texts = texts.union(small_frame(self.spark, {"keys": "array<string>"}, [[key] for key in named]))
        keys = master.select(*master_values(master, self.index, key_types)).union(texts.select(*typed_keys(key_types)))
        return with_families(keys, self.index.key_changes, key_types)

    def edits_in(self, batches: Collection[str]) -> DataFrame:
        """Return the edit rows of some workbooks, whether those count or not."""
        edits = with_todays_names(self.batches.rows("edit", batches), self.index)
        if not (respelled := [pair for pair in self.index.arrivals.items() if pair[0] != pair[1]]):
            return edits
        spellings = small_frame(self.spark, {"keys": "array<string>", _SPELLED: "array<string>"}, respelled)
        edits = join_on(edits, F.broadcast(spellings), ["keys"], "left")
        return edits.withColumn("keys", F.coalesce(_SPELLED, "keys")).drop(_SPELLED)

    def every_study(self) -> DataFrame:
        """Return the keys, with repeats, of every study that any state has had, even a withdrawn one, or awaits."""
        index = self.index
        named = [rekey.new for rekey in index.rekeys] + [key for each in index.workbooks for key in each.new_studies]
        return self.studies_in([each.batch for each in index.differences.values()], [], named)

    def dated_rows(self, spans: Sequence[Span]) -> DataFrame:
        """Return the master rows of some batches, with their point and PRESENT."""
        rows, axis, grain = self.batches.rows("master", [span.batch for span in spans]), self.axis, self.index.grain
        values = master_values(rows, self.index, self.index.columns)
        shares_points = len({span.at or span.first_day for span in spans}) < len(spans)
        if (
            0 < len(spans) <= _SPANS_WITHOUT_JOIN
            and not shares_points
            and len({span.batch for span in spans}) == len(spans)
        ):
            rows = rows.withColumn(DAY, _by_batch({span.batch: day(span.first_day) for span in spans}))
            if moments := {span.batch: literal(span.at) for span in spans if span.at}:
                rows = rows.withColumn(MOMENT, _by_batch(moments))
        else:
            places = [(span.batch, place, *grain.values(span.first_day, span.at)) for place, span in enumerate(spans)]
            points = self.batches.workspace.listed({"batch": "string", _PLACE: "int", **axis.fields}, places)
            rows = F.broadcast(points).join(rows, "batch")
        present = F.col("present").alias(PRESENT)
        rows = self.narrowed(rows.select(*values, *axis.points, present, *[_PLACE] * shares_points))
        if not shares_points:
            return rows
        last_of_point = F.max(_PLACE).over(Window.partitionBy(*cols(self.keys), axis.point))
        return rows.withColumn(_PLACE, F.col(_PLACE) == last_of_point).where(F.col(_PLACE)).drop(_PLACE)

    def day_ends(self, rows_df: DataFrame) -> DataFrame:
        """Return each study's last dated row of each day."""
        if not self.index.grain.has_times:
            return rows_df
        is_last = ~Timeline(self.keys, MOMENT).following(DAY).eqNullSafe(F.col(DAY))
        return rows_df.withColumn(_PLACE, is_last).where(F.col(_PLACE)).drop(_PLACE, MOMENT)

    @cached_property
    def master(self) -> DataFrame:
        index = self.index
        rows = with_last_values(self.dated_rows(index.master_spans), self.keys, index.lacking(), self.axis)
        return with_rekeys(rows, index.key_changes, index.key_types, index.additive, index.grain)

    def left_before(self, changes: Collection[KeyChange]) -> dict[Key, dt.date]:
        """Return the old keys that were out of the master on the eve of their change, each with the day it left."""
        dates = {change.old: change.date for change in changes}
        rows = self.day_ends(among(self.master, self.studies_in([], [], list(dates)), self.keys, len(dates)))
        found = rows.select(DAY, key_texts(self.index.key_types), PRESENT).collect() if dates else []
        latest = {tuple(key): (on, is_there) for on, key, is_there in sorted(found) if on < dates.get(tuple(key), on)}
        return {key: on for key, (on, is_there) in latest.items() if not is_there}

    def cells(self) -> Iterator[CellTimeline]:
        """Yield each edited cell, with all that the rules need to know of it."""
        return self.index.key_changes.linked(self._unlinked_cells()) if self.edited else iter(())

    def _unlinked_cells(self) -> Iterator[CellTimeline]:
        index = self.index
        files = {workbook.id: workbook.name for workbook in index.workbooks if workbook.edits}
        edits = self.narrowed(edit_events(self.edits_in(files), index.key_types, self.edited))
        sources = {index.day_of(state): state.title for state in index.daily_states.values()}
        settings = {
            "master_books": index.config.master_books_additions,
            "first_state_day": index.states[0].date,
            "adopted_until": index.adopted_on,
            "closed_through": index.closed_through,
            "older_rules": [*index.closed_under, (dt.date.max, index.rules)],
        }
        additive = index.additive
        wanted = with_families(edits.select(*cols(self.keys), COLUMN), index.key_changes, index.key_types)
        assumed_from = None if index.states[0].origin == "adopted" else index.baseline
        for cell in edited_cells(
            self.master, wanted, edits, index.key_types, self.edited, files, sources, self._edits, self.axis
        ):
            own = {
                "answers": index.answers.get((cell.keys, cell.column), ()),
                "first_name": index.first_name(cell.column),
                "rates": index.rates.get(cell.column, {}),
            }
            whole = replace(cell, additive=cell.column in additive, **own, **settings)  # type: ignore[arg-type]
            yield by_day(whole, assumed_from) if index.grain.has_times else whole

    def replayed_cells(self) -> Iterable[ReplayedCell]:
        """Return each edited cell with what the rules make of it. If there are many, each caller streams them anew."""
        return self._kept if self._edits <= _EDITS_KEPT_IN_MEMORY else self._streamed()

    def frame(self, name: str, fields: Mapping[str, str], rows: Iterable[Sequence[object]]) -> DataFrame:
        """Return rows from Python as a frame, with the master's key columns in place of their first field, `keys`."""
        return with_typed_keys(self.batches.workspace.frame(name, fields, rows), self.index.key_types)

    def with_edits(self, shown_df: DataFrame | None, rows: int | None = None) -> DataFrame:
        """Return each study's row at each point at which something happened to it.

        `shown_df` has the edited values. `rows` is about how many studies there are, if the replay is narrowed.
        """
        rows = sum(span.rows for span in self.index.master_spans) if rows is None else rows
        if shown_df is None or rows <= _ROWS_WITHOUT_SPLIT:
            return self.laid_over(shown_df)
        edited = edited_rows(
            among(self.master, shown_df, self.keys, self._edits), shown_df, self.keys, self.edited, self.axis
        )
        return apart_from(self.master, shown_df, self.keys, self._edits).unionByName(edited)

    def laid_over(self, shown_df: DataFrame | None) -> DataFrame:
        """Return what `with_edits` does, in the way that is quicker if most studies are edited."""
        return (
            self.master if shown_df is None else edited_rows(self.master, shown_df, self.keys, self.edited, self.axis)
        )

    def source(self, now: dt.datetime) -> DataFrame:
        return as_source(self._edited_rows, now, self.axis)

    def history(self, now: dt.datetime) -> DataFrame:
        return versions_of(self.source(now), self.keys, self.index.compared, self.axis)

    def dated_values(self) -> DataFrame:
        """Return the master's columns from START to END, cut wherever any column changes, compared or not."""
        return self.axis.daily(self.timed_values())

    def timed_values(self) -> DataFrame:
        """Return `dated_values` at the history's own grain."""
        return self.with_ends(self._edited_rows).select(*cols([*self.index.columns, *self.axis.bounds]))

    def with_ends(self, rows_df: DataFrame) -> DataFrame:
        """Return the dated rows of present studies, each from its own point up to the study's next."""
        axis, timeline, bounds = self.axis, Timeline(self.keys, self.axis.point), dict[str, Column]()
        for point, start, end, never in zip(axis.points, axis.starts, axis.ends, axis.limits(OPEN_END), strict=True):
            bounds |= {start: F.col(point), end: F.coalesce(timeline.following(point), never)}
        return rows_df.withColumns(bounds).where(F.col(PRESENT))

    def other_columns_on(self, on: Point, others: Sequence[str]) -> DataFrame:
        """Return the keys, and some columns that are not compared as they were at a moment, or at a day's end."""
        states = self.master if self.edited.keys().isdisjoint(others) else self._edited_rows
        return self.latest_on(on, states).select(*cols([*self.keys, *others]))

    def latest_on(self, on: Point, rows_df: DataFrame) -> DataFrame:
        """Return each study's last dated row up to a moment, or a day's end. `max_by` takes Sail ten times as long."""
        rows, point = rows_df.where(F.col(axis_for(on).point) <= literal(on)), self.axis.point
        return among(rows, rows.groupBy(*cols(self.keys)).agg(F.max(point).alias(point)), [*self.keys, point])

    @cached_property
    def _edited_rows(self) -> DataFrame:
        shown = (row for cell, result in self.replayed_cells() for row in shown_rows(cell, result, self.index.grain))
        return self.with_edits(self.frame("shown", SHOWN_FIELDS | self.axis.fields, shown) if self.edited else None)

    @cached_property
    def _kept(self) -> list[ReplayedCell]:
        return list(self._streamed())

    def _streamed(self) -> Iterator[ReplayedCell]:
        rules = replay_version_1 if self.index.rules == 1 else replay_cell  # what was believed before the upgrade
        return ((cell, rules(cell)) for cell in self.cells())


def _by_batch(values: Mapping[str, Column]) -> Column:
    first, *others = ((F.col("batch") == batch, value) for batch, value in values.items())
    return reduce(lambda cases, case: cases.when(*case), others, F.when(*first))
