"""Delta tables by name: in the session's catalog, or as folders."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, is_url, make_folder, remove_folder, write_whole
from clinical_scd2.frames.columns import quoted
from clinical_scd2.runtime.sail import is_sail
from clinical_scd2.storage.fence import fenced
from clinical_scd2.storage.files import read_parquet
from clinical_scd2.storage.lock import Lock
from clinical_scd2.storage.logs.catalog import CatalogLog
from clinical_scd2.storage.logs.commits import TableCommit
from clinical_scd2.storage.logs.folder import FolderLog
from clinical_scd2.storage.paths import engine_path
from clinical_scd2.storage.settings import allow_early_dates, keep_literal
from clinical_scd2.storage.warehouse import creating_mark, holds_table, table_folder, warehouse_of
from clinical_scd2.storage.writers.sail import EXACT_READ, SailWriter
from clinical_scd2.storage.writers.spark import COLUMN_MAPPING, SparkWriter, needs_column_mapping

DELETE = "_scd2_delete"
TARGET = "_scd2_t."  # in a MERGE's condition, before a column of the table
LARGE_TABLE_BYTES = 32 << 20
_LABEL = "scd2.published"
_DELETION_VECTORS = "delta.enableDeletionVectors"


class MergeSource(NamedTuple):
    df: DataFrame
    within: str = "true"  # a condition on TARGET that all the matching rows meet
    fits_in_memory: bool = False


class TableReader:
    """Reads tables by name. With a `warehouse` they are its folders, and without it they are in the catalog."""

    def __init__(self, spark: SparkSession, warehouse: Location | None) -> None:
        self.spark = spark
        self.warehouse = warehouse
        self.engine = "sail" if is_sail(spark) else "spark"
        if warehouse is None and is_sail(spark):
            raise InputError("Sail has no catalog that outlives the process. Use --engine spark.")

    @classmethod
    def of(cls, spark: SparkSession, config: Config, home: Location) -> Self:
        """Where `warehouse` says or the tables already are; for a new dimension, a catalog that has its schema."""
        keep_literal(spark, " ".join(config.keys))
        allow_early_dates(spark)
        folders = cls(spark, warehouse_of(config, home))
        if folders.warehouse is None or config.warehouse or is_sail(spark) or is_url(home):
            return folders
        if folders.exists(config.ledger) or (config.master and folders.exists(config.master)):
            return folders
        catalog, schema = cls(spark, None), config.history.rpartition(".")[0]
        is_fleeting = spark.conf.get("spark.sql.catalogImplementation", "") == "in-memory"
        is_always_there = is_fleeting and schema.lower().removeprefix("spark_catalog.") == "default"
        if schema and not is_always_there and spark.catalog.databaseExists(catalog.sql_name(schema)):
            return catalog
        return folders if is_fleeting or str(spark.conf.get("spark.master", "")).startswith("local") else catalog

    def folder(self, name: str) -> Location | None:
        return None if self.warehouse is None else table_folder(self.warehouse, name)

    def sql_name(self, name: str) -> str:
        folder = self.folder(name)
        return f"delta.{quoted(engine_path(self.spark, folder))}" if folder else ".".join(map(quoted, name.split(".")))

    def describe(self, name: str) -> str:
        folder = self.folder(name)
        return f"{name} ({folder})" if folder else name

    def exists(self, name: str) -> bool:
        folder = self.folder(name)
        return holds_table(folder) if folder else self.spark.catalog.tableExists(self.sql_name(name))

    def read(self, name: str, version: int | None = None) -> DataFrame:
        reader = self.spark.read if version is None else self.spark.read.option("versionAsOf", version)
        folder = self.folder(name)
        if folder is None:
            return reader.table(self.sql_name(name))
        if FolderLog(folder).version < 0:
            return read_parquet(self.spark, folder)
        options = EXACT_READ if self.engine == "sail" else {}
        return reader.format("delta").options(**options).load(engine_path(self.spark, folder))

    def has_change_data(self, name: str) -> bool:
        """Whether the table's change data feed is on, and the engine can read it."""
        return self.engine != "sail" and self.properties(name).get("delta.enableChangeDataFeed", "").lower() == "true"

    def change_data(self, name: str, versions: range) -> DataFrame:
        """The rows that these commits took out and put in."""
        reader = self.spark.read.options(readChangeFeed=True, startingVersion=versions[0], endingVersion=versions[-1])
        folder = self.folder(name)
        return (
            reader.format("delta").load(engine_path(self.spark, folder))
            if folder
            else reader.table(self.sql_name(name))
        )

    def commits(self, name: str, newest: int | None = None) -> list[TableCommit]:
        """The commits that the table's log still holds, oldest first. A table without time travel has none."""
        return self._log(name).commits(newest)

    def data_commits_after(self, name: str, version: int) -> tuple[int, int]:
        """The table's version, and at most how many commits changed its data after `version`."""
        recent = self.commits(name, newest=2)
        if not recent:
            raise InputError(
                f"The versions of {self.describe(name)} cannot be read, as happens under a row filter or a column "
                "mask. Put the policy on a view over the table, or exempt the principal that runs this."
            )
        if recent[-1].version - version > len(recent):
            recent = self.commits(name, newest=recent[-1].version - version)
        latest = recent[-1].version
        upkeep = sum(commit.version > version and not commit.changes_data for commit in recent)
        return latest, abs(latest - version) - upkeep

    def properties(self, name: str) -> dict[str, str]:
        return self._log(name).properties

    def _log(self, name: str) -> FolderLog | CatalogLog:
        folder = self.folder(name)
        return FolderLog(folder) if folder else CatalogLog(self.spark, self.sql_name(name))


