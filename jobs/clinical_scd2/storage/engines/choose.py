"""Chooses the engine for a dimension: Sail where it is right and quicker, and otherwise Spark.

The choice starts no engine and needs no pyspark. It reads the settings, the tables' logs and the files' footers.
"""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, entries, is_url, located
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import INTEGER_BITS
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.sail import PortOpenError, is_sail, sail_session
from clinical_scd2.runtime.session import running_session, start_session
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.engines.base import (
    CHANGE_DATA,
    MASTER_PREFIX,
    SAIL_READS_FEATURES,
    SAIL_WRITES_FEATURES,
    Engine,
    sail_handles,
)
from clinical_scd2.storage.warehouse import data_files, holds_table, table_folder, warehouse_of

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)
ENGINES = ("auto", "sail", "spark")
SAIL_ROWS = 100_000  # in any one table or file; docs/engines.md has the measurements
_NEWEST_EXPORTS = 20
_BYTES_A_ROW = 50  # an estimate, for a file that does not say how many rows it has
_DELTA_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_ARROW_NAMES = {"bool": "boolean", "large_string": "string", "date32[day]": "date"}
_ARROW_NAMES |= {f"int{bits}": name for name, bits in INTEGER_BITS.items()}


class Unsupported(NamedTuple):
    """A reason against Sail."""

    reason: str
    is_only_slow: bool = False


def engine_of(spark: "SparkSession") -> Engine:
    """Return the engine that is behind a session."""
    from clinical_scd2.storage.engines.sail import SailEngine
    from clinical_scd2.storage.engines.spark import SparkEngine

    return SailEngine(spark) if is_sail(spark) else SparkEngine(spark)


def open_session(
    config: Config,
    home: str | Location,
    engine: str | None = "auto",
    files: Iterable[str | Location] = (),
    tables: Iterable[str] = (),
) -> "SparkSession":
    """Return a session that suits the dimension, and the `files` and other `tables` that it is about to read."""
    engine = (os.environ.get("SCD2_ENGINE") or "auto") if engine in (None, "auto") else engine
    if engine not in ENGINES:
        raise InputError(f'There is no engine "{engine}". Choose one of: {", ".join(ENGINES)}.')
    if running := running_session():
        if engine == "sail":
            raise InputError("Sail cannot be used beside a running Spark session or SPARK_REMOTE. Use --engine spark.")
        return running
    home, files = located(home), [located(file) for file in files]
    if engine != "spark":
        against = reasons_against_sail(config, home, files, tables)
        reason = next((found.reason for found in against if engine == "auto" or not found.is_only_slow), None)
        if reason is None:
            with suppress(PortOpenError):
                return sail_session()
            reason = "Sail's port could not be closed to other accounts"
        if engine == "sail":
            raise InputError(f"Sail cannot be used here: {reason}. Use --engine spark, or auto.")
        log.info("Using Spark, since %s.", reason)
    warehouse = warehouse_of(config, home)
    urls = [home, warehouse, config.runs_folder(home), config.exports_folder(home), *files]
    return start_session(local_launch(warehouse and home, places=[warehouse or home, *files], urls=urls))


def reasons_against_sail(
    config: Config, home: Location, files: list[Location], tables: Iterable[str] = ()
) -> Iterator[Unsupported]:
    """Yield whatever in the dimension, the `files` and the other `tables` is beyond Sail, or too large for it."""
    warehouse, exports = warehouse_of(config, home), config.exports_folder(home)
    if sys.platform == "win32" or not find_spec("pysail"):
        yield Unsupported("Sail is not installed")
    elif not find_spec("deltalake"):
        yield Unsupported("deltalake, which comes with the extra [sail], is not installed")
    elif warehouse is None:
        yield Unsupported("the tables are in a catalog")
    elif url := next(filter(is_url, [warehouse, config.runs_folder(home), exports, *files]), None):
        yield Unsupported(f"{url} is not on this machine")
    else:
        yield from _reasons_in_contents("[types]", config, dict(config.types), 0)
        written = [name for name in (config.ledger, config.history, config.gold, config.log) if name]
        for name in filter(None, [*written, config.master, *tables]):
            yield from _reasons_in_table(name, config, table_folder(warehouse, name), is_written=name in written)
        newest = sorted(entries(exports), key=lambda entry: entry.modified_ms)[-_NEWEST_EXPORTS:]
        for file in [*files, *(exports / entry.name for entry in newest)]:
            yield from _reasons_in_contents(file.name, config, *_file_contents(file, is_export=True))


