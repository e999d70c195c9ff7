"""Spark's writes to one Delta table."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from clinical_scd2.core.location import Location
from clinical_scd2.storage.paths import engine_path
from clinical_scd2.storage.settings import keep_literal

COLUMN_MAPPING = "delta.columnMapping.mode"


class SparkWriter:
    def __init__(self, spark: SparkSession, sql_name: str, folder: Location | None) -> None:
        self.spark = spark
        self._name = sql_name
        self._folder = folder

    def create(self, df: DataFrame, properties: Mapping[str, str]) -> None:
        with self.view(df) as source:
            self.sql(f"CREATE TABLE {self._name} USING delta {listed(properties)} AS TABLE {source}")

    def write(self, df: DataFrame, mode: str, options: Mapping[str, str]) -> None:
        writer = df.write.format("delta").mode(mode).options(**options)
        if self._folder:
            writer.save(engine_path(self.spark, self._folder))
        else:
            writer.saveAsTable(self._name)

    def map_columns(self) -> None:
        self.set_properties({COLUMN_MAPPING: "name"})

    def set_properties(self, properties: Mapping[str, str]) -> None:
        self.sql(f"ALTER TABLE {self._name} SET {listed(properties)}")

    def compact(self) -> None:
        self.sql(f"OPTIMIZE {self._name}")

    def merge(self, statement: str) -> None:
        self.sql(statement)

    def sql(self, statement: str) -> None:
        keep_literal(self.spark, statement)
        self.spark.sql(statement)

    @contextmanager
    def view(self, df: DataFrame) -> Iterator[str]:
        name = f"scd2_{uuid.uuid4().hex}"
        df.createTempView(name)
        try:
            yield name
        finally:
            self.spark.catalog.dropTempView(name)


def needs_column_mapping(kind: T.DataType) -> bool:
    """Some name in `kind` has a character that Delta allows only with column mapping, which many readers lack."""
    if isinstance(kind, T.StructType):
        return any(re.search(r"[ ,;{}()\n\t=]", field.name) or needs_column_mapping(field.dataType) for field in kind)
    if isinstance(kind, T.MapType):
        return needs_column_mapping(kind.keyType) or needs_column_mapping(kind.valueType)
    return isinstance(kind, T.ArrayType) and needs_column_mapping(kind.elementType)


def listed(properties: Mapping[str, str]) -> str:
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    return f"TBLPROPERTIES ({pairs})" if pairs else ""
