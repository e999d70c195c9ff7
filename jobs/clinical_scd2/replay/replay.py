"""Computes the history from the ledger: reads the batches that its index lists, and applies the rules."""

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import versions_of
from clinical_scd2.frames.building import join_on, small_frame
from clinical_scd2.frames.columns import DAY, END, OPEN_END, PRESENT, START, as_source, cols, day, field, own_name
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex, Span
from clinical_scd2.ledger.rows import master_values, typed_keys
from clinical_scd2.replay.cells import (
    SHOWN_FIELDS,
    edit_events,
    edited_cells,
    edited_states,
    shown_rows,
    with_last_values,
    with_typed_keys,
)
from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.rules.upgrade import replay_version_1

ReplayedCell = tuple[CellTimeline, CellResult]
_EDITS_KEPT_IN_MEMORY = 50_000
_SPANS_WITHOUT_JOIN = 32


class Replay:
    """A replay of all studies, or only of those that `narrowed` keeps of a frame."""

    def __init__(
        self, index: LedgerIndex, batches: Batches, narrowed: Callable[[DataFrame], DataFrame] = lambda df: df
    ) -> None:
        self.index = index
        self.batches = batches
        self.narrowed = narrowed
        self.spark = batches.spark
        self.keys = index.config.keys
        self._edits = sum(workbook.edits for workbook in index.workbooks)
        edited = {name for workbook in index.workbooks for name in workbook.columns}
        self.edited = {name: kind for name, kind in index.columns.items() if name in edited}

    def studies_in(self, master_batches: Collection[str], edit_batches: Collection[str]) -> DataFrame:
        """Return the keys of the rows in some batches, with repeats."""
        key_types = self.index.key_types
        master = self.batches.rows("master", master_batches)
        edits = self.batches.rows("edit", edit_batches)
        return master.select(*master_values(master, self.index, key_types)).union(edits.select(*typed_keys(key_types)))

    def every_study(self) -> DataFrame:
        """Return the keys, with repeats, of every study that any state has had, even a withdrawn one."""
        return self.studies_in([each.batch for each in self.index.differences.values()], [])

    def dated_rows(self, spans: Sequence[Span]) -> DataFrame:
        """Return the master rows of some batches, with their DAY and PRESENT."""
        rows = self.batches.rows("master", [span.batch for span in spans])
        values = master_values(rows, self.index, self.index.columns)
        if 0 < len(spans) <= _SPANS_WITHOUT_JOIN:
            cases = " ".join(f"WHEN '{span.batch}' THEN DATE '{span.first_day}'" for span in spans)
            rows = rows.withColumn(DAY, F.expr(f"CASE batch {cases} END"))
        else:
            days = small_frame(self.spark, {"batch": "string", DAY: "date"}, [span[:2] for span in spans])
            rows = rows.join(F.broadcast(days), "batch")
        return self.narrowed(rows.select(*values, DAY, F.col("present").alias(PRESENT)))

    @cached_property
    def master(self) -> DataFrame:
        return with_last_values(self.dated_rows(self.index.master_spans), self.keys, self.index.lacking())

    def cells(self) -> Iterator[CellTimeline]:
        """Yield each edited cell, with all that the rules need to know of it."""
        if not self.edited:
            return
        index = self.index
        files = {workbook.id: workbook.name for workbook in index.workbooks if workbook.edits}
        edits = self.narrowed(edit_events(self.batches.rows("edit", files), index.key_types, self.edited))
        sources = {index.day_of(state): state.title for state in index.states}
        settings = {
            "master_books": index.config.master_books_additions,
            "first_state_day": index.states[0].date,
            "adopted_until": index.adopted_on,
            "closed_through": index.closed_through,
            "older_rules": [*index.closed_under, (dt.date.max, index.rules)],
        }
        additive = index.additive
        for cell in edited_cells(self.master, edits, index.key_types, self.edited, files, sources, self._edits):
            answers = index.answers.get((cell.keys, cell.column), ())
            yield replace(cell, additive=cell.column in additive, answers=answers, **settings)  # type: ignore[arg-type]

    def replayed_cells(self) -> Iterable[ReplayedCell]:
        """Return each edited cell with what the rules make of it. If there are many, each caller streams them anew."""
        return self._kept if self._edits <= _EDITS_KEPT_IN_MEMORY else self._streamed()

    def frame(self, name: str, fields: Mapping[str, str], rows: Iterable[Sequence[object]]) -> DataFrame:
        """Return rows from Python as a frame, with the master's key columns in place of their first field, `keys`."""
        return with_typed_keys(self.batches.workspace.frame(name, fields, rows), self.index.key_types)

    def records(self, name: str, fields: Mapping[str, str], rows: Iterable[Sequence[object]]) -> DataFrame:
        """Return a frame for users: each row's keys, then `fields` under names that no key has."""
        own = {field(name): kind for name, kind in fields.items()}
        df = self.frame(name, {"keys": "array<string>"} | own, rows)
        return df.toDF(*self.keys, *[own_name(name, self.keys) for name in fields])

    def states(self, shown_df: DataFrame | None) -> DataFrame:
        """Return each study's row on each date that something happened to it. `shown_df` has the edited values."""
        return self.master if shown_df is None else edited_states(self.master, shown_df, self.keys, self.edited)

    def history(self, now: dt.datetime) -> DataFrame:
        return versions_of(as_source(self._edited_states, now), self.keys, self.index.compared)

    def dated_values(self) -> DataFrame:
        """Return the master's columns from START to END, cut wherever any column changes, compared or not."""
        following = F.lead(DAY).over(Window.partitionBy(*cols(self.keys)).orderBy(DAY))
        dated = self._edited_states.withColumns({START: F.col(DAY), END: F.coalesce(following, day(OPEN_END))})
        return dated.where(PRESENT).select(*cols([*self.index.columns, START, END]))

    def other_columns_on(self, on: dt.date) -> DataFrame:
        """Return the keys, and the columns that are not compared as they were on a day."""
        others = self.index.uncompared
        states = self.master if self.edited.keys().isdisjoint(others) else self._edited_states
        so_far = states.where(F.col(DAY) <= day(on))
        latest = so_far.groupBy(*cols(self.keys)).agg(F.max(DAY).alias(DAY))
        values = so_far.select(*cols([*self.keys, *others]), DAY)
        return join_on(values, latest, [*self.keys, DAY], "left_semi").drop(DAY)

    @cached_property
    def _edited_states(self) -> DataFrame:
        shown = (row for cell, result in self.replayed_cells() for row in shown_rows(cell, result))
        return self.states(self.frame("shown", SHOWN_FIELDS, shown) if self.edited else None)

    @cached_property
    def _kept(self) -> list[ReplayedCell]:
        return list(self._streamed())

    def _streamed(self) -> Iterator[ReplayedCell]:
        rules = replay_version_1 if self.index.rules == 1 else replay_cell  # what was believed before the upgrade
        return ((cell, rules(cell)) for cell in self.cells())
