"""Both engines in one process. pyspark's functions build plans for one at a time, so a test says which."""

import os

import pytest

from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.runtime.sail import CONNECT_MODE, sail_session, use_connect_functions
from clinical_scd2.runtime.session import start_session

# What a cluster runs with, and the command line turns off or pins.
CLUSTER_DEFAULTS = {
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.codegen.wholeStage": "true",
    "spark.sql.constraintPropagation.enabled": "true",
    "spark.sql.subexpressionElimination.enabled": "true",
    "spark.sql.variable.substitute": "true",
    "spark.sql.shuffle.partitions": "200",
    "spark.sql.session.timeZone": "America/Los_Angeles",
    "spark.databricks.delta.merge.materializeSource": "auto",
}


def point_at(engine):
    """Have pyspark's functions, and the commands that a test starts, work for `engine`. None leaves them to choose."""
    os.environ.pop(CONNECT_MODE, None)
    os.environ.pop("SCD2_ENGINE", None)
    if engine == "sail":
        use_connect_functions()
    elif engine == "spark":
        os.environ["SCD2_ENGINE"] = "spark"


class Engines:
    def __init__(self, folder, spark_conf):
        self._folder = folder
        self._conf = spark_conf
        self._spark = None

    def use(self, engine):
        """Return the engine's session, started if need be. The other's DataFrames rest until it is used again."""
        point_at(engine)
        if engine == "sail":
            return sail_session()
        if self._spark is None:
            launch = local_launch(self._folder, share=3)
            launch.conf.update({"spark.master": "local[2]", "spark.sql.warehouse.dir": str(self._folder)} | self._conf)
            with pytest.MonkeyPatch.context() as patch:
                for name, value in launch.env.items():  # so that the tests' subprocesses inherit none of them
                    patch.setenv(name, value)
                self._spark = start_session(launch)
        return self._spark

    def stop(self):
        if self._spark:
            self.use("spark").stop()
