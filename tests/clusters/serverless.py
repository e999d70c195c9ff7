"""Runs a wheel's entry point or a notebook over Spark Connect, under the limits of Databricks serverless.

python serverless.py wheel PACKAGE ENTRY_POINT ARGUMENT...
python serverless.py notebook FILE
"""

import json
import runpy
import sys
import traceback
from importlib.metadata import distribution

from pyspark.sql import SparkSession
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame

SETTABLE = {
    "spark.databricks.execution.timeout",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
}


def forbid(*arguments, **_):
    raise RuntimeError(f"not supported on serverless compute: {arguments[1:]}")


def limit_session():
    for name in ("cache", "persist", "unpersist", "checkpoint", "localCheckpoint", "createOrReplaceGlobalTempView"):
        setattr(DataFrame, name, forbid)
    for name in ("cacheTable", "uncacheTable", "clearCache", "refreshTable", "refreshByPath"):
        setattr(Catalog, name, forbid)
    set_conf = RuntimeConf.set
    RuntimeConf.set = lambda conf, key, value: (set_conf if key in SETTABLE else forbid)(conf, key, value)


def wheel(_, package, entry_point, *arguments):
    """Any exception fails the task, even SystemExit(0). Its text is the last line of stderr, as JSON."""
    sys.argv = [package, *arguments]
    (entry,) = distribution(package).entry_points.select(name=entry_point)
    function = entry.load()
    print(f"running {function.__code__.co_filename}")
    try:
        function()
    except BaseException as error:
        traceback.print_exc()
        sys.exit(json.dumps(f"{type(error).__name__}: {error}"))


def notebook(spark, file):
    """Prints each displayed DataFrame as one line of JSON."""

    def display(df):
        print(json.dumps([row.asDict() for row in df.collect()], default=str))

    runpy.run_path(file, init_globals={"spark": spark, "display": display})


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    limit_session()
    {"wheel": wheel, "notebook": notebook}[sys.argv[1]](session, *sys.argv[2:])
