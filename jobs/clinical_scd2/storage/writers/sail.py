"""Sail's writes to one folder table, and in Python what Sail lacks of Delta. The caller holds the lock."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.location import Location, remove_folder
from clinical_scd2.frames.building import empty_frame
from clinical_scd2.frames.columns import col, type_text, types_of
from clinical_scd2.storage.files import read_parquet, save_parquet, schema_text
from clinical_scd2.storage.logs.commits import COMPACTION
from clinical_scd2.storage.logs.folder import Action, FolderLog
from clinical_scd2.storage.paths import engine_path
from clinical_scd2.storage.sail_limits import MASTER_PREFIX, type_objection
from clinical_scd2.storage.writers.spark import COLUMN_MAPPING, SparkWriter, listed

_SMALL_FILE_BYTES = 16 << 20
# Where a file's least and greatest value are equal, Sail takes the column from the log, and through a double.
# That rounds a long decimal. With this option it reads the file.
EXACT_READ = {"metadataAsDataRead": "true"}


class SailWriter(SparkWriter):
    _folder: Path

    def __init__(self, spark: SparkSession, sql_name: str, folder: Location | None) -> None:
        super().__init__(spark, sql_name, folder)
        # Sail may rewrite the file, and Spark would then trip over the checksum that it left beside it.
        (self._folder / "_delta_log" / "._last_checkpoint.crc").unlink(missing_ok=True)

    def create(self, df: DataFrame, properties: Mapping[str, str]) -> None:
        name, location = f"scd2_{uuid.uuid4().hex}", engine_path(self.spark, self._folder)
        with self._one_commit(), self.view(_stored(self.spark, df, {})) as source:
            self.sql(
                f"CREATE TABLE {name} USING delta LOCATION '{location}' {listed(properties)} AS SELECT * FROM {source}"
            )

    def write(self, df: DataFrame, mode: str, options: Mapping[str, str]) -> None:
        log = FolderLog(self._folder)
        if "txnAppId" in options:
            options = {**options, "userMetadata": f"{options['txnAppId']} {options['txnVersion']}"}
        with self._one_commit():
            super().write(_stored(self.spark, df, _types(log) if mode == "append" else {}), mode, options)

    def map_columns(self) -> None:
        """The columns that are there keep their names in the files."""
        log = FolderLog(self._folder)
        schema, protocol = log.schema, {name: value for name, value in log.protocol.items() if value is not None}
        for number, field in enumerate(schema["fields"], 1):
            field["metadata"] |= {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": field["name"]}
        settings = {COLUMN_MAPPING: "name", "delta.columnMapping.maxColumnId": str(len(schema["fields"]))}
        metadata = {"configuration": log.properties | settings, "format": {"provider": "parquet", "options": {}}}
        for version, features, least in (
            ("minReaderVersion", "readerFeatures", 2),
            ("minWriterVersion", "writerFeatures", 5),
        ):
            protocol[version] = max(protocol[version], least)
            if features in protocol:
                protocol[features] = sorted({*protocol[features], "columnMapping"})
        metadata |= {"schemaString": json.dumps(schema)}
        _commit(log, "SET TBLPROPERTIES", [{"protocol": protocol}, {"metaData": log.metadata | metadata}])

    def merge(self, statement: str) -> None:
        """A MERGE has no EXACT_READ, so the statistics that would mislead it are dropped first."""
        log = FolderLog(self._folder)
        kept = ("path", "size", "modificationTime", "deletionVector")
        adds = [
            {name: file[name] for name in kept if file.get(name) is not None}
            | {"dataChange": False, "partitionValues": {}, "stats": json.dumps({"numRecords": stats["numRecords"]})}
            for file in log.files
            if _would_round(stats := json.loads(file.get("stats") or "{}", parse_float=Decimal))
        ]
        if adds:
            _commit(log, "OPTIMIZE", [{"add": each} for each in adds])
        super().merge(statement)

    def compact(self) -> None:
        log = FolderLog(self._folder)
        small = [file for file in log.files if file["size"] < _SMALL_FILE_BYTES]
        if len(small) < 2:
            return
        if log.properties.get(COLUMN_MAPPING, "none") != "none" or any(file.get("deletionVector") for file in small):
            # Only Delta's own reader makes rows of these files. The ledger, which cannot be overwritten, has none.
            rows = self.spark.read.format("delta").options(**EXACT_READ).load(engine_path(self.spark, self._folder))
            self.write(rows, "overwrite", {"userMetadata": COMPACTION})
        else:
            self._join(log, small)

    def _join(self, log: FolderLog, files: list[Action]) -> None:
        """As OPTIMIZE does: a commit that swaps files, and says that it changes no data."""
        scratch, now = self._folder / "_compacting", time.time_ns() // 1_000_000
        remove_folder(scratch)
        paths = [self._folder / unquote(file["path"]) for file in files]
        types = _types(log)  # sorted rows come in full batches, and Sail starts a file for each of the first four
        save_parquet(
            read_parquet(self.spark, *paths, schema=schema_text(types)).orderBy(col(next(iter(types)))), scratch
        )
        joined = [part.rename(self._folder / f"part-{uuid.uuid4()}.parquet") for part in scratch.glob("*.parquet")]
        remove_folder(scratch)
        if sum(map(_rows, joined)) != sum(map(_rows, paths)):
            raise Scd2Error(f"Sail lost rows while compacting {self._folder}; nothing changed. Use --engine spark.")
        same = {"dataChange": False, "partitionValues": {}}
        removes = [{"path": file["path"], "size": file["size"], "deletionTimestamp": now} for file in files]
        adds = [
            {"path": path.name, "size": path.stat().st_size, "modificationTime": now}
            | {"stats": json.dumps({"numRecords": _rows(path)})}
            for path in joined
        ]
        _commit(
            log, "OPTIMIZE", [*({"remove": each | same} for each in removes), *({"add": each | same} for each in adds)]
        )

    @contextmanager
    def _one_commit(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        before = FolderLog(self._folder).version
        yield
        if FolderLog(self._folder).version <= before:
            raise Scd2Error(f"Sail's write did not reach the table {self._folder}. Use --engine spark.")


def _stored(spark: SparkSession, df: DataFrame, table_types: dict[str, str]) -> DataFrame:
    """As Spark stores a frame: a column that it lacks is NULL, and none brings NOT NULL, a length or a comment."""
    own = types_of(df)
    for name, kind in own.items():
        if name.startswith(MASTER_PREFIX) and (objection := type_objection(kind)):
            raise InputError(f"Sail cannot be used here: {objection}. Nothing changed; use --engine spark.")
    bare = df.select(*[F.coalesce(col(name), F.lit(None).cast(kind)).alias(name) for name, kind in own.items()])
    return empty_frame(spark, table_types | own).unionByName(bare, allowMissingColumns=True)


def _would_round(stats: Action) -> bool:
    bounds = ((least, stats.get("maxValues", {}).get(name)) for name, least in stats.get("minValues", {}).items())
    return any(
        float(least) == float(most) and {least, most} != {Decimal(repr(float(least)))}
        for least, most in bounds
        if isinstance(least, int | Decimal) and isinstance(most, int | Decimal)
    )


def _types(log: FolderLog) -> dict[str, str]:
    fields = T.StructType.fromJson(log.schema).fields if log.version >= 0 else []
    return {field.name: type_text(field.dataType) for field in fields}


def _rows(path: Path) -> int:
    with path.open("rb") as stream:
        return pq.read_metadata(stream).num_rows


def _commit(log: FolderLog, operation: str, actions: list[Action]) -> None:
    """The next commit appears whole or not at all, and never over another's."""
    info = {"timestamp": time.time_ns() // 1_000_000, "operation": operation, "operationParameters": {}}
    target = Path(str(log.commit_file(log.version + 1)))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    with draft.open("w", encoding="utf-8") as stream:
        stream.writelines(
            f"{json.dumps(action, separators=(',', ':'))}\n" for action in [{"commitInfo": info}, *actions]
        )
        stream.flush()
        os.fsync(stream.fileno())
    try:
        target.hardlink_to(draft)
    finally:
        draft.unlink()
