"""One consistent pair of ledger and history, which every query reads, also during a run or after a kill."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pyspark.sql import DataFrame

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import METADATA, cols, day, in_force
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import Records
from clinical_scd2.replay.replay import Replay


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

    def on(self, on: dt.date) -> DataFrame:
        """Return the versions in force on a day, with each column as it was on that day, compared or not."""
        index, versions = self.replay.index, self.history.where(in_force(day(on)))
        last_input = max(span.last_day for span in (*index.master_spans, *index.edit_spans))
        if not index.uncompared or on >= max([last_input, *(rekey.date for rekey in index.rekeys)]):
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
