"""Delta tables by name: in the session's catalog, or as folders."""

import atexit
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, is_url, make_folder, remove_folder, write_whole
from clinical_scd2.frames.building import apart_from, union_all
from clinical_scd2.frames.columns import END, START, UPDATED, col, cols, data_type, quoted, types_of
from clinical_scd2.storage.delta_log import CatalogLog, FolderLog, TableCommit
from clinical_scd2.storage.engines.absent import NO_ENGINE, EngineNeeded
from clinical_scd2.storage.engines.base import CHANGE_DATA, COLUMN_MAPPING, TableWriter, temporary_view
from clinical_scd2.storage.engines.choose import engine_of
from clinical_scd2.storage.errors import STALE_WRITE
from clinical_scd2.storage.lock import Lock
from clinical_scd2.storage.parquet import read_folder
from clinical_scd2.storage.warehouse import creating_mark, holds_table, table_folder, warehouse_of

DELETE = "_scd2_delete"  # the column of a MERGE's source that flags the rows to delete
TARGET = "_scd2_t."  # in a MERGE's condition, before a column of the table
LARGE_TABLE_BYTES = 32 << 20
_LABEL = "scd2.published"
_DELETION_VECTORS = "delta.enableDeletionVectors"


class MergeSource(NamedTuple):
    """The rows that a MERGE brings, and what is known of them that makes it quicker."""

    df: DataFrame
    within: str = "true"  # a condition on TARGET that all the matching rows meet
    fits_in_memory: bool = False
    saved: Callable[[DataFrame], DataFrame] = lambda df: df  # writes a frame to a file, and reads that


class TableReader:
    """Reads tables by name. With a `warehouse` they are its folders, and without it they are in the catalog."""

    def __init__(self, spark: SparkSession, warehouse: Location | None) -> None:
        self.spark = spark
        self.warehouse = warehouse
        self._engine = engine_of(spark)
        self.engine = self._engine.name  # for the ledger's record; what it can do is in `can`
        self.can = self._engine.can
        if warehouse is None and not self.can.use_catalogs:
            raise InputError("Sail has no catalog that outlives the process. Use --engine spark.")

    @classmethod
    def of(cls, spark: SparkSession, config: Config, home: Location) -> Self:
        """Open a dimension's tables where its settings say, or where they already are.

        A new dimension goes into the catalog if that has its schema. docs/engines.md lists the rules.
        """
        folders = cls(spark, warehouse_of(config, home))
        folders._engine.prepare(" ".join(config.keys))
        if folders.warehouse is None or config.warehouse or not folders.can.use_catalogs or is_url(home):
            return folders
        if folders.exists(config.ledger) or (config.master and folders.exists(config.master)):
            return folders
        catalog, schema = cls(spark, None), config.history.rpartition(".")[0]
        is_in_memory = spark.conf.get("spark.sql.catalogImplementation", "") == "in-memory"
        is_always_there = is_in_memory and schema.lower().removeprefix("spark_catalog.") == "default"
        if schema and not is_always_there and spark.catalog.databaseExists(catalog.sql_name(schema)):
            return catalog
        return folders if is_in_memory or str(spark.conf.get("spark.master", "")).startswith("local") else catalog

    def require_engine(self) -> None:
        """End a try without an engine at once, before work that would have to be done again with one."""
        if self.spark is NO_ENGINE:
            raise EngineNeeded

    def folder(self, name: str) -> Location | None:
        return None if self.warehouse is None else table_folder(self.warehouse, name)

    def sql_name(self, name: str) -> str:
        folder = self.folder(name)
        return f"delta.{quoted(self._engine.path(folder))}" if folder else ".".join(map(quoted, name.split(".")))

    def describe(self, name: str) -> str:
        folder = self.folder(name)
        return f"{name} ({folder})" if folder else name

    def exists(self, name: str) -> bool:
        folder = self.folder(name)
        return holds_table(folder) if folder else self.spark.catalog.tableExists(self.sql_name(name))

    def read(self, name: str, version: int | None = None, scratch: Callable[[], Location] | None = None) -> DataFrame:
        """Read a table, now or at an earlier version.

        A folder may also hold plain Parquet. If its files need converting, `scratch` names a new folder for that.
        """
        self.require_engine()
        if (folder := self.folder(name)) and FolderLog(folder).version < 0:
            return read_folder(self._engine, folder, name, scratch or _temporary_folder)
        return self._read_delta(name) if version is None else self._read_delta(name, versionAsOf=version)

    def has_change_data(self, name: str) -> bool:
        """Tell whether the table's change data feed is on, and the engine can read it."""
        return self.can.read_change_data and self.properties(name).get(CHANGE_DATA, "").lower() == "true"

    def change_data(self, name: str, versions: range) -> DataFrame:
        """Return the rows that these commits took out and put in."""
        return self._read_delta(name, readChangeFeed=True, startingVersion=versions[0], endingVersion=versions[-1])

    def commits(self, name: str, newest: int | None = None) -> list[TableCommit]:
        """Return the commits that the table's log still holds, oldest first. A table without time travel has none."""
        return self._log(name).commits(newest)

    def data_commits_after(self, name: str, version: int) -> tuple[int, int]:
        """Return the table's version, and at most how many commits changed its data after `version`."""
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

    def _read_delta(self, name: str, **options: int) -> DataFrame:
        if folder := self.folder(name):
            df = self._engine.read_delta(folder, **options)
        else:
            df = self.spark.read.options(**options).table(self.sql_name(name))
        return _without_collations(df) if self.can.collate_text else df

    def _log(self, name: str) -> FolderLog | CatalogLog:
        folder = self.folder(name)
        return FolderLog(folder) if folder else CatalogLog(self.spark, self.sql_name(name))