def _reasons_in_table(name: str, config: Config, folder: Location, *, is_written: bool) -> Iterator[Unsupported]:
    delta = FolderLog(folder)
    if delta.version < 0:
        if holds_table(folder):
            yield from _reasons_in_contents(name, config, *_file_contents(folder, is_export=False))
        return
    if delta.metadata.get("partitionColumns"):
        yield Unsupported(f"{name} is partitioned")
    features = set(delta.protocol.get("writerFeatures" if is_written else "readerFeatures") or [])
    if is_written and delta.properties.get(CHANGE_DATA, "").lower() == "true":
        features.add("changeDataFeed")
    if unknown := features - (SAIL_WRITES_FEATURES if is_written else SAIL_READS_FEATURES):
        yield Unsupported(f"{name} has the Delta feature {min(unknown)}")
    types, rows = _delta_contents(delta)
    if name == config.ledger:
        types = {column: kind for column, kind in types.items() if column.startswith(MASTER_PREFIX)}
    yield from _reasons_in_contents(name, config, {} if name == config.log else types, rows)


def _reasons_in_contents(name: str, config: Config, types: dict[str, str], rows: int) -> Iterator[Unsupported]:
    keys = set(map(name_form, config.keys))
    for column, kind in types.items():
        if kind == "double" and name_form(column) in keys:
            yield Unsupported(f'in {name} the key "{column}" has the type double')
        elif not sail_handles(kind):
            yield Unsupported(f'in {name} the column "{column}" has the type {kind}')
    if rows > SAIL_ROWS:
        yield Unsupported(f"{name} has over {SAIL_ROWS:,} rows", is_only_slow=True)


def _delta_contents(delta: FolderLog) -> tuple[dict[str, str], int]:
    """Return the column types of a Delta table, and about how many rows it has."""
    kinds = {field["name"]: field["type"] for field in delta.schema["fields"]}
    types = {
        name: _DELTA_NAMES.get(kind, kind) if isinstance(kind, str) else kind["type"] for name, kind in kinds.items()
    }
    rows = sum(
        json.loads(file.get("stats") or "{}").get("numRecords", file["size"] // _BYTES_A_ROW) for file in delta.files
    )
    return types, rows


def _file_contents(place: Location, *, is_export: bool) -> tuple[dict[str, str], int]:
    """Return the column types and about how many rows a file has, or a folder of parts.

    A partition counts as a column of a type that Sail lacks.
    """
    import pyarrow.parquet as pq

    names = [entry.name for entry in entries(place) if not entry.name.startswith(("_", "."))]
    types, rows = {name.partition("=")[0]: "partition" for name in names if "=" in name}, 0
    parts = [place / name for name in names if name.startswith("part") or name.endswith(".parquet")]
    parts = parts if is_export else data_files(place)
    for file in filter(lambda part: part.is_file(), parts or [place]):
        try:
            with file.open("rb") as stream:
                footer = pq.read_metadata(stream)
        except (OSError, ValueError):  # it is no Parquet file
            rows += file.stat().st_size // _BYTES_A_ROW
        else:
            types |= {field.name: _spark_type(field.type) for field in footer.schema.to_arrow_schema()}
            if not is_export:  # Sail would take these instants for times without a zone
                types |= {column.name: "INT96" for column in footer.schema if column.physical_type == "INT96"}
            rows += footer.num_rows
    return types, rows


def _spark_type(kind: "pa.DataType") -> str:
    """Return the type that the engine will meet, once `storage/parquet.py` has converted the file."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return _spark_type(kind.value_type)
    if pa.types.is_null(kind) or pa.types.is_time(kind):
        return "string"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    return "timestamp" if pa.types.is_timestamp(kind) else _ARROW_NAMES.get(str(kind), str(kind))
