"""Reads the ledger's rows by batch: those that it holds, and those that a run has staged for it."""

import datetime as dt
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.frames.building import among, empty_frame, union_all
from clinical_scd2.frames.columns import cols, types_of
from clinical_scd2.ledger.rows import LEDGER_FIELDS, master_rows
from clinical_scd2.storage.errors import VersionGoneError
from clinical_scd2.storage.tables import TableReader
from clinical_scd2.storage.workspace import Part, Workspace

_BATCHES_LISTED = 24  # the time that Sail takes to plan a list grows with the square of its length


class StagedFile(BaseModel):
    """Ledger rows that wait for their commit in a file under `runs/`."""

    batches: list[str]
    part: Part


class StagedVersion(BaseModel):
    """A version of the master table that goes in whole, as one batch. It is not copied, but read again."""

    batches: list[str]
    table: str
    version: int
    at: dt.datetime  # of its commit, which tells it from that version of a table that was made again
    names: list[str]
    keys: list[str]
    drop_cols: list[str]


Staged = StagedFile | StagedVersion


def require_version(tables: TableReader, master: str, version: int, at: dt.datetime) -> None:
    """Raise VersionGoneError unless the master's `version` is still the one that was committed `at` that time."""

    def is_among(newest: int | None) -> bool:
        return any((commit.version, commit.at) == (version, at) for commit in tables.commits(master, newest))

    if not tables.exists(master) or not (is_among(newest=1) or is_among(newest=None)):
        raise VersionGoneError(
            f"{master} no longer has the version {version} that this run has read, as when a table is dropped and "
            "made again. Nothing is half applied: run this again."
        )


class Batches:
    """Reads the ledger's rows by batch, with the `staged` ones as if they were committed already."""

    def __init__(
        self, tables: TableReader, ledger: Callable[[], DataFrame], workspace: Workspace, staged: Sequence[Staged] = ()
    ) -> None:
        self.spark = tables.spark
        self.workspace = workspace
        self._tables = tables
        self._ledger = ledger
        self._staged = staged
        self._is_checked = False

    def with_staged(self, staged: Sequence[Staged]) -> "Batches":
        return Batches(self._tables, self._ledger, self.workspace, staged)

    def rows(self, kind: str, batches: Collection[str]) -> DataFrame:
        """Return the rows of some batches. Only their files are read, since even an empty scan has to be planned."""
        frames, unstaged = [], set(batches)
        for staged in self._staged:
            if own := unstaged.intersection(staged.batches):
                frames.append(_of_batches(self._read(staged), kind, own, self.workspace))
                unstaged -= own
        # After the commit the ledger has the staged batches too, and they must not count twice.
        if unstaged:
            frames.append(_of_batches(self._stored, kind, unstaged, self.workspace))
        return union_all(frames) if frames else empty_frame(self.spark, LEDGER_FIELDS)

    def staged(self) -> list[DataFrame]:
        """Return all staged rows for the commit. Their versions are checked anew, since the tasks take time."""
        self.check_versions()
        return list(map(self._read, self._staged))

    def check_versions(self) -> None:
        """Raise VersionGoneError if a staged version of the master is no longer the one that intake has checked."""
        for staged in self._staged:
            if isinstance(staged, StagedVersion):
                require_version(self._tables, staged.table, staged.version, staged.at)
        self._is_checked = True

    @cached_property
    def _stored(self) -> DataFrame:
        return self._ledger()

    def _read(self, staged: Staged) -> DataFrame:
        if isinstance(staged, StagedFile):
            return self.workspace.read(staged.part)
        if not self._is_checked:
            self.check_versions()
        master = self._tables.read(staged.table, staged.version)
        master = master.select(*cols(kept_columns(master.columns, staged.drop_cols))).toDF(*staged.names)
        return master_rows(master, types_of(master), staged.keys, F.lit(staged.batches[0]))


def _of_batches(rows_df: DataFrame, kind: str, batches: Collection[str], workspace: Workspace) -> DataFrame:
    rows = rows_df.where(F.col("kind") == kind)
    if len(batches) <= _BATCHES_LISTED:  # a list lets the engine skip files
        return rows.where(F.col("batch").isin(sorted(batches)))
    return among(rows, workspace.listed({"batch": "string"}, [[batch] for batch in batches]), ["batch"], len(batches))
