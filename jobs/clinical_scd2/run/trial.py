"""One try at a plan: what its stages read, and what they have made."""

from functools import cached_property

from pyspark.sql import DataFrame

from clinical_scd2.compare.soundness import well_formed
from clinical_scd2.frames.building import broadcast_if_small, empty_frame, join_on
from clinical_scd2.frames.columns import METADATA, opened
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.studies import is_one_of
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.store import Store
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.plan import Plan, Scope, StageOutput
from clinical_scd2.storage.workspace import Workspace


class Trial:
    def __init__(self, store: Store, workspace: Workspace, plan: Plan) -> None:
        self.store = store
        self.workspace = workspace
        self.plan = plan
        self.index = LedgerIndex(plan.commits).plus(plan.commit)
        self.batches = Batches(store, workspace, plan.staged)
        self.keys = store.config.keys
        self._made: dict[str, tuple[DataFrame, StageOutput]] = {}

    @property
    def scope(self) -> Scope:
        return self.plan.scope

    @property
    def layout(self) -> dict[str, str]:
        return self.index.columns | METADATA

    @cached_property
    def published(self) -> LedgerIndex:
        """The ledger as the last receipt has it."""
        return self.index.until(self.plan.publication.sequence if self.plan.publication else 0)

    @cached_property
    def before(self) -> LedgerIndex:
        """The ledger without this run's commit."""
        return self.index.until(len(self.plan.commits))

    @property
    def told(self) -> int:
        """The number of the last commit that the outbox tells of."""
        publication = self.plan.publication
        return (
            self.published.sequence
            if publication is None or publication.outbox_behind is None
            else publication.outbox_behind
        )

    @cached_property
    def touched_studies(self) -> DataFrame:
        """The keys, with repeats, of the studies in the scope's batches."""
        return Replay(self.index, self.batches).studies_in(self.scope.master_batches, self.scope.edit_batches)

    @cached_property
    def replay(self) -> Replay:
        """Of the touched studies, over the ledger as it will be."""
        return Replay(self.index, self.batches, self.narrowed)

    @cached_property
    def historical_df(self) -> DataFrame:
        """The published history, pinned. Before there is one: the master's earliest state, from the baseline."""
        if self.scope.opening:
            earliest = Replay(self.index, self.batches).dated_rows(self.index.master_spans[:1])
            return opened(earliest, self.index.baseline, self.plan.now)
        history = self.store.config.history
        if history not in self.plan.versions or "history" in self.plan.damaged:
            return empty_frame(self.store.spark, self.layout)
        stored = self.store.tables.read(history, self.plan.versions[history])
        return well_formed(conformed(stored, self.layout), self.keys) if self.plan.rewrite else stored

    def narrowed(self, df: DataFrame) -> DataFrame:
        """The rows of `df` for the touched studies."""
        if self.scope.everything:
            return df
        if self.scope.studies is not None:
            return df.where(self.may_be_touched())
        return join_on(df, broadcast_if_small(self.touched_studies, self.scope.rows), self.keys, "left_semi")

    def may_be_touched(self, table: str = "") -> str:
        """A SQL condition that lets a scan skip most of a large table, if the touched studies are few."""
        return "true" if self.scope.studies is None else is_one_of(self.index.key_types, self.scope.studies, table)

    def keep(self, stage: str, df: DataFrame, output: StageOutput, *, saved: bool) -> None:
        """Notes what a stage has made. Only what is `saved` is there for other processes."""
        if saved and not output.objections:
            output.part = self.workspace.save(stage, df)
            self.workspace.mark(f"{stage}-{self.plan.trial}", output)
            df = self.workspace.read(output.part)
        self._made[stage] = df, output

    def has(self, stage: str) -> bool:
        if stage not in self._made:
            output = self.workspace.marker(f"{stage}-{self.plan.trial}", StageOutput)
            if output and output.part:
                self._made[stage] = self.workspace.read(output.part), output
        return stage in self._made

    def frame(self, stage: str) -> DataFrame:
        assert self.has(stage), f"{stage} has not run"
        return self._made[stage][0]

    def output(self, stage: str) -> StageOutput:
        assert self.has(stage), f"{stage} has not run"
        return self._made[stage][1]
