"""What tests show Sail to treat exactly as Spark does. Each function says what falls outside that, or None."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from clinical_scd2.core.location import Location, entries
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import INTEGER_BITS, decimal_digits
from clinical_scd2.storage.logs.folder import FolderLog

if TYPE_CHECKING:
    import pyarrow as pa

MASTER_PREFIX = "m_"  # of the ledger's columns that hold the master's values
SAME_TYPES = ("string", "boolean", *INTEGER_BITS, "double", "date", "timestamp", "timestamp_ntz")
_FEATURES = {"appendOnly", "invariants", "columnMapping", "deletionVectors", "timestampNtz"}
_FEATURES_TO_READ = _FEATURES | {"v2Checkpoint", "vacuumProtocolCheck"}
_BYTES_A_ROW = 50  # where only reading would tell the rows
_DELTA_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_ARROW_NAMES = {"bool": "boolean", "large_string": "string", "date32[day]": "date"}
_ARROW_NAMES |= {f"int{bits}": name for name, bits in INTEGER_BITS.items()}


def type_objection(kind: str) -> str | None:
    return None if kind in SAME_TYPES or decimal_digits(kind) else f"a column has the type {kind}"


def columns_objection(types: Mapping[str, str], keys: Iterable[str]) -> str | None:
    key_forms = set(map(name_form, keys))
    for name, kind in types.items():
        if kind == "double" and name_form(name) in key_forms:
            return f'the key "{name}" has the type double'
        if type_objection(kind):
            return f'the column "{name}" has the type {kind}'
    return None


def table_objection(log: FolderLog, *, is_written: bool) -> str | None:
    if log.metadata.get("partitionColumns"):
        return "is partitioned"
    features = log.protocol.get("writerFeatures" if is_written else "readerFeatures") or []
    unknown = set(features) - (_FEATURES if is_written else _FEATURES_TO_READ)
    if is_written and log.properties.get("delta.enableChangeDataFeed", "").lower() == "true":
        unknown.add("changeDataFeed")
    return f"has the Delta feature {min(unknown)}" if unknown else None


def delta_contents(log: FolderLog) -> tuple[dict[str, str], int]:
    """A table's column types, and about how many rows it has."""

    def spelled(kind: Any) -> str:
        return _DELTA_NAMES.get(kind, kind) if isinstance(kind, str) else kind["type"]

    rows = sum(
        json.loads(file.get("stats") or "{}").get("numRecords", file["size"] // _BYTES_A_ROW) for file in log.files
    )
    return {field["name"]: spelled(field["type"]) for field in log.schema["fields"]}, rows


def file_contents(place: Location, *, is_export: bool) -> tuple[dict[str, str], int]:
    """The same for a file, or a folder of parts. A partition counts as a column of no known type."""
    import pyarrow.parquet as pq

    names = [each.name for each in entries(place) if not each.name.startswith(("_", "."))]
    types, rows = {name.partition("=")[0]: "partition" for name in names if "=" in name}, 0
    parts = [place / name for name in names if not is_export or name.startswith("part") or name.endswith(".parquet")]
    for file in filter(lambda each: each.is_file(), parts or [place]):
        try:
            with file.open("rb") as stream:
                footer = pq.read_metadata(stream)
        except (OSError, ValueError):  # no Parquet
            rows += file.stat().st_size // _BYTES_A_ROW
        else:
            types |= {field.name: _spark_name(field.type, is_export) for field in footer.schema.to_arrow_schema()}
            if not is_export:  # Sail would take these instants for times without a zone
                types |= {each.name: "INT96" for each in footer.schema if each.physical_type == "INT96"}
            rows += footer.num_rows
    return types, rows


def _spark_name(kind: "pa.DataType", is_export: bool) -> str:
    """Intake rewrites some types of an export for the engine. A table is read as it is."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return _spark_name(kind.value_type, is_export) if is_export else "dictionary"
    if is_export and (pa.types.is_null(kind) or pa.types.is_time(kind)):
        return "string"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    return "timestamp" if pa.types.is_timestamp(kind) else _ARROW_NAMES.get(str(kind), str(kind))
