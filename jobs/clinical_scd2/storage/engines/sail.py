"""Sail, for tables in local folders. The package deltalake does the upkeep that Sail lacks."""

import hashlib
import json
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.location import Location, make_folder
from clinical_scd2.frames.building import empty_frame
from clinical_scd2.frames.columns import col, null_of, type_text, types_of
from clinical_scd2.storage.delta_log import COMPACTION, Action, FolderLog
from clinical_scd2.storage.engines.base import (
    COLUMN_MAPPING,
    MASTER_PREFIX,
    SAIL_CAN,
    beyond_sail,
    properties_clause,
    sail_carries,
    temporary_view,
)

if TYPE_CHECKING:
    from deltalake import DeltaTable, PostCommitHookProperties

_SMALL_FILE_BYTES = 16 << 20
# For a run's own files. Without statistics, no NaN is misread as `storage/parquet.py` describes.
_QUICK_TO_WRITE = {"compression": "snappy", "statistics_enabled": "none", "dictionary_enabled": "false"}
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_MISREAD_BY_DELTALAKE = re.compile(r"%[0-9A-Fa-f]{2}|[\\\x00-\x1f\x7f\udc80-\udcff]")


@dataclass
class SailEngine:
    spark: SparkSession
    name = "sail"
    can = SAIL_CAN

    def prepare(self, names: str) -> None:
        """Do nothing, since Sail's session is our own and starts with the settings that it needs."""

    def path(self, place: Location) -> str:
        return str(_plain_path(_local(place).absolute()))

    def read_parquet(self, *paths: Location, schema: str | None = None) -> DataFrame:
        places = [self.path(path) for path in paths]
        for path in paths:
            path.stat()  # Sail would read what is missing as no rows
        return (self.spark.read.schema(schema) if schema else self.spark.read).parquet(*places)

    def save_parquet(self, df: DataFrame, folder: Location) -> None:
        make_folder(folder)  # Sail makes none if there are no rows
        df.write.options(**_QUICK_TO_WRITE).parquet(self.path(folder), mode="append")

    def read_delta(self, folder: Location, **options: int) -> DataFrame:
        # Where a file's least and greatest value are equal, Sail takes the column from the log, through a double.
        # That rounds a long decimal. With this option it reads the file.
        reader = self.spark.read.format("delta").options(metadataAsDataRead="true", **options)
        # Sail remembers a table by its path and version, also once it was made anew. So each log has a path of its own.
        changed = (_local(folder) / "_delta_log").stat().st_mtime_ns
        return reader.load(str(_link_to(_local(folder).absolute(), str(changed))))

    def writer(self, sql_name: str, folder: Location | None) -> "SailWriter":
        return SailWriter(self, _local(folder))


class SailWriter:
    """Writes one folder table. The caller holds the lock."""

    def __init__(self, engine: SailEngine, folder: Path) -> None:
        self._engine = engine
        self._folder = folder
        # Sail may rewrite _last_checkpoint, and Spark would then trip over its own checksum of the old one.
        (folder / "_delta_log" / "._last_checkpoint.crc").unlink(missing_ok=True)

    def create(self, df: DataFrame, properties: Mapping[str, str]) -> None:
        with self._expecting_commit(), temporary_view(_as_spark_stores(df, {})) as source:
            self._engine.spark.sql(
                f"CREATE TABLE scd2_{uuid.uuid4().hex} USING delta LOCATION '{self._engine.path(self._folder)}' "
                f"{properties_clause(properties)} AS SELECT * FROM {source}"
            )

    def write(self, df: DataFrame, mode: str, options: Mapping[str, str]) -> None:
        if "txnAppId" in options:  # Sail ignores it, so `FolderLog.last_transaction` looks here as well
            options = {**options, "userMetadata": f"{options['txnAppId']} {options['txnVersion']}"}
        if mode == "append" or "overwriteSchema" in options:
            df = _as_spark_stores(df, _column_types(FolderLog(self._folder)) if mode == "append" else {})
        with self._expecting_commit():
            df.write.format("delta").mode(mode).options(**options).save(self._engine.path(self._folder))

    def merge(self, statement: str) -> None:
        self._drop_misleading_statistics()
        self._engine.spark.sql(statement)

    def set_properties(self, properties: Mapping[str, str]) -> None:
        with self._log_in_deltalake() as table:
            table.alter.set_table_properties(dict(properties), post_commithook_properties=_commit_only())

    def compact(self) -> None:
        log = FolderLog(self._folder)
        if sum(file["size"] < _SMALL_FILE_BYTES for file in log.files) < 2:
            return
        # deltalake refuses to compact a table with column mapping, and looks for `a%20b` in `a b`, even through a link.
        # Sail rewrites such a table, unless it is append-only: that one keeps its files until Spark joins them.
        has_mapping = log.properties.get(COLUMN_MAPPING, "none") != "none"
        if not has_mapping and not _MISREAD_BY_DELTALAKE.search(str(self._folder.resolve())):
            self._compact_with_deltalake()
        elif log.properties.get("delta.appendOnly") != "true":
            self._rewrite()

    def vacuum(self, hours: int | None) -> None:
        from deltalake import DeltaTable

        if not _MISREAD_BY_DELTALAKE.search(str(self._folder.resolve())):
            # Without `full`, it would miss the files whose removal a checkpoint has forgotten.
            DeltaTable(self._folder.resolve()).vacuum(
                hours, False, enforce_retention_duration=False, full=True, post_commithook_properties=_commit_only()
            )

    def _compact_with_deltalake(self) -> None:
        from deltalake import ColumnProperties, DeltaTable, WriterProperties

        # deltalake would note each file's least and greatest decimal as a double, and readers skip files by those.
        no_bounds = WriterProperties(default_column_properties=ColumnProperties(statistics_enabled="NONE"))
        DeltaTable(self._folder.resolve()).optimize.compact(
            target_size=_SMALL_FILE_BYTES, writer_properties=no_bounds, post_commithook_properties=_commit_only()
        )

    def _rewrite(self) -> None:
        self.write(self._engine.read_delta(self._folder), "overwrite", {"userMetadata": COMPACTION})

    def _drop_misleading_statistics(self) -> None:
        """List anew, without their bounds, the files whose long decimals a MERGE would round as `read_delta` says."""
        if any(file.get("deletionVector") and _would_be_rounded(file) for file in FolderLog(self._folder).files):
            self._rewrite()  # deltalake would list such a file without its deletion vector
        if not (files := list(filter(_would_be_rounded, FolderLog(self._folder).files))):
            return
        from deltalake.transaction import AddAction, CommitProperties

        adds = [
            AddAction(unquote(file["path"]), file["size"], {}, file["modificationTime"], False, _row_count_only(file))
            for file in files
        ]
        with self._log_in_deltalake() as table:
            table.create_write_transaction(
                list(adds),
                "append",
                table.schema(),
                commit_properties=CommitProperties({"userMetadata": COMPACTION}),
                post_commithook_properties=_commit_only(),
            )

    @contextmanager
    def _log_in_deltalake(self) -> Iterator["DeltaTable"]:
        """Open the table for a commit that touches no data file. A link to its log alone works under any path."""
        from deltalake import DeltaTable

        with tempfile.TemporaryDirectory(dir=_links_folder()) as stand_in:
            Path(stand_in, "_delta_log").symlink_to(self._folder.absolute() / "_delta_log")
            yield DeltaTable(stand_in)

    @contextmanager
    def _expecting_commit(self) -> Iterator[None]:
        """Fail if a write leaves no commit in the folder, as when Sail has misread the path."""
        self._folder.mkdir(parents=True, exist_ok=True)
        before = FolderLog(self._folder).version
        yield
        if FolderLog(self._folder).version <= before:
            raise Scd2Error(f"Sail's write did not reach the table {self._folder}. Use --engine spark.")


