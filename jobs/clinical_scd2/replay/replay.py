"""The history as a function of the ledger: reads the batches that a manifest lists, and applies the rules."""

import datetime as dt
from collections.abc import Callable, Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import versions_of
from clinical_scd2.frames.columns import DAY, PRESENT, day
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.frames.metadata import as_source
from clinical_scd2.ledger.manifest import Manifest, Span
from clinical_scd2.ledger.rows import edit_keys, master_values, of_batches
from clinical_scd2.replay.cells import COLUMN, EDIT, cell_events
from clinical_scd2.replay.states import edited_states, with_last_values

_POSITIONS_PER_WORKBOOK = 1 << 32


class Replay:
    """Lazy plans over the ledger's `rows`, for all studies or only for those that `narrowed` keeps of a frame."""

    def __init__(
        self, manifest: Manifest, rows: DataFrame, narrowed: Callable[[DataFrame], DataFrame] = lambda df: df
    ) -> None:
        self.manifest = manifest
        self.rows = rows
        self.narrowed = narrowed
        self.keys = manifest.spec.keys
        edited = {name for workbook in manifest.workbooks for name in workbook.columns}
        self.edited = {name: kind for name, kind in manifest.columns.items() if name in edited}

    def studies_in(self, master_batches: Collection[str], edit_batches: Collection[str]) -> DataFrame:
        """The keys of the rows in some batches, with repeats."""
        key_types = self.manifest.key_types
        master = of_batches(self.rows, "master", master_batches).select(
            *master_values(self.rows, self.manifest, key_types)
        )
        return master.union(of_batches(self.rows, "edit", edit_batches).select(*edit_keys(key_types)))

    def dated_rows(self, spans: Sequence[Span]) -> DataFrame:
        """The master's columns, DAY and PRESENT."""
        days = small_frame(self.rows.sparkSession, {"batch": "string", DAY: "date"}, [span[:2] for span in spans])
        rows = of_batches(self.rows, "master", [span.batch for span in spans]).join(F.broadcast(days), "batch")
        values = master_values(self.rows, self.manifest, self.manifest.columns)
        return self.narrowed(rows.select(*values, DAY, F.col("present").alias(PRESENT)))

    def master(self) -> DataFrame:
        return with_last_values(self.dated_rows(self.manifest.master_spans), self.keys, self.manifest.lacking())

    def edits(self, batches: Sequence[str]) -> DataFrame:
        """The keys, DAY, COLUMN and EDIT. Of one day's edits, those of an earlier batch come first."""
        rank = F.array_position(F.split(F.lit(",".join(batches)), ","), F.col("batch"))
        position = (rank * _POSITIONS_PER_WORKBOOK + F.col("position")).alias("position")
        edit = F.struct("op", "value", position, "batch", "cell", "reason", "requested_by", "notes")
        edits = of_batches(self.rows, "edit", batches).select(
            *edit_keys(self.manifest.key_types),
            F.col("effective_date").alias(DAY),
            F.col("column_name").alias(COLUMN),
            edit.alias(EDIT),
        )
        return self.narrowed(edits)

    def events(self) -> DataFrame | None:
        """What happened to each edited cell. None if no workbook edits any."""
        if not self.edited:
            return None
        edits = self.edits([span.batch for span in self.manifest.edit_spans])
        return cell_events(self.master(), edits.where(F.col(COLUMN).isin(*self.edited)), self.keys, self.edited)

    def states(self, events: DataFrame | None, since: dt.date | None = None) -> DataFrame:
        """Each study's state on each date that something happened to it, or only on those from `since` on."""
        manifest = self.manifest
        # Earlier rows of the master matter only under a later edit, or where a later row lacks a column.
        if since and not manifest.lacking() and all(span.last_day < since for span in manifest.edit_spans):
            master = self.dated_rows([span for span in manifest.master_spans if span.first_day >= since])
        else:
            master = self.master()
        states = master if events is None else edited_states(master, events, self.keys, self.edited)
        return states.where(F.col(DAY) >= day(since)) if since else states

    def history(self, now: dt.datetime) -> DataFrame:
        return versions_of(as_source(self.states(self.events()), now), self.keys, self.manifest.compared)
