"""Chooses the engine for a dimension: Sail where it is right and the data fits in memory, and otherwise Spark.

The choice starts no engine and needs no pyspark. It reads the settings, the tables' logs and the files' footers.
"""

import errno
import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, entries, is_url, located
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import INTEGER_BITS
from clinical_scd2.runtime.launch import local_launch, memory_bytes, usable_cores
from clinical_scd2.runtime.sail import PortOpenError, is_sail, sail_session
from clinical_scd2.runtime.session import running_session, start_session
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.engines.absent import NO_ENGINE
from clinical_scd2.storage.engines.base import (
    CELLS_A_SLICE,
    CHANGE_DATA,
    MASTER_PREFIX,
    SAIL_READS_FEATURES,
    SAIL_READS_PARTITIONS,
    SAIL_WRITES_FEATURES,
    Engine,
    sail_carries,
    sail_handles,
)
from clinical_scd2.storage.warehouse import (
    data_files,
    data_places,
    holds_table,
    new_exports,
    table_folder,
    warehouse_of,
)

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)
ENGINES = ("auto", "sail", "spark")
_NEWEST_EXPORTS = 20
_ROWS_A_CORE = 25_000  # with fewer, planning for one more core takes longer than it saves
# What Sail needs on a day on which every row changes. docs/engines.md has the measurements.
_BYTES_TO_START, _BYTES_A_KEY, _COPIES_IN_A_SORT = 500 << 20, 1000, 15
_COMPRESSION = 3  # of a Parquet file
_SAMPLE_BYTES = 1 << 16
_PARTITION = "partition"  # as the type of one whose values Sail cannot be given exactly
_DELTA_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_ARROW_NAMES = {"bool": "boolean", "large_string": "string", "date32[day]": "date"}
_ARROW_NAMES |= {f"int{bits}": name for name, bits in INTEGER_BITS.items()}


class Unsupported(NamedTuple):
    """A reason against Sail."""

    reason: str
    is_only_large: bool = False


class Data(NamedTuple):
    """A table or some files that a command will read."""

    name: str
    types: dict[str, str]
    rows: int = 0
    size: int = 0  # in bytes, unpacked

    @property
    def memory_needed(self) -> int:
        """Return about how many bytes Sail may need: some for each row's key, and more for one slice of whole rows."""
        sorted_share = min(1, CELLS_A_SLICE / max(1, self.rows * len(self.types)))
        return int(_BYTES_TO_START + _BYTES_A_KEY * self.rows + _COPIES_IN_A_SORT * self.size * sorted_share)


