"""The two settings of another's session that we change, each only where the run would otherwise fail."""

from pyspark.sql import SparkSession

_CALENDAR = [
    f"spark.sql.parquet.{kind}RebaseModeIn{way}" for kind in ("datetime", "int96") for way in ("Read", "Write")
]


def keep_literal(spark: SparkSession, text: str) -> None:
    """Spark expands `${x}` anywhere in SQL, even between quotes, and knows no way to escape it."""
    if "${" in text:
        spark.conf.set("spark.sql.variable.substitute", "false")


def allow_early_dates(spark: SparkSession) -> None:
    """Spark 3 refuses dates before 1582 in Parquet, and a replay starts in the year 1. This is Spark 4's default."""
    for name in _CALENDAR if spark.version.startswith("3.") else ():
        if spark.conf.get(name) == "EXCEPTION":
            spark.conf.set(name, "CORRECTED")
