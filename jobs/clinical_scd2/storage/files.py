"""Parquet files, from Python to the engine and back."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.core.location import Location
from clinical_scd2.core.types import INTEGER_BITS, decimal_digits
from clinical_scd2.frames.columns import quoted
from clinical_scd2.storage.engines.choose import engine_of

_ROWS_A_BATCH = 20_000
_ARROW_TYPES = {name: pa.type_for_alias(f"int{bits}") for name, bits in INTEGER_BITS.items()}
_ARROW_TYPES |= {"string": pa.string(), "binary": pa.binary(), "boolean": pa.bool_(), "date": pa.date32()}
_ARROW_TYPES |= {"float": pa.float32(), "double": pa.float64()}
_ARROW_TYPES |= {"timestamp": pa.timestamp("us", "UTC"), "timestamp_ntz": pa.timestamp("us")}


def schema_text(types: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())


def read_parquet(spark: SparkSession, *paths: Location, schema: str | None = None) -> DataFrame:
    """Read Parquet files or folders in the session's engine."""
    return engine_of(spark).read_parquet(*paths, schema=schema)


def write_parquet(path: Location, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Write Python's `rows` into one file, a batch at a time."""
    schema, rest = pa.schema({name: _arrow_type(kind) for name, kind in types.items()}), iter(rows)
    with path.open("wb") as stream, pq.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(rest, _ROWS_A_BATCH)):
            writer.write_table(pa.table(list(map(list, zip(*batch, strict=True))), schema=schema))


def _arrow_type(kind: str) -> pa.DataType:
    if kind.startswith("array<"):
        return pa.list_(_arrow_type(kind[6:-1]))
    return pa.decimal128(*digits) if (digits := decimal_digits(kind)) else _ARROW_TYPES[kind]