def _commit_only() -> "PostCommitHookProperties":
    """Return the options that make deltalake leave checkpoints and the cleaning of the log to the engines."""
    from deltalake import PostCommitHookProperties

    return PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)


def _as_spark_stores(df: DataFrame, table_types: dict[str, str]) -> DataFrame:
    """Return `df` with NULL for the table's columns that it lacks, and without NOT NULL, lengths or comments."""
    own = types_of(df)
    for name, kind in own.items():
        if name.startswith(MASTER_PREFIX) and not sail_carries(kind):
            raise beyond_sail(f"a column has the type {kind}")
    types = table_types | own
    nulls = {name: null_of(kind) for name, kind in types.items()}
    bare = df.select(
        *[(F.coalesce(col(name), null) if name in own else null).alias(name) for name, null in nulls.items()]
    )
    return empty_frame(df.sparkSession, types).union(bare)


def _row_count_only(file: Action) -> str:
    return json.dumps({"numRecords": json.loads(file["stats"])["numRecords"]})


def _would_be_rounded(file: Action) -> bool:
    """Tell whether a file has a column whose bounds are equal as doubles, though no double holds them exactly."""
    stats = json.loads(file.get("stats") or "{}", parse_float=Decimal)
    bounds = ((least, stats.get("maxValues", {}).get(name)) for name, least in stats.get("minValues", {}).items())
    return any(
        float(least) == float(most) and {least, most} != {Decimal(repr(float(least)))}
        for least, most in bounds
        if isinstance(least, int | Decimal) and isinstance(most, int | Decimal)
    )


def _column_types(log: FolderLog) -> dict[str, str]:
    fields = T.StructType.fromJson(log.schema).fields if log.version >= 0 else []
    return {field.name: type_text(field.dataType) for field in fields}


def _local(place: Location | None) -> Path:
    if not isinstance(place, Path):
        raise InputError(f"Sail works on local files only, and not on {place}. Use --engine spark.")
    return place


def _plain_path(path: Path) -> Path:
    """Return a path of plain names to the same place, through a link if need be.

    Sail writes `a b` as `a%20b`, takes `[` as a pattern, and skips `_x`.
    """
    odd = next((folder for folder in (path, *path.parents[:-1]) if not _PLAIN_NAME.fullmatch(folder.name)), None)
    if odd is None:
        return path
    return _link_to(odd) / path.relative_to(odd)


def _link_to(place: Path, mark: str = "") -> Path:
    link = _links_folder() / (hashlib.sha256(bytes(place)).hexdigest()[:32] + mark)
    with suppress(FileExistsError):
        link.symlink_to(place)
    return link


def _links_folder() -> Path:
    folder = Path(_private_folder().name)
    folder.mkdir(mode=0o700, exist_ok=True)  # a cleaner of temporary files may have removed it
    return folder


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    is_plain = all(map(_PLAIN_NAME.fullmatch, Path(tempfile.gettempdir()).parts[1:]))
    return tempfile.TemporaryDirectory(prefix="scd2-links-", dir=None if is_plain else "/tmp")