def engine_of(spark: "SparkSession") -> Engine:
    """Return the engine that is behind a session."""
    if spark is NO_ENGINE:
        return cast(Engine, spark)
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
        found = list(_survey(config, home, files, tables))
        against = (each for each in found if isinstance(each, Unsupported))
        reason = next((each.reason for each in against if engine == "auto" or not each.is_only_large), None)
        if reason is None:
            rows = max(each.rows for each in found if isinstance(each, Data))
            with suppress(PortOpenError):
                return sail_session(max(1, min(usable_cores(), rows // _ROWS_A_CORE)))
            reason = "Sail's port could not be closed to other accounts"
        if engine == "sail":
            raise InputError(f"Sail cannot be used here: {reason}. Use --engine spark, or auto.")
        log.info("Using Spark, since %s.", reason)
    warehouse = warehouse_of(config, home)
    urls = [home, warehouse, config.runs_folder(home), config.exports_folder(home), *files]
    places = [*data_places(config, home), *files]
    return start_session(local_launch(warehouse and home, places=places, urls=urls))


def reasons_against_sail(
    config: Config, home: Location, files: list[Location], tables: Iterable[str] = ()
) -> Iterator[Unsupported]:
    """Yield whatever in the dimension, the `files` and the other `tables` is beyond Sail, or too large for it."""
    return (each for each in _survey(config, home, files, tables) if isinstance(each, Unsupported))


def _survey(
    config: Config, home: Location, files: list[Location], tables: Iterable[str]
) -> Iterator[Unsupported | Data]:
    """Yield all that a command will read, and the reasons against Sail."""
    warehouse, exports = warehouse_of(config, home), config.exports_folder(home)
    if sys.platform == "win32" or not find_spec("pysail"):
        yield Unsupported("Sail is not installed")
    elif not find_spec("deltalake"):
        yield Unsupported("deltalake, which comes with the extra [sail], is not installed")
    elif warehouse is None:
        yield Unsupported("the tables are in a catalog")
    elif url := next(filter(is_url, [warehouse, config.runs_folder(home), exports, *files]), None):
        yield Unsupported(f"{url} is not on this machine")
    elif not _takes_hard_links(Path(str(warehouse))):
        yield Unsupported(f"the disk of {warehouse} has no hard links, by which Sail commits")
    else:
        yield from _judged(Data("[types]", dict(config.types)), config)
        written = [name for name in (config.ledger, config.history, config.gold, config.log) if name]
        for name in filter(None, [*written, config.master, *tables]):
            yield from _in_table(name, config, table_folder(warehouse, name), is_written=name in written)
        # Exports that came after the last run are compared all at once.
        new = [*files, *new_exports(config, home)]
        listed = sorted(entries(exports), key=lambda entry: entry.modified_ms)
        recent = [exports / entry.name for entry in listed[-_NEWEST_EXPORTS:]]
        read = {file: _in_files(file.name, file, is_export=True) for file in (*new, *recent)}
        for data in read.values():
            yield from _judged(data, config)
        if len(new) > 1:
            types = {name: kind for file in new for name, kind in read[file].types.items()}
            rows, size = sum(read[file].rows for file in new), sum(read[file].size for file in new)
            yield from _judged(Data(f"the {len(new)} new files", types, rows, size), config)


def _takes_hard_links(folder: Path) -> bool:
    """Try to make one. Where nothing can be written at all, Sail can still read."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=nearest, prefix=".scd2-") as file:
        try:
            (link := Path(f"{file.name}-link")).hardlink_to(file.name)
        except OSError as error:
            return error.errno in (errno.ENOSPC, errno.EDQUOT)
        link.unlink()
    return True


def _in_table(name: str, config: Config, folder: Location, *, is_written: bool) -> Iterator[Unsupported | Data]:
    delta = FolderLog(folder)
    if delta.version < 0:
        if holds_table(folder):
            yield from _judged(_in_files(name, folder, is_export=False), config)
        return
    features = set(delta.protocol.get("writerFeatures" if is_written else "readerFeatures") or [])
    if is_written and delta.properties.get(CHANGE_DATA, "").lower() == "true":
        features.add("changeDataFeed")
    if unknown := features - (SAIL_WRITES_FEATURES if is_written else SAIL_READS_FEATURES):
        yield Unsupported(f"{name} has the Delta feature {min(unknown)}")
    kinds = {field["name"]: field["type"] for field in delta.schema["fields"]}
    types = {
        column: _delta_type(kind)
        for column, kind in kinds.items()
        if name != config.log and (name != config.ledger or column.startswith(MASTER_PREFIX))
    }
    for column in delta.metadata.get("partitionColumns") or ():
        if is_written or types.get(column) not in SAIL_READS_PARTITIONS:
            yield Unsupported(f'{name} is partitioned by "{column}"')
    counts = (
        json.loads(file.get("stats") or "{}").get("numRecords", file["size"] // len(kinds)) for file in delta.files
    )
    yield from _judged(Data(name, types, sum(counts), _COMPRESSION * delta.size), config)


def _judged(data: Data, config: Config) -> Iterator[Unsupported | Data]:
    yield data
    keys = set(map(name_form, config.keys))
    for column, kind in data.types.items():
        if kind == "double" and name_form(column) in keys:
            yield Unsupported(f'in {data.name} the key "{column}" has the type double')
        elif kind == _PARTITION:
            yield Unsupported(f'{data.name} is partitioned by "{column}"')
        elif not sail_carries(kind):
            yield Unsupported(f'in {data.name} the column "{column}" has the type {kind}')
        elif not sail_handles(kind) and data.name != config.ledger and not _is_only_stored(column, config):
            yield Unsupported(f'in {data.name} the column "{column}" has the type {kind}, and may be compared')
    if data.rows > _ROWS_A_CORE and data.memory_needed > (memory := memory_bytes()):
        needs = f"{data.memory_needed / 2**30:.1f} GB for the {data.rows:,} rows of {data.name}"
        yield Unsupported(f"Sail may need {needs}, and there are {memory / 2**30:.1f} GB", is_only_large=True)


def _is_only_stored(column: str, config: Config) -> bool:
    """Tell whether a column is neither a key nor compared. A feed's may turn out to be either."""
    form = name_form(config.todays_names.get(name_form(column), column))
    if config.compares_all:
        return not config.feed and form in map(name_form, (*config.ignore_cols, *config.drop_cols))
    return not config.feed and form not in map(name_form, (*config.keys, *config.compare_cols, *config.retired_cols))


def _in_files(name: str, place: Location, *, is_export: bool) -> Data:
    """Describe a file, or a folder of parts."""
    import pyarrow.parquet as pq

    from clinical_scd2.storage.partitions import partition_columns

    types: dict[str, str] = {}
    parts, rows, size = data_files(place), 0, 0
    if is_export:
        own = (part for part in parts if part.parent == place or "=" in part.parent.name)
        parts = [part for part in own if part.name.startswith("part") or part.suffix == ".parquet"]
    for file in filter(lambda part: part.is_file(), parts or [place]):
        try:
            with file.open("rb") as stream:
                footer = pq.read_metadata(stream)
        except (OSError, ValueError):  # it is no Parquet file
            lines, columns = _lines_and_columns(file)
            types |= dict.fromkeys(map(str, range(columns)), "string")
            rows, size = rows + lines, size + file.stat().st_size
        else:
            types |= {field.name: _spark_type(field.type) for field in footer.schema.to_arrow_schema()}
            rows, size = rows + footer.num_rows, size + _COMPRESSION * file.stat().st_size
    stored = set(map(str.lower, types))
    for column, values in partition_columns(place, parts).items():
        types[column] = _spark_type(values.type) if values and column.lower() not in stored else _PARTITION
    return Data(name, types, rows, size)


def _lines_and_columns(file: Location) -> tuple[int, int]:
    """Estimate the shape of a CSV file from its start. A workbook's own limits keep it small."""
    try:
        with file.open("rb") as stream:
            start = stream.read(_SAMPLE_BYTES)
    except OSError:  # intake refuses it
        return 0, 0
    lines = max(1, start.count(b"\n"), start.count(b"\r"))
    return lines * file.stat().st_size // max(1, len(start)), max(map(start.count, b",;\t|")) // lines + 1


def _delta_type(kind: Any) -> str:
    if isinstance(kind, str):
        return _DELTA_NAMES.get(kind, kind)
    return f"array<{_delta_type(kind['elementType'])}>" if kind["type"] == "array" else str(kind["type"])


def _spark_type(kind: "pa.DataType") -> str:
    """Return the type that the engine will meet, once `storage/parquet.py` has converted the file."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return _spark_type(kind.value_type)
    if pa.types.is_null(kind) or pa.types.is_time(kind):
        return "string"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return f"array<{_spark_type(kind.value_type)}>"
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    return _ARROW_NAMES.get(str(kind), str(kind))
