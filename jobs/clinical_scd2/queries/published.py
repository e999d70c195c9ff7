"""One consistent pair of ledger and history, which every query reads, also during a run or after a kill."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pyspark.sql import DataFrame

from clinical_scd2.core.ids import new_id
from clinical_scd2.core.text import name_form
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import METADATA, cols, day, in_force
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import Records
from clinical_scd2.replay.replay import Replay


@dataclass(frozen=True)
class Published:
    """A ledger, and the stored history if that is its replay."""

    replay: Replay
    stored_df: DataFrame | None = None

    @classmethod
    def read(cls, store: Store, records: Records) -> Self:
        """Pair the stored history with the ledger as last published. If it was written since, use the ledger alone."""
        tables, history, batches = store.tables, store.config.history, store.batches(new_id())
        last = records.publications[-1] if records.publications else None
        if last and history in last.versions and tables.exists(history):
            version, later_commits = tables.data_commits_after(history, last.versions[history])
            if not later_commits:
                return cls(Replay(records.index.until(last.sequence), batches), tables.read(history, version))
        return cls(Replay(records.index, batches))

    @cached_property
    def history(self) -> DataFrame:
        return self.replay.history(self.replay.index.commits[-1].at) if self.stored_df is None else self.stored_df

    def on(self, on: dt.date) -> DataFrame:
        """Return the versions in force on a day, with each column as it was on that day, compared or not."""
        index, versions = self.replay.index, self.history.where(in_force(day(on)))
        last_input = max(span.last_day for span in (*index.master_spans, *index.edit_spans))
        if not index.uncompared or on >= last_input:
            return versions
        kept = versions.select(*cols([*self.replay.keys, *index.compared, *METADATA]))
        joined = join_on(kept, self.replay.other_columns_on(on), self.replay.keys, "left")
        return joined.select(*cols([*index.columns, *METADATA]))

    def with_values_of(self, on: dt.date) -> DataFrame:
        """Return all versions, of which those in force on a day have each column as it was then."""
        return self.history.where(~in_force(day(on))).union(self.on(on))

    def dated_by(self, column: str | None) -> DataFrame:
        """Return rows from START to END in which `column` too has its value of each day."""
        is_uncompared = column and name_form(column) in map(name_form, self.replay.index.uncompared)
        return self.replay.dated_values() if is_uncompared else self.history