class Tables(TableReader):
    """Reads and writes tables by name."""

    lock: Lock | None = None  # checked before each write

    def create(self, name: str, df: DataFrame, properties: Mapping[str, str]) -> None:
        """Make the table with its rows in one commit, and fail if it exists."""
        folder, writer = self.folder(name), self._writer(name)
        if folder and not self.exists(name):
            remove_folder(folder)  # what a killed creation left
            make_folder(folder.parent)
            creating_mark(folder).write_bytes(b"")
        mapping = {COLUMN_MAPPING: "name"} if _needs_column_mapping(df.schema) else {}
        writer.create(df, {**properties, **mapping})
        if folder:
            creating_mark(folder).unlink(missing_ok=True)

    def replace(self, name: str, df: DataFrame, pinned: int | None = None) -> None:
        """Replace the rows and columns in one commit. Properties, grants and earlier versions stay.

        With `pinned`, this and `merge` fail as a lost race unless the table still has that version's rows.
        """
        if _needs_column_mapping(df.schema) and self.properties(name).get(COLUMN_MAPPING, "none") == "none":
            self._writer(name).set_properties({COLUMN_MAPPING: "name"})
        self._writer(name).write(self._fenced(name, df, pinned), "overwrite", {"overwriteSchema": "true"})

    def append(self, name: str, df: DataFrame, options: Mapping[str, str]) -> bool:
        """Append rows, unless the options txnAppId and txnVersion name a write that was made before.

        Return False if the write is known to have been skipped. In a catalog, Delta does not say.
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
        """Delete the rows that are flagged in the column DELETE, and insert or update the others, in one commit."""
        if not self.can.update_cheaply:
            self._swap(name, changes, changes.df, identity)
            return
        updates = ", ".join(f"{quoted(each)} = _scd2_s.{quoted(each)}" for each in changes.df.columns if each != DELETE)
        self._merge(name, changes, _equal_in(identity), f"WHEN MATCHED THEN UPDATE SET {updates}", pinned)

    def swap_rows(self, name: str, changes: MergeSource, keys: Sequence[str]) -> None:
        """Delete all rows with the `keys` of a row that is flagged in DELETE, and insert the others, in one commit."""
        if self.can.update_cheaply:
            self._merge(name, changes, f"{_equal_in(keys)} AND _scd2_s.{DELETE}", "", None)
        else:
            self._swap(name, changes, changes.df.where(F.col(DELETE)), keys)

    def compact(self, name: str) -> None:
        """Join a table's small files. This changes no row."""
        self._writer(name).compact()
        self.speed_up_merges(name)

    def vacuum(self, name: str, hours: int | None = None) -> None:
        """Delete the files that were replaced over `hours` ago. The default is the table's own retention."""
        self._writer(name).vacuum(hours)

    def set_properties(self, name: str, properties: Mapping[str, str]) -> None:
        self._writer(name).set_properties(properties)

    def speed_up_merges(self, name: str) -> None:
        """Give a large table deletion vectors. A small one gains nothing, and fewer readers could open it."""
        log = self._log(name)
        if log.size > LARGE_TABLE_BYTES and not {_DELETION_VECTORS, "delta.appendOnly"} & set(log.properties):
            self._writer(name).set_properties({_DELETION_VECTORS: "true"})

    def _swap(self, name: str, changes: MergeSource, going_df: DataFrame, identity: Sequence[str]) -> None:
        """Take out the rows that have an `identity` of `going_df`, and put in the changes that are not flagged.

        Only with deletion vectors is a MERGE quicker than writing the table anew. It then reads just the identities.
        """
        coming = changes.df.where(~F.col(DELETE))
        if changes.fits_in_memory and self.properties(name).get(_DELETION_VECTORS) == "true":
            source = union_all([coming, going_df.select(*cols(identity), F.lit(True).alias(DELETE))])
            # Sail must know the source's size, or it would hold the table in memory and not the source.
            sized = changes._replace(df=changes.saved(source))
            self._merge(name, sized, f"{_equal_in(identity)} AND _scd2_s.{DELETE}", "", None)
        else:
            staying = apart_from(self.read(name), going_df, identity)
            self._writer(name).write(staying.unionByName(coming.drop(DELETE)), "overwrite", {})

    def _merge(self, name: str, changes: MergeSource, match: str, otherwise: str, pinned: int | None) -> None:
        columns, writer = [quoted(column) for column in changes.df.columns if column != DELETE], self._writer(name)
        source_df = self._fenced(name, changes.df, pinned)
        # Delta's outer join cannot broadcast the changes. Without the hint it sorts the whole table.
        with temporary_view(source_df.hint("shuffle_hash") if changes.fits_in_memory else source_df) as source:
            writer.merge(f"""
                MERGE INTO {self.sql_name(name)} AS _scd2_t USING {source} AS _scd2_s ON {match} AND {changes.within}
                WHEN MATCHED AND _scd2_s.{DELETE} THEN DELETE
                {otherwise}
                WHEN NOT MATCHED AND NOT _scd2_s.{DELETE}
                THEN INSERT ({", ".join(columns)}) VALUES ({", ".join(f"_scd2_s.{column}" for column in columns)})
            """)

    def _fenced(self, name: str, df: DataFrame, pinned: int | None) -> DataFrame:
        """Return `df`, made to fail when it is read unless the table still has the rows of the version `pinned`.

        This stops a stale write where no lock can. Delta reads the table inside the write's transaction, so a commit
        after that read is a conflict. Local folders need no fence, since their lock cannot lapse.
        """
        if pinned is None or isinstance(self.warehouse, Path):
            return df
        both = _fingerprint(self.read(name), "live").crossJoin(_fingerprint(self.read(name, pinned), "pinned"))
        is_stale = ~F.col("live").eqNullSafe(F.col("pinned"))
        # Every column raises, so that no optimizer can drop this branch, whichever of them the write looks at.
        failure = F.when(is_stale, F.raise_error(STALE_WRITE))
        failures = [failure.cast(data_type(kind)).alias(column) for column, kind in types_of(df).items()]
        return df.union(both.where(is_stale).select(*failures))

    def _writer(self, name: str) -> TableWriter:
        if self.lock:
            self.lock.check()
        return self._engine.writer(self.sql_name(name), self.folder(name))