class Tables(TableReader):
    """Also writes them."""

    lock: Lock | None = None  # checked before each write

    def create(self, name: str, df: DataFrame, properties: Mapping[str, str]) -> None:
        """Makes the table with its rows in one commit. Fails if it exists."""
        folder, writer = self.folder(name), self._writer(name)
        if folder and not self.exists(name):
            remove_folder(folder)  # what a killed creation left
            make_folder(folder.parent)
            creating_mark(folder).write_bytes(b"")
        mapping = {COLUMN_MAPPING: "name"} if needs_column_mapping(df.schema) else {}
        writer.create(df, {**properties, **mapping})
        if folder:
            creating_mark(folder).unlink(missing_ok=True)

    def replace(self, name: str, df: DataFrame, pinned: int | None = None) -> None:
        """Swaps the rows and columns in one commit. Properties, grants and earlier versions stay.

        With `pinned`, this and the merges fail as a lost race unless the table still has that version's rows.
        """
        if needs_column_mapping(df.schema) and self.properties(name).get(COLUMN_MAPPING, "none") == "none":
            self._writer(name).map_columns()
        self._writer(name).write(self._fenced(name, df, pinned), "overwrite", {"overwriteSchema": "true"})

    def append(self, name: str, df: DataFrame, options: Mapping[str, str]) -> bool:
        """With the options txnAppId and txnVersion, skip a version that was written before.

        For a folder, return whether it was new. In a catalog Delta does not say.
        """
        folder, application = self.folder(name), options.get("txnAppId")
        if folder and application and FolderLog(folder).last_transaction(application) >= int(options["txnVersion"]):
            return False
        self._writer(name).write(df, "append", options)
        return True

    def label(self, name: str) -> str:
        """Return the text that `set_label` left on a table, if any."""
        if (folder := self.folder(name)) is None:
            return self.properties(name).get(_LABEL, "")
        with suppress(FileNotFoundError):
            return (folder / f"_{_LABEL}").read_text()
        return ""

    def set_label(self, name: str, text: str) -> None:
        """Leave a few plain words on a table. In a folder they are a file that Delta ignores, which saves a commit."""
        if folder := self.folder(name):
            write_whole(folder / f"_{_LABEL}", text.encode())
        else:
            self._writer(name).set_properties({_LABEL: text})

    def merge(self, name: str, changes: MergeSource, identity: Sequence[str], pinned: int | None = None) -> None:
        """One commit that deletes the rows flagged in the column DELETE, and inserts or updates the others."""
        updates = ", ".join(f"{quoted(each)} = _scd2_s.{quoted(each)}" for each in changes.df.columns if each != DELETE)
        self._merge(name, changes, _same(identity), f"WHEN MATCHED THEN UPDATE SET {updates}", pinned)

    def swap_rows(self, name: str, changes: MergeSource, keys: Sequence[str]) -> None:
        """One commit that deletes all rows with the `keys` of a row flagged in DELETE, and inserts the others."""
        self._merge(name, changes, f"{_same(keys)} AND _scd2_s.{DELETE}", "", None)

    def compact(self, name: str) -> None:
        self._writer(name).compact()
        self.speed_up_merges(name)

    def speed_up_merges(self, name: str) -> None:
        """Gives a large table deletion vectors. A small one gains nothing, and fewer readers could open it."""
        if self.engine == "sail":
            return
        log = self._log(name)
        if log.size > LARGE_TABLE_BYTES and not {_DELETION_VECTORS, "delta.appendOnly"} & set(log.properties):
            self._writer(name).set_properties({_DELETION_VECTORS: "true"})

    def _merge(self, name: str, changes: MergeSource, match: str, otherwise: str, pinned: int | None) -> None:
        columns, writer = [quoted(column) for column in changes.df.columns if column != DELETE], self._writer(name)
        source_df = self._fenced(name, changes.df, pinned)
        # Delta's outer join cannot broadcast the changes. Without the hint it sorts the whole table.
        with writer.view(source_df.hint("shuffle_hash") if changes.fits_in_memory else source_df) as source:
            writer.merge(f"""
                MERGE INTO {self.sql_name(name)} AS _scd2_t USING {source} AS _scd2_s ON {match} AND {changes.within}
                WHEN MATCHED AND _scd2_s.{DELETE} THEN DELETE
                {otherwise}
                WHEN NOT MATCHED AND NOT _scd2_s.{DELETE}
                THEN INSERT ({", ".join(columns)}) VALUES ({", ".join(f"_scd2_s.{column}" for column in columns)})
            """)

    def _fenced(self, name: str, df: DataFrame, pinned: int | None) -> DataFrame:
        """Local folders need no fence, since their lock cannot lapse."""
        if pinned is None or isinstance(self.warehouse, Path):
            return df
        return fenced(df, self.read(name), self.read(name, pinned))

    def _writer(self, name: str) -> SparkWriter:
        if self.lock:
            self.lock.check()
        return (SailWriter if self.engine == "sail" else SparkWriter)(
            self.spark, self.sql_name(name), self.folder(name)
        )


def _same(columns: Sequence[str]) -> str:
    return " AND ".join(f"_scd2_t.{name} = _scd2_s.{name}" for name in map(quoted, columns))
