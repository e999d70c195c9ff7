"""Parquet files, from Python to the engine and back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.core.location import Location, make_folder
from clinical_scd2.core.types import decimal_digits
from clinical_scd2.frames.columns import quoted
from clinical_scd2.runtime.sail import is_sail
from clinical_scd2.storage.paths import engine_path

_ROWS_A_BATCH = 20_000
_ARROW_TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}


def schema_text(types: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())


def read_parquet(spark: SparkSession, *paths: Location, schema: str | None = None) -> DataFrame:
    """Files or folders. A known `schema` saves the job that would read it."""
    reader = spark.read.schema(schema) if schema else spark.read
    places = [engine_path(spark, path) for path in paths]
    if is_sail(spark):
        for path in paths:
            path.stat()  # Sail would read what is missing as no rows
    elif any(re.search(r"[\\*?\[\]{}]", place) for place in places):
        reader = reader.option("__globPaths__", "false")  # escaping them fails beside a colon
    return reader.parquet(*places)


def save_parquet(df: DataFrame, folder: Location) -> None:
    """The engine writes `df` into the new `folder`."""
    spark = df.sparkSession
    if is_sail(spark):
        make_folder(folder)  # for no rows Sail makes none
    df.write.mode("append" if is_sail(spark) else "error").parquet(engine_path(spark, folder))


def write_parquet(path: Location, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Python writes `rows` into one file."""
    schema, rest = pa.schema({name: _arrow_type(kind) for name, kind in types.items()}), iter(rows)
    with path.open("wb") as stream, pq.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(rest, _ROWS_A_BATCH)):
            writer.write_table(pa.table(list(map(list, zip(*batch, strict=True))), schema=schema))


def _arrow_type(kind: str) -> pa.DataType:
    if kind.startswith("array<"):
        return pa.list_(_arrow_type(kind[6:-1]))
    return pa.decimal128(*digits) if (digits := decimal_digits(kind)) else _ARROW_TYPES[kind]
