"""A catalog table's log, asked of Spark."""

from functools import cache
from typing import TYPE_CHECKING

from clinical_scd2.storage.errors import lacks_time_travel
from clinical_scd2.storage.logs.commits import TableCommit, table_commit

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class CatalogLog:
    """The log of a table in a catalog, as Spark tells it."""

    def __init__(self, spark: "SparkSession", sql_name: str) -> None:
        self._spark = spark
        self._name = sql_name

    def commits(self, newest: int | None = None) -> list[TableCommit]:
        """Return the commits, oldest first, or none if the table has no time travel."""
        try:
            log = self._spark.sql(f"DESCRIBE HISTORY {self._name}" + (f" LIMIT {newest}" if newest else ""))
            details = "operation", "userMetadata", "operationParameters"
            rows = log.selectExpr("version", "unix_micros(timestamp)", *details).collect()
            if newest is None:  # a policy may allow the list of versions, but not the versions
                self._spark.read.option("versionAsOf", max(row[0] for row in rows)).table(self._name).limit(0).collect()
        except Exception as error:
            if lacks_time_travel(error):
                return []
            raise
        can_widen = cache(lambda: any(name.startswith("delta.feature.typeWidening") for name in self.properties))
        return sorted(table_commit(*row, can_widen=can_widen) for row in rows)  # type: ignore[misc]

    @property
    def properties(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self._spark.sql(f"SHOW TBLPROPERTIES {self._name}").collect()}

    @property
    def size(self) -> int:
        return self._spark.sql(f"DESCRIBE DETAIL {self._name}").select("sizeInBytes").collect()[0][0] or 0
