"""The ledger's rows by batch: those that it holds, and those that a run has staged for it."""

from collections.abc import Collection, Sequence
from functools import cached_property

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import types_of
from clinical_scd2.frames.joins import union_all
from clinical_scd2.frames.literals import empty_frame
from clinical_scd2.ledger.rows import LEDGER_FIELDS, master_rows
from clinical_scd2.ledger.store import Store
from clinical_scd2.storage.workspace import Part, Workspace


class StagedFile(BaseModel):
    """Ledger rows in a file under `runs/`."""

    batches: list[str]
    part: Part


class StagedVersion(BaseModel):
    """A version of the master table that goes in whole, as one batch. It cannot change, so it is not copied."""

    batches: list[str]
    version: int
    names: list[str]


Staged = StagedFile | StagedVersion


class Batches:
    def __init__(self, store: Store, workspace: Workspace, staged: Sequence[Staged] = ()) -> None:
        self.store = store
        self.workspace = workspace
        self._staged = staged

    def rows(self, kind: str, batches: Collection[str]) -> DataFrame:
        """Reads only where these batches are, since even a scan that finds nothing has to be planned."""
        frames, unstaged = [], set(batches)
        for each in self._staged:
            if own := unstaged.intersection(each.batches):
                frames.append(_of_batches(self._read(each), kind, own))
                unstaged -= own
        # After the commit the ledger has the staged batches too, and they must not count twice.
        if unstaged:
            frames.append(_of_batches(self._stored, kind, unstaged))
        return union_all(frames) if frames else empty_frame(self.store.spark, LEDGER_FIELDS)

    def staged(self) -> list[DataFrame]:
        return list(map(self._read, self._staged))

    @cached_property
    def _stored(self) -> DataFrame:
        return self.store.ledger.rows()

    def _read(self, staged: Staged) -> DataFrame:
        if isinstance(staged, StagedFile):
            return self.workspace.read(staged.part)
        spec = self.store.spec
        assert spec.master
        master = self.store.tables.read(spec.master, staged.version).toDF(*staged.names)
        return master_rows(master, types_of(master), spec.keys, F.lit(staged.batches[0]))


def _of_batches(rows_df: DataFrame, kind: str, batches: Collection[str]) -> DataFrame:
    # One SQL list is one call to the engine, however many batches there are. Ids are hexadecimal.
    listed = ", ".join(f"'{batch}'" for batch in sorted(batches))
    return rows_df.where(f"kind = '{kind}' AND batch IN ({listed})")
