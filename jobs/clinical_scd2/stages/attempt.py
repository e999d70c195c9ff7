"""One try at a plan: what its stages read, and where they leave their outputs."""

from functools import cached_property

from pyspark.sql import DataFrame

from clinical_scd2.frames.columns import METADATA
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.invariants import well_formed
from clinical_scd2.frames.joins import broadcast_if_small, join_on, union_all
from clinical_scd2.frames.literals import empty_frame
from clinical_scd2.frames.metadata import opened
from clinical_scd2.frames.studies import is_one_of
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.store import Store
from clinical_scd2.replay.replay import Replay
from clinical_scd2.stages.plan import Plan, StageOutput
from clinical_scd2.storage.workspace import Workspace


class Attempt:
    def __init__(self, store: Store, workspace: Workspace, plan: Plan) -> None:
        assert plan.scope is not None
        self.store = store
        self.workspace = workspace
        self.plan = plan
        self.scope = plan.scope
        self.manifest = Manifest(plan.commits).plus(plan.commit)
        self.keys = store.spec.keys
        self.compare_cols = self.manifest.compared

    @cached_property
    def replay(self) -> Replay:
        """Of all studies, over the ledger as it will be."""
        pending = self.plan.pending.frames(self.store, self.workspace)
        return Replay(self.manifest, union_all([self.store.ledger.rows(), *pending]))

    @cached_property
    def historical_df(self) -> DataFrame:
        """The published history, pinned. Before there is one: the master's earliest state, from the baseline."""
        if self.scope.opening:
            return opened(self.replay.dated_rows(self.manifest.master_spans[:1]), self.manifest.baseline, self.plan.now)
        layout, history = self.manifest.columns | METADATA, self.store.spec.history
        if history not in self.plan.versions:
            return empty_frame(self.store.spark, layout)
        stored = self.store.tables.read(history, self.plan.versions[history])
        return well_formed(conformed(stored, layout), self.keys) if self.plan.rewrite else stored

    def narrowed(self, df: DataFrame, studies_df: DataFrame) -> DataFrame:
        """The rows of `df` for `studies_df`, which are touched studies. Those of other touched ones may stay too."""
        if self.scope.everything:
            return df
        if self.scope.studies is not None:
            return df.where(self.may_be_touched())
        return join_on(df, broadcast_if_small(studies_df, self.scope.rows), self.keys, "left_semi")

    def may_be_touched(self, table: str = "") -> str:
        """A SQL condition that lets a scan skip most of a large table, if the touched studies are few."""
        return "true" if self.scope.studies is None else is_one_of(self.manifest.key_types, self.scope.studies, table)

    def versions_of(self, studies_df: DataFrame) -> DataFrame:
        """The rows of `historical_df` for exactly these of the touched studies."""
        studies_df = studies_df if self.scope.everything else broadcast_if_small(studies_df, self.scope.rows)
        return join_on(self.historical_df.where(self.may_be_touched()), studies_df, self.keys, "left_semi")

    def output(self, stage: str) -> StageOutput | None:
        return self.workspace.marker(f"{stage}-{self.plan.attempt}", StageOutput)

    def finish(self, stage: str, output: StageOutput) -> None:
        self.workspace.mark(f"{stage}-{self.plan.attempt}", output)

    def finished(self, stage: str) -> StageOutput:
        output = self.output(stage)
        assert output is not None, f"{stage} has not run"
        return output

    def read(self, stage: str, name: str) -> DataFrame:
        return self.workspace.read(self.finished(stage).parts[name])

    def saved(self, **frames: DataFrame) -> StageOutput:
        return StageOutput(parts={name: self.workspace.save(name, df) for name, df in frames.items()})
