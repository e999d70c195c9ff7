"""Delta tables by name: in the session's catalog, or as folders under a home."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, Self

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.location import located
from clinical_scd2.frames.columns import quoted
from clinical_scd2.frames.joins import union_all
from clinical_scd2.storage.errors import is_out_of_reach, lacks_time_travel  # noqa: F401
from clinical_scd2.storage.fence import fenced
from clinical_scd2.storage.files import read_parquet

DELETE = "_scd2_delete"
TARGET = "_scd2_t."  # in a MERGE's condition, before a column of the table
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UPKEEP = ("OPTIMIZE", "VACUUM", "REORG", "SET TBLPROPERTIES", "UNSET TBLPROPERTIES", "UPGRADE PROTOCOL", "CLUSTER BY")
CATALOG = "catalog"  # as the setting `warehouse`


class TableCommit(NamedTuple):
    version: int
    at: datetime
    changes_data: bool


class Tables:
    """With a `warehouse`, the table `a.b` is its folder `a/b`. Without, names resolve in the catalog."""

    def __init__(self, spark: SparkSession, warehouse: Path | None) -> None:
        self.spark = spark
        self.warehouse = warehouse

    @classmethod
    def of(cls, spark: SparkSession, spec: Spec, home: Path) -> Self:
        """Where `warehouse` says or the tables already are; for a new dimension, a catalog that has its schema."""
        catalog = cls(spark, None)
        if spec.warehouse == CATALOG or (not spec.warehouse and "DATABRICKS_RUNTIME_VERSION" in os.environ):
            return catalog
        folders = cls(spark, Path(str(located(spec.warehouse or "warehouse", home))))
        if spec.warehouse or folders.exists(spec.ledger) or (spec.master and folders.exists(spec.master)):
            return folders
        is_fleeting = spark.conf.get("spark.sql.catalogImplementation", "") == "in-memory"
        schema = spec.history.rpartition(".")[0]
        is_always_there = is_fleeting and schema.lower().removeprefix("spark_catalog.") == "default"
        if schema and not is_always_there and spark.catalog.databaseExists(catalog.sql_name(schema)):
            return catalog
        return folders if is_fleeting or str(spark.conf.get("spark.master", "")).startswith("local") else catalog

    def folder(self, name: str) -> Path | None:
        return self.warehouse and self.warehouse.joinpath(*name.split("."))

    def sql_name(self, name: str) -> str:
        folder = self.folder(name)
        return f"delta.{quoted(str(folder))}" if folder else ".".join(map(quoted, name.split(".")))

    def describe(self, name: str) -> str:
        folder = self.folder(name)
        return f"{name} ({folder})" if folder else name

    def exists(self, name: str) -> bool:
        folder = self.folder(name)
        if folder is None:
            return self.spark.catalog.tableExists(self.sql_name(name))
        return _has_commit(folder) or (any(folder.glob("[!_.]*")) and not _creating_mark(folder).exists())

    def read(self, name: str, version: int | None = None) -> DataFrame:
        reader = self.spark.read if version is None else self.spark.read.option("versionAsOf", version)
        folder = self.folder(name)
        if folder is None:
            return reader.table(self.sql_name(name))
        return reader.format("delta").load(str(folder)) if _has_commit(folder) else read_parquet(self.spark, folder)

    def commits(self, name: str, newest: int | None = None) -> list[TableCommit]:
        """The commits that the table's log still holds, oldest first. A table without time travel has none."""
        folder = self.folder(name)
        if folder and not _has_commit(folder):
            return []
        try:
            log = self.spark.sql(f"DESCRIBE HISTORY {self.sql_name(name)}" + (f" LIMIT {newest}" if newest else ""))
            rows = log.select("version", F.unix_micros("timestamp"), "operation").collect()
            if folder is None and newest is None:
                self.read(name, max(row[0] for row in rows)).limit(0).collect()
        except Exception as error:
            if lacks_time_travel(error):
                return []
            raise
        return sorted(
            TableCommit(version, _EPOCH + timedelta(microseconds=micros), not (operation or "").startswith(_UPKEEP))
            for version, micros, operation in rows
        )

    def data_commits_after(self, name: str, version: int) -> tuple[int, int]:
        """The table's version, and at most how many commits changed its data after `version`."""
        recent = self.commits(name, newest=2)
        if recent[-1].version - version > len(recent):
            recent = self.commits(name)
        latest = recent[-1].version
        upkeep = sum(commit.version > version and not commit.changes_data for commit in recent)
        return latest, abs(latest - version) - upkeep

    def properties(self, name: str) -> dict[str, str]:
        folder = self.folder(name)
        if folder and not _has_commit(folder):
            return {}
        return {row[0]: row[1] for row in self.spark.sql(f"SHOW TBLPROPERTIES {self.sql_name(name)}").collect()}

    def create(self, name: str, df: DataFrame, properties: Mapping[str, str]) -> None:
        """Makes the table with its rows in one commit. Fails if it exists."""
        folder = self.folder(name)
        if folder and not self.exists(name):
            shutil.rmtree(folder, ignore_errors=True)  # what a killed creation left
            folder.parent.mkdir(parents=True, exist_ok=True)
            _creating_mark(folder).touch()
        settings = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        with self._view(df) as source:
            self.spark.sql(
                f"CREATE TABLE {self.sql_name(name)} USING delta TBLPROPERTIES ({settings}) AS TABLE {source}"
            )
        if folder:
            _creating_mark(folder).unlink(missing_ok=True)

    def replace(self, name: str, df: DataFrame, pinned: int | None = None) -> None:
        """Swaps the rows and columns in one commit. Properties, grants and earlier versions stay.

        With `pinned`, this and the merges fail as a lost race unless the table still has that version's rows.
        """
        self._write(name, self._fenced(name, df, pinned), "overwrite", {"overwriteSchema": "true"})

    def append(self, name: str, df: DataFrame, options: Mapping[str, str]) -> None:
        self._write(name, df, "append", options)

    def merge(
        self, name: str, changes: DataFrame, identity: Sequence[str], within: str, pinned: int | None = None
    ) -> None:
        """One commit that deletes the rows flagged in the column DELETE, and inserts or updates the others.

        `within` is a condition on TARGET that all the matching rows meet.
        """
        updates = ", ".join(f"{name} = _scd2_s.{name}" for name in map(quoted, changes.drop(DELETE).columns))
        changes = self._fenced(name, changes, pinned)
        self._merge(name, changes, f"{_same(identity)} AND {within}", f"WHEN MATCHED THEN UPDATE SET {updates}")

    def swap_rows(self, name: str, studies: DataFrame, rows: DataFrame, pinned: int | None = None) -> None:
        """One commit that replaces all rows of `studies`, a frame of keys, by `rows`."""
        changes = union_all([rows.withColumn(DELETE, F.lit(False)), studies.withColumn(DELETE, F.lit(True))])
        self._merge(name, self._fenced(name, changes, pinned), f"{_same(studies.columns)} AND _scd2_s.{DELETE}", "")

    def compact(self, name: str) -> None:
        self.spark.sql(f"OPTIMIZE {self.sql_name(name)}")

    def _fenced(self, name: str, df: DataFrame, pinned: int | None) -> DataFrame:
        """Folders need no fence: they have a lock."""
        return df if pinned is None or self.warehouse else fenced(df, self.read(name), self.read(name, pinned))

    def _merge(self, name: str, changes: DataFrame, match: str, otherwise: str) -> None:
        columns = [quoted(column) for column in changes.drop(DELETE).columns]
        with self._view(changes) as source:
            self.spark.sql(f"""
                MERGE INTO {self.sql_name(name)} AS _scd2_t USING {source} AS _scd2_s ON {match}
                WHEN MATCHED AND _scd2_s.{DELETE} THEN DELETE
                {otherwise}
                WHEN NOT MATCHED AND NOT _scd2_s.{DELETE}
                THEN INSERT ({", ".join(columns)}) VALUES ({", ".join(f"_scd2_s.{column}" for column in columns)})
            """)

    def _write(self, name: str, df: DataFrame, mode: str, options: Mapping[str, str]) -> None:
        writer = df.write.format("delta").mode(mode).options(**options)
        if folder := self.folder(name):
            writer.save(str(folder))
        else:
            writer.saveAsTable(self.sql_name(name))

    @contextmanager
    def _view(self, df: DataFrame) -> Iterator[str]:
        name = f"scd2_{uuid.uuid4().hex}"
        df.createTempView(name)
        try:
            yield name
        finally:
            self.spark.catalog.dropTempView(name)


def _same(columns: Sequence[str]) -> str:
    return " AND ".join(f"_scd2_t.{name} = _scd2_s.{name}" for name in map(quoted, columns))


def _has_commit(folder: Path) -> bool:
    return any(folder.glob("_delta_log/[0-9]*.json"))


def _creating_mark(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.creating")
