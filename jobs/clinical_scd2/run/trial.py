"""Holds one try at a run: the ledger as it would be, the studies that this touches, and what its tasks have saved."""

import logging
import math
from collections.abc import Callable
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.building import among, union_all
from clinical_scd2.frames.columns import Axis, col
from clinical_scd2.frames.studies import is_one_of
from clinical_scd2.frames.timelines import bucket_of
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.plan import CellReport, Plan, TaskOutput
from clinical_scd2.run.scope import Scope
from clinical_scd2.storage.engines.base import CELLS_A_SLICE
from clinical_scd2.storage.tables import TableReader

log = logging.getLogger(__name__)
_DIFFERING = "differing_studies"


class Trial:
    """A plan, ready to be carried out. It reads tables, and writes only into its workspace."""

    def __init__(
        self, config: Config, tables: TableReader, ledger_rows: Batches, plan: Plan, base: LedgerIndex | None = None
    ) -> None:
        """`base` is the index of the plan's commits, if the caller has it at hand."""
        self.config = config
        self.keys = config.keys
        self.plan = plan
        self.index = (base or LedgerIndex(plan.commits, config.renamed)).plus(plan.commit)
        self.axis = Axis.of(self.index.grain)
        self.batches = ledger_rows.with_staged(plan.staged)
        self.workspace = ledger_rows.workspace
        self.saves = {"detect_changes"}  # the tasks whose work is saved. Several steps read that of this one
        self._tables = tables

    @property
    def scope(self) -> Scope:
        return self.plan.scope

    @property
    def layout(self) -> dict[str, str]:
        return self.index.columns | self.axis.metadata

    @cached_property
    def published(self) -> LedgerIndex:
        """Return the ledger as it was last published."""
        return self.index.until(self.plan.publication.sequence if self.plan.publication else 0)

    @cached_property
    def before(self) -> LedgerIndex:
        """Return the ledger without this run's commit."""
        return self.index.until(len(self.plan.commits))

    @property
    def told(self) -> int:
        """Return the number of the last commit that the outbox tells of."""
        publication = self.plan.publication
        behind = publication.outbox_behind if publication else None
        return self.published.sequence if behind is None else behind

    @cached_property
    def touched_studies(self) -> DataFrame:
        """Return the keys, with repeats, of the studies in the scope's batches."""
        scope = self.scope
        return Replay(self.index, self.batches).studies_in(scope.master_batches, scope.edit_batches, scope.rekeyed)

    @cached_property
    def replay(self) -> Replay:
        """Return the replay of the touched studies, over the ledger as it will be."""
        return Replay(self.index, self.batches, self.narrowed)

    @cached_property
    def pinned_history(self) -> DataFrame | None:
        """Return the stored history with today's names for its columns."""
        stored = self.stored_history
        if stored is None or not self.config.renamed:
            return stored
        sources = self.index.renames.keyed({name: name for name in stored.columns})
        return stored.select(*[col(source).alias(name) for name, source in sources.items()])

    @cached_property
    def stored_history(self) -> DataFrame | None:
        """Return the stored history, unless there is none that can be read."""
        version = self.plan.versions.get(self.config.history)
        if version is None or "history" in self.plan.damaged:
            return None
        return self._tables.read(self.config.history, version)

    @property
    def touched_rows(self) -> int | None:
        """Return how many rows of the ledger are in the scope, unless all are."""
        return None if self.scope.everything else self.scope.rows

    def narrowed(self, df: DataFrame) -> DataFrame:
        """Return the rows of `df` for the touched studies."""
        if self.scope.everything:
            return df
        if self.scope.studies is not None:
            return df.where(self.may_be_touched)
        return among(df, self.touched_studies, self.keys, self.scope.rows)

    def narrow_to(self, studies_df: DataFrame) -> DataFrame:
        """Save the keys of the only studies whose versions a full replay may change, and return them."""
        output = TaskOutput(part=self.workspace.save(_DIFFERING, studies_df))
        self.workspace.mark(f"{_DIFFERING}-{self.plan.trial}", output)
        return self.workspace.read(output.part)

    def in_source(self, df: DataFrame) -> DataFrame:
        """Return the rows of `df` for the studies that `updated_source_df` speaks of."""
        differing = self.saved(_DIFFERING) if self.scope.everything else None
        return among(df, self.workspace.read(differing.part), self.keys) if differing else self.narrowed(df)

    def in_slices(self, make: Callable[[Column], DataFrame]) -> DataFrame:
        """Return what `make` gives for the studies that meet a condition, for all of them.

        An engine that sorts in memory gets a large source in slices, one after another.
        """
        index = self.index
        rows = sum(span.rows for span in index.master_spans)
        if self._tables.can.spill_to_disk or rows * len(self.layout) <= CELLS_A_SLICE:
            return make(F.lit(True))
        differing = self.saved(_DIFFERING)
        studies = self.workspace.read(differing.part).count() if differing else self.touched_rows
        share = 1 if studies is None else min(1, studies / max(1, index.studies))
        if (slices := math.ceil(share * rows * len(self.layout) / CELLS_A_SLICE)) <= 1:
            return make(F.lit(True))
        own = (make(bucket_of(self.keys) % slices == number) for number in range(slices))
        return union_all(self.workspace.saved("slice", each) for each in own)

    @cached_property
    def may_be_touched(self) -> Column:
        """Return a condition that lets a scan skip most of a large table, if the touched studies are few."""
        return F.lit(True) if self.scope.studies is None else is_one_of(self.index.key_types, self.scope.studies)

    def saved(self, task: str) -> TaskOutput | None:
        return self.workspace.marker(f"{task}-{self.plan.trial}", TaskOutput)

    def handed_on(self, task: str, make: Callable[[], DataFrame]) -> DataFrame:
        """Return a task's DataFrame as it was saved, or else make it, and save it if other steps need that."""
        return self.source_handed_on(lambda: (make(), CellReport()), task)[0]

    def source_handed_on(
        self, make: Callable[[], tuple[DataFrame, CellReport]], task: str = "build_source"
    ) -> tuple[DataFrame, CellReport]:
        """Do as `handed_on` does, for a DataFrame with a report. What is objected to is never saved."""
        if not (output := self.saved(task)):
            log.info("%s ...", task)
            df, report = make()
            if task not in self.saves or report.objections:
                return df, report
            output = TaskOutput(part=self.workspace.save(task, df), report=report)
            self.workspace.mark(f"{task}-{self.plan.trial}", output)
        return self.workspace.read(output.part), output.report
