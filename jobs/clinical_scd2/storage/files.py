"""Plain files through Spark."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.frames.columns import quoted

_ROWS_A_BATCH = 20_000
_ARROW_TYPES = {
    "string": pa.string(),
    "array<string>": pa.list_(pa.string()),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "int": pa.int32(),
}


def literal_path(path: Path) -> str:
    """Spark's readers take a path as a pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", str(path))


def schema_text(types: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())


def read_parquet(spark: SparkSession, *paths: Path, schema: str | None = None) -> DataFrame:
    """A known `schema` saves the job that would read it."""
    reader = spark.read.schema(schema) if schema else spark.read
    return reader.parquet(*map(literal_path, paths))


def write_parquet(path: Path, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    schema, rest = pa.schema({name: _ARROW_TYPES[kind] for name, kind in types.items()}), iter(rows)
    with path.open("wb") as stream, pq.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(rest, _ROWS_A_BATCH)):
            writer.write_table(pa.table(list(map(list, zip(*batch, strict=True))), schema=schema))
