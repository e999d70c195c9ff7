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

    rows = sum(json.loads(file.get("stats") or "{}").get("numRecords", file["size"] // 20) for file in log.files)
    return {field["name"]: spelled(field["type"]) for field in log.schema["fields"]}, rows


def parquet_contents(place: Location) -> tuple[dict[str, str], int]:
    """The same for a Parquet file or folder. A partition counts as a column of no known type."""
    import pyarrow.parquet as pq

    inside = [each for each in entries(place) if not each.name.startswith(("_", "."))]
    types, rows = {each.name.partition("=")[0]: "partition" for each in inside if each.is_folder}, 0
    for file in [place / each.name for each in inside if not each.is_folder] if inside else [place]:
        try:
            with file.open("rb") as stream:
                footer = pq.read_metadata(stream)
        except (OSError, ValueError):  # intake refuses it, on either engine
            continue
        types |= {field.name: _spark_name(field.type) for field in footer.schema.to_arrow_schema()}
        rows += footer.num_rows
    return types, rows


def _spark_name(kind: "pa.DataType") -> str:
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return _spark_name(kind.value_type)
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    return "timestamp" if pa.types.is_timestamp(kind) else _ARROW_NAMES.get(str(kind), str(kind))
