"""One consistent pair of ledger and history, which every query reads, also during a run or after a kill."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.grain import Point, moment_in
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import spelling_of
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import END, PRESENT, START, col, cols, holds_on
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import Records
from clinical_scd2.replay.replay import Replay

_SINCE, _UNTIL = "_scd2_since", "_scd2_until"


@dataclass(frozen=True)
class Published:
    """A dimension's ledger, and the history that it gives."""

    config: Config  # today's, while the replay follows the settings that the ledger recorded
    home: Location
    replay: Replay
    stored_df: DataFrame | None = None  # the stored history, if it equals the replay
    known_at: dt.datetime | None = None  # the moment at which the ledger was cut off, if one was asked for

    @classmethod
    def read(cls, store: Store, records: Records) -> Self:
        """Pair the stored history with the ledger as last published. If it was written since, use the ledger alone."""
        tables, history, batches = store.tables, store.config.history, store.batches(new_id())
        last = records.publications[-1] if records.publications else None
        if last and history in last.versions and tables.exists(history):
            version, later_commits = tables.data_commits_after(history, last.versions[history])
            index = records.index.until(last.sequence)
            if not later_commits and index.renamed_before == store.config.renamed:
                return cls(store.config, store.home, Replay(index, batches), tables.read(history, version))
        return cls(store.config, store.home, Replay(records.index, batches))

    @property
    def additive(self) -> dict[str, str]:
        """Return the types of the columns that today's configuration calls additive, and that hold numbers."""
        columns = self.replay.index.columns
        return {name: columns[name] for name in self.config.additive_cols if is_numeric(columns.get(name, ""))}

    @cached_property
    def history(self) -> DataFrame:
        return self.replay.history(self.replay.index.commits[-1].at) if self.stored_df is None else self.stored_df

    @property
    def daily(self) -> DataFrame:
        """Return the history as it was at the end of each day, for the queries that go by days."""
        return self.replay.axis.daily(self.history)

    def on(self, on: Point, needed: Collection[str] | None = None) -> DataFrame:
        """Return the versions in force at a moment or a day's end, with each column as it was then, compared or not.

        A caller that looks only at the `needed` columns may be spared a reading of the ledger.
        """
        index, versions = self.replay.index, self.history.where(holds_on(on))
        last_input = max(span.last_day for span in (*index.master_spans, *index.edit_spans))
        others = [name for name in index.uncompared if needed is None or name in needed]
        last_day = max([last_input, *(rekey.date for rekey in index.rekeys)])
        if not others or on >= (index.grain.last_point(last_day) if moment_in(on) else last_day):
            return versions
        names = [*index.columns, *self.replay.axis.metadata]
        kept = versions.select(*cols(name for name in names if name not in others))
        joined = join_on(kept, self.replay.other_columns_on(on, others), self.replay.keys, "left")
        return joined.select(*cols(names))

    def with_values_of(self, on: dt.date) -> DataFrame:
        """Return all versions, of which those in force on a day have each column as it was then."""
        return self.history.where(~holds_on(on)).union(self.on(on))

    def dated_by(self, column: str | None) -> DataFrame:
        """Return rows from START to END in which `column` too has its value of each day."""
        replay, index = self.replay, self.replay.index
        if (
            not column
            or column in (*replay.keys, *index.compared)
            or not (name := spelling_of(column, index.uncompared))
        ):
            return self.daily
        # The history has the edited amounts already, so it is only cut wherever the column has changed.
        values = self.stretches([name]).withColumnsRenamed({START: _SINCE, END: _UNTIL})
        met = join_on(self.daily.drop(col(name)), values, replay.keys, "inner")
        cut = met.withColumns({START: F.greatest(START, _SINCE), END: F.least(END, _UNTIL)})
        return cut.where(F.col(START) < F.col(END)).select(*cols([*index.columns, START, END]))

    def stretches(self, uncompared: Sequence[str]) -> DataFrame:
        """Return the keys and some columns that are not compared, from START to END. Neighbours may be equal."""
        replay = self.replay
        if replay.edited.keys().isdisjoint(uncompared):
            rows = replay.master.select(*cols([*replay.keys, *uncompared]), *replay.axis.points, PRESENT)
            dated = replay.axis.daily(replay.with_ends(rows))
        else:
            dated = replay.dated_values()
        return dated.select(*cols([*replay.keys, *uncompared, START, END]))