def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="scd2-"))
    atexit.register(remove_folder, folder)
    return folder


def _without_collations(df: DataFrame) -> DataFrame:
    """Return `df` with plain text, which is compared byte by byte, in place of text that has a collation."""
    types = types_of(df)
    plain = {name: re.sub(r"\bstring collate [\w.]+", "string", kind) for name, kind in types.items()}
    if plain == types:
        return df
    return df.select(*[col(name).cast(data_type(kind)).alias(name) for name, kind in plain.items()])


def _fingerprint(df: DataFrame, name: str) -> DataFrame:
    """Return one value that changes with any write of the table.

    Each write of a version changes its dates or its time. The log table has neither, and is hashed whole.
    """
    telling = [START, END, UPDATED] if UPDATED in df.columns else df.columns
    hashes = F.sum(F.xxhash64(*cols(telling)).cast("decimal(38,0)"))
    return df.agg(F.concat_ws(" ", F.count("*"), hashes, F.lit(repr(types_of(df)))).alias(name))


def _needs_column_mapping(kind: T.DataType) -> bool:
    """Tell whether a name in `kind` has a character that Delta allows only with column mapping."""
    if isinstance(kind, T.StructType):
        return any(re.search(r"[ ,;{}()\n\t=]", field.name) or _needs_column_mapping(field.dataType) for field in kind)
    if isinstance(kind, T.MapType):
        return _needs_column_mapping(kind.keyType) or _needs_column_mapping(kind.valueType)
    return isinstance(kind, T.ArrayType) and _needs_column_mapping(kind.elementType)


def _equal_in(columns: Sequence[str]) -> str:
    return " AND ".join(f"_scd2_t.{name} = _scd2_s.{name}" for name in map(quoted, columns))
