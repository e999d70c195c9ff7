"""Plain files through Spark."""

import re
from collections.abc import Mapping
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.transforms.columns import quoted


def literal_path(path: Path) -> str:
    """Spark's readers take a path as a pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", str(path))


def schema_text(types: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())


def read_parquet(spark: SparkSession, *paths: Path, schema: str | None = None) -> DataFrame:
    """A known `schema` saves the job that would read it."""
    reader = spark.read.schema(schema) if schema else spark.read
    return reader.parquet(*map(literal_path, paths))
