"""Spark with Delta Lake, on this machine or on a cluster."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from clinical_scd2.core.location import Location, address
from clinical_scd2.storage.engines.base import SPARK_CAN, properties_clause, temporary_view

_DATABRICKS_FOLDERS = ("/Volumes/", "/dbfs/")
_RETENTION_CHECK = "spark.databricks.delta.retentionDurationCheck.enabled"
_REBASE_MODES = [
    f"spark.sql.parquet.{kind}RebaseModeIn{way}" for kind in ("datetime", "int96") for way in ("Read", "Write")
]


@dataclass
class SparkEngine:
    spark: SparkSession
    name = "spark"
    can = SPARK_CAN

    def prepare(self, names: str) -> None:
        self.keep_literal(names)
        # Spark 3 refuses dates before 1582 in Parquet, and a replay starts in the year 1. This is Spark 4's default.
        if self.spark.version.startswith("3."):
            for setting in _REBASE_MODES:
                if self.spark.conf.get(setting) == "EXCEPTION":
                    self.spark.conf.set(setting, "CORRECTED")

    def keep_literal(self, text: str) -> None:
        """Stop Spark from expanding a `${x}` in `text`. It does so anywhere in SQL, and knows no way to escape it."""
        if "${" in text:
            self.spark.conf.set("spark.sql.variable.substitute", "false")

    def path(self, place: Location) -> str:
        is_on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ or str(place).startswith(_DATABRICKS_FOLDERS)
        # Without `file:`, Spark would look on its default file system, which may be HDFS, while Python looks here.
        return f"file:{place.absolute()}" if isinstance(place, Path) and not is_on_databricks else address(place)

    def read_parquet(self, *paths: Location, schema: str | None = None) -> DataFrame:
        reader = self.spark.read.schema(schema) if schema else self.spark.read
        places = [self.path(path) for path in paths]
        if any(re.search(r"[\\*?\[\]{}]", place) for place in places):
            reader = reader.option("__globPaths__", "false")  # escaping these characters fails beside a colon
        return reader.parquet(*places)

    def save_parquet(self, df: DataFrame, folder: Location) -> None:
        df.write.parquet(self.path(folder), mode="error")

    def read_delta(self, folder: Location, **options: int) -> DataFrame:
        return self.spark.read.format("delta").options(**options).load(self.path(folder))

    def writer(self, sql_name: str, folder: Location | None) -> "SparkWriter":
        return SparkWriter(self, sql_name, folder)


@dataclass
class SparkWriter:
    engine: SparkEngine
    sql_name: str
    folder: Location | None

    def create(self, df: DataFrame, properties: Mapping[str, str]) -> None:
        with temporary_view(df) as source:
            self._run(f"CREATE TABLE {self.sql_name} USING delta {properties_clause(properties)} AS TABLE {source}")

    def write(self, df: DataFrame, mode: str, options: Mapping[str, str]) -> None:
        writer = df.write.format("delta").mode(mode).options(**options)
        if self.folder:
            writer.save(self.engine.path(self.folder))
        else:
            writer.saveAsTable(self.sql_name)

    def merge(self, statement: str) -> None:
        self._run(statement)

    def set_properties(self, properties: Mapping[str, str]) -> None:
        self._run(f"ALTER TABLE {self.sql_name} SET {properties_clause(properties)}")

    def compact(self) -> None:
        self._run(f"OPTIMIZE {self.sql_name}")

    def vacuum(self, hours: int | None) -> None:
        if hours is None:
            self._run(f"VACUUM {self.sql_name}")
            return
        conf = self.engine.spark.conf
        before = conf.get(_RETENTION_CHECK, "true")
        conf.set(_RETENTION_CHECK, "false")
        try:
            self._run(f"VACUUM {self.sql_name} RETAIN {hours} HOURS")
        finally:
            conf.set(_RETENTION_CHECK, str(before))

    def _run(self, statement: str) -> None:
        self.engine.keep_literal(statement)
        self.engine.spark.sql(statement)
