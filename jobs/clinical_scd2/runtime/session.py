"""A quiet Spark session on this machine."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.runtime.java import require_java
from clinical_scd2.runtime.launch import Launch, local_launch

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


def local_session() -> "SparkSession":
    """Spark with Delta on this machine's cores: loopback only, in UTC. A running session is returned as it is."""
    return running_session() or start_session(local_launch())


def running_session() -> "SparkSession | None":
    """The session of this process, or one on the Spark Connect server that SPARK_REMOTE names."""
    if "pyspark" not in sys.modules and "SPARK_REMOTE" not in os.environ:
        return None
    from pyspark.sql import SparkSession

    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    return SparkSession.getActiveSession()


def start_session(launch: Launch) -> "SparkSession":
    from pyspark.sql import SparkSession

    log.info("Starting Spark ...")
    os.environ.update(launch.env)
    with tempfile.TemporaryFile("w+") as jvm_output:
        try:
            with _output_to(jvm_output):
                spark = SparkSession.builder.appName("clinical-scd2").config(map=dict(launch.conf)).getOrCreate()
        except Exception as error:
            require_java()
            jvm_output.seek(0)
            raise Scd2Error(f"Spark did not start: {error}\n{jvm_output.read()[-2000:]}") from error
    silence_query_logs()
    return spark


def silence_query_logs() -> None:
    """pyspark prints each failed query as JSON, also those whose failure is an answer."""
    from pyspark.logger import PySparkLogger

    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def _output_to(file: IO[str]) -> Iterator[None]:
    """A process started in here keeps `file` as its stdout and stderr."""
    sys.stdout.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
        yield
    finally:
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)
