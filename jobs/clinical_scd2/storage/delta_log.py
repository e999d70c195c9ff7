"""Reads what a Delta table's log says of it: its commits, properties and files."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Entry, Location, entries, is_url
from clinical_scd2.storage.errors import lacks_time_travel

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

COMPACTION = "scd2: compaction"  # as a commit's user metadata, on a write that changes no row
_REQUESTS_AT_ONCE = 32
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UPKEEP = (
    "ADD CONSTRAINT",
    "CLUSTER BY",
    "COMPUTE STATS",
    "DROP CONSTRAINT",
    "DROP FEATURE",
    "OPTIMIZE",
    "REORG",
    "ROW TRACKING BACKFILL",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
    "VACUUM",
)
_ROW_EDITS = ("COPY INTO", "DELETE", "MERGE", "STREAMING UPDATE", "TRUNCATE", "UPDATE", "WRITE")
_TABLE_WRITES = ("CLONE", "CONVERT", "CREATE", "REPLACE TABLE", "RESTORE")
_CHANGE_COLUMN = "CHANGE COLUMN"  # a column's comment, default, nullability, place or type
Action = dict[str, Any]
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\w-]+)?\.(?:parquet|json)")


class TableCommit(NamedTuple):
    """One commit of a Delta table, as its log describes it."""

    version: int
    at: datetime
    changes_data: bool  # unless the log shows that the rows, the types and the order of the columns stayed
    operation: str = ""

    @property
    def is_upkeep(self) -> bool:
        """Tell whether it left the rows and the schema alone. Stored content ids depend on this answer."""
        return self.operation.startswith(_UPKEEP)

    @property
    def writes_rows(self) -> bool:
        """Tell whether it is known to be a write. Any other commit may or may not have changed what a reader sees."""
        return self.operation in _ROW_EDITS or self.operation.startswith(_TABLE_WRITES)

    @property
    def keeps_columns(self) -> bool:
        """Tell whether each column still reads the same values from a file. One dropped and added again does not."""
        return self.operation in _ROW_EDITS or self.is_upkeep or self.operation.startswith(_CHANGE_COLUMN)


def table_commit(
    version: int,
    micros: int,
    operation: str | None,
    user_metadata: str | None,
    parameters: Mapping[str, object] | None = None,
    can_widen: Callable[[], bool] = lambda: True,
) -> TableCommit:
    """Describe one entry of a log. `can_widen` tells whether the table has Delta's type widening."""
    operation = "OPTIMIZE" if user_metadata == COMPACTION else operation or ""
    commit = TableCommit(version, _EPOCH + timedelta(microseconds=micros), not operation.startswith(_UPKEEP), operation)
    # The log spells a new comment and a wider type alike, but only a table with type widening can get a wider type.
    if operation.startswith(_CHANGE_COLUMN) and not _moves_column(parameters or {}) and not can_widen():
        return commit._replace(changes_data=False)
    return commit


def _moves_column(parameters: Mapping[str, object]) -> bool:
    return "position" in parameters or '"position":' in str(parameters.get("columns"))


