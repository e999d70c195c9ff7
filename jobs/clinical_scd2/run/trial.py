"""Holds one try at a run: the ledger as it would be, the studies that this touches, and what its tasks have saved."""

import logging
from collections.abc import Callable
from functools import cached_property

from pyspark.sql import DataFrame

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.building import broadcast_if_small, join_on
from clinical_scd2.frames.columns import METADATA, col
from clinical_scd2.frames.studies import is_one_of
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.plan import CellReport, Plan, Scope, TaskOutput
from clinical_scd2.storage.tables import TableReader

log = logging.getLogger(__name__)


class Trial:
    """A plan, ready to be carried out. It reads tables, and writes only into its workspace."""

    def __init__(self, config: Config, tables: TableReader, ledger_rows: Batches, plan: Plan) -> None:
        self.config = config
        self.keys = config.keys
        self.plan = plan
        self.index = LedgerIndex(plan.commits, config.renamed).plus(plan.commit)
        self.batches = ledger_rows.with_staged(plan.staged)
        self.workspace = ledger_rows.workspace
        self.saves = {"detect_changes"}  # the tasks whose work is saved. Several steps read that of this one
        self._tables = tables

    @property
    def scope(self) -> Scope:
        return self.plan.scope

    @property
    def layout(self) -> dict[str, str]:
        return self.index.columns | METADATA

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

    def hinted(self, changes_df: DataFrame) -> DataFrame:
        """Have the engine broadcast the changed versions if they are few."""
        return changes_df if self.scope.everything else broadcast_if_small(changes_df, 2 * self.scope.rows)

    def narrowed(self, df: DataFrame) -> DataFrame:
        """Return the rows of `df` for the touched studies."""
        if self.scope.everything:
            return df
        if self.scope.studies is not None:
            return df.where(self.may_be_touched())
        return join_on(df, broadcast_if_small(self.touched_studies, self.scope.rows), self.keys, "left_semi")

    def may_be_touched(self, table: str = "") -> str:
        """Return a SQL condition that lets a scan skip most of a large table, if the touched studies are few."""
        return "true" if self.scope.studies is None else is_one_of(self.index.key_types, self.scope.studies, table)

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
