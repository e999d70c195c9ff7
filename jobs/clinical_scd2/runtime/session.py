"""Starts a quiet Spark session on this machine, or finds the one that runs."""

import atexit
import logging
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.runtime.jars import require_java
from clinical_scd2.runtime.launch import Launch, local_launch
from clinical_scd2.runtime.sail import CONNECT_MODE, environment, is_sail, running_sail, use_connect_functions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)
_CONNECT_SERVER = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": "0",
    "spark.connect.session.manager.defaultSessionTimeout": "365d",
}
_beside_sail: list[Any] = []


def local_session() -> "SparkSession":
    """Return the running Spark session, or start one with Delta on this machine: loopback only, and in UTC."""
    return running_session() or start_session(local_launch())


def running_session() -> "SparkSession | None":
    """Return Spark's session in this process, or one on the server that SPARK_REMOTE names. Sail's never counts."""
    if "pyspark" not in sys.modules and "SPARK_REMOTE" not in os.environ:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    with suppress(PySparkRuntimeError):  # there is none
        if not is_sail(active := SparkSession.active()):
            return active
    return next((each for each in _beside_sail if not each.is_stopped), None)


def start_session(launch: Launch) -> "SparkSession":
    """Start Spark, and return its session.

    A process that runs Sail gets a Spark Connect session, since pyspark can build only one kind of plan at a time.
    """
    log.info("Starting Spark ...")
    silence_query_logs()
    if not (os.environ.pop(CONNECT_MODE, None) and running_sail()):
        return _start_jvm(launch.conf, launch.env)
    from pyspark.sql.connect.session import SparkSession

    token = secrets.token_hex()
    try:
        with environment({"SPARK_CONNECT_AUTHENTICATE_TOKEN": token}):
            jvm: Any = _start_jvm(launch.conf | _CONNECT_SERVER, launch.env)._jvm
    finally:
        use_connect_functions()
    service = getattr(jvm.org.apache.spark.sql.connect.service, "SparkConnectService$")
    port = getattr(service, "MODULE$").localPort()
    _beside_sail.append(SparkSession.builder.remote(f"sc://localhost:{port}/;token={token}").create())
    atexit.register(_beside_sail[-1].client.close)  # left to the last collection, this can wait for ever
    return _beside_sail[-1]


def _start_jvm(conf: dict[str, str], variables: dict[str, str]) -> "SparkSession":
    from pyspark.sql import SparkSession

    os.environ.update(variables)
    with tempfile.TemporaryFile("w+") as jvm_output, _keeping_ctrl_c():
        try:
            with _output_to(jvm_output):
                return SparkSession.builder.appName("clinical-scd2").config(map=dict(conf)).getOrCreate()
        except Exception as error:
            require_java()
            jvm_output.seek(0)
            raise Scd2Error(f"Spark did not start: {error}\n{jvm_output.read()[-2000:]}") from error


def silence_query_logs() -> None:
    """Stop pyspark from printing each failed query as JSON. We expect and handle some of those failures."""
    with suppress(ImportError):  # Spark 3.5 prints none
        from pyspark.logger import PySparkLogger

        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Keep the program's own handler of Ctrl-C, which pyspark replaces by one that ends in a traceback."""
    own = signal.getsignal(signal.SIGINT)
    yield
    if own not in (None, signal.default_int_handler, signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, own)


@contextmanager
def _output_to(file: IO[str]) -> Iterator[None]:
    """Send stdout and stderr to `file`. A process that starts meanwhile keeps writing there."""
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