class FolderLog:
    """The log of a folder table as it is now. Python reads it, so this needs no engine and starts no job."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self._log = folder / "_delta_log"
        self._names = [each.name for each in self._listing] if is_url(folder) else _local_names(self._log)
        self._versions = [int(name[:20]) for name in self._names if _COMMIT.fullmatch(name)]
        self.version = max(self._versions, default=-1)

    @cached_property
    def _listing(self) -> list[Entry]:
        """Return the log's files with their sizes and times. On a disk that takes far longer than their names."""
        return entries(self._log)

    def commits(self, newest: int | None = None) -> list[TableCommit]:
        """Return the commits, oldest first.

        They are timed as Delta does it: by the commit's own timestamp, else by its file's, and never going back.
        """
        times, last = {}, -1
        for each in self._listing:
            if (found := _COMMIT.fullmatch(each.name)) and int(found[1]) <= self.version:
                times[int(found[1])] = last = max(each.modified_ms, last + 1)
        commits, versions = [], list(times)[-(newest or 0) :]
        for version, info in zip(versions, self._infos(versions), strict=True):
            millis = info.get("inCommitTimestamp") or times[version]
            details = info.get("operation"), info.get("userMetadata"), info.get("operationParameters")
            commits.append(table_commit(version, 1000 * millis, *details, self._can_widen))
        return commits

    @cached_property
    def metadata(self) -> Action:
        return next(self._newest_first("metaData"), {})

    @cached_property
    def protocol(self) -> Action:
        return next(self._newest_first("protocol"), {})

    @property
    def properties(self) -> dict[str, str]:
        return dict(self.metadata.get("configuration") or {})

    @property
    def schema(self) -> Action:
        return json.loads(self.metadata["schemaString"])

    @cached_property
    def files(self) -> list[Action]:
        """Return the `add` action of each file that holds rows now."""
        live = {unquote(add["path"]): add for add in self._in_checkpoint("add")}
        for version in self._after_checkpoint():
            for remove in self._in_commit(version, "remove"):
                live.pop(unquote(remove["path"]), None)
            live |= {unquote(add["path"]): add for add in self._in_commit(version, "add")}
        return list(live.values())

    @property
    def size(self) -> int:
        return sum(file["size"] for file in self.files)

    def last_transaction(self, application: str) -> int:
        """Return the last `txnVersion` that `application` wrote, or -1. Sail notes it as user metadata."""
        for version in reversed(self._versions):
            noted, _, number = (self._info(version).get("userMetadata") or "").rpartition(" ")
            if noted == application:
                return int(number)
            for txn in self._in_commit(version, "txn"):
                if txn["appId"] == application:
                    return txn["version"]
        return next((txn["version"] for txn in self._in_checkpoint("txn") if txn["appId"] == application), -1)

    def commit_file(self, version: int) -> Location:
        return self._log / f"{version:020}.json"

    def _can_widen(self) -> bool:
        return any(name.startswith("typeWidening") for name in self.protocol.get("writerFeatures") or ())

    def _infos(self, versions: list[int]) -> list[Action]:
        """Return some commits' descriptions. A bucket is asked for many at a time, since each answer takes long."""
        if not is_url(self._log):
            return list(map(self._info, versions))
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list(pool.map(self._info, versions))

    def _info(self, version: int) -> Action:
        return next(self._in_commit(version, "commitInfo"), {})

    def _newest_first(self, kind: str) -> Iterator[Action]:
        for version in reversed(self._after_checkpoint()):
            yield from self._in_commit(version, kind)
        yield from self._in_checkpoint(kind)

    def _after_checkpoint(self) -> range:
        return range(self._checkpoint[0] + 1, self.version + 1)

    def _in_commit(self, version: int, kind: str) -> Iterator[Action]:
        return _actions(self.commit_file(version), kind)

    def _in_checkpoint(self, kind: str) -> Iterator[Action]:
        for name in self._checkpoint[1]:
            yield from _actions(self._log / name, kind)
            for sidecar in _actions(self._log / name, "sidecar") if kind == "add" else ():
                yield from _actions(self._log / "_sidecars" / unquote(sidecar["path"]).rpartition("/")[2], kind)

    @cached_property
    def _checkpoint(self) -> tuple[int, list[str]]:
        """Return the version and the files of the newest checkpoint that is complete."""
        parts: dict[tuple[int, int], list[str]] = {}
        for name in self._names:
            if found := _CHECKPOINT.fullmatch(name):
                parts.setdefault((int(found[1]), int(found[2] or 1)), []).append(name)
        for (version, count), names in sorted(parts.items(), reverse=True):
            if len(written := list(filter(self._is_written, names))) >= count:
                return version, written[:count]
        return -1, []

    def _is_written(self, name: str) -> bool:
        if is_url(self._log):
            return any(each.name == name and each.size for each in self._listing)
        return (file := self._log / name).exists() and file.stat().st_size > 0


def _local_names(folder: Location) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return sorted(os.listdir(str(folder)))  # noqa: PTH208, since a Path for each name is what takes the time
    return []


def _actions(file: Location, kind: str) -> Iterator[Action]:
    """Yield the actions of one kind in a commit or a checkpoint."""
    try:
        if file.suffix == ".json":
            # `open` would first ask a bucket for the file's size.
            text = file.read_bytes() if isinstance(file, Path) else file.fs.cat_file(file.path)
            word = f'"{kind}"'.encode()
            yield from filter(None, (json.loads(line).get(kind) for line in text.split(b"\n") if word in line))
            return
        import pyarrow.parquet as pq

        with file.open("rb") as stream:
            # A thread of pyarrow that still holds a Python file would abort the process as it ends.
            for column in pq.ParquetFile(stream, pre_buffer=False).read([kind], use_threads=False).columns:
                yield from column.drop_null().to_pylist()
    except (FileNotFoundError, ValueError) as error:
        raise Scd2Error(f"The Delta log file {file} is missing or damaged. Restore it from a backup.") from error


class CatalogLog:
    """The log of a table in a catalog, as Spark tells it."""

    def __init__(self, spark: "SparkSession", sql_name: str) -> None:
        self._spark = spark
        self._name = sql_name

    def commits(self, newest: int | None = None) -> list[TableCommit]:
        """Return the commits, oldest first, or none if the table has no time travel."""
        try:
            log = self._spark.sql(f"DESCRIBE HISTORY {self._name}" + (f" LIMIT {newest}" if newest else ""))
            details = "operation", "userMetadata", "operationParameters"
            rows = log.selectExpr("version", "unix_micros(timestamp)", *details).collect()
            if newest is None:  # a policy may allow the list of versions, but not the versions
                self._spark.read.option("versionAsOf", max(row[0] for row in rows)).table(self._name).limit(0).collect()
        except Exception as error:
            if lacks_time_travel(error):
                return []
            raise
        can_widen = cache(lambda: any(name.startswith("delta.feature.typeWidening") for name in self.properties))
        return sorted(table_commit(*row, can_widen=can_widen) for row in rows)  # type: ignore[misc]

    @property
    def properties(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self._spark.sql(f"SHOW TBLPROPERTIES {self._name}").collect()}

    @property
    def size(self) -> int:
        return self._spark.sql(f"DESCRIBE DETAIL {self._name}").select("sizeInBytes").collect()[0][0] or 0
