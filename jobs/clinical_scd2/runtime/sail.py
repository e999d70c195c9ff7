"""Starts Sail, a Spark Connect server in Rust, inside this process, and closes its port. It needs no Java."""

import atexit
import gc
import os
import socket
import stat
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from clinical_scd2.core.errors import Scd2Error

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Address = tuple[str, int]
CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"  # with it, pyspark's functions build plans for Spark Connect
_SETTINGS = {
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # or gRPC starts threads in each forked child, such as Java's, and may crash it
    "RUST_LOG": "off",
    "SAIL_MODE": "local",
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 24 * 3600),
    # These would keep the footer of every file that a long-lived process has ever read.
    "SAIL_PARQUET__FILE_METADATA_CACHE__SIZE_LIMIT": str(16 << 20),
    "SAIL_PARQUET__FILE_STATISTICS_CACHE__MAX_ENTRIES": "200",
}
# Sail's allocator then gives back what is freed. That keeps a long-lived process smaller, and only slows large data.
_FOR_SMALL_DATA = {"MIMALLOC_ALLOW_THP": "0", "MIMALLOC_PURGE_DELAY": "0"}
# The one connection must last, since no second can be made.
_CHANNEL_OPTIONS = [("grpc.client_idle_timeout_ms", 2**31 - 1), ("grpc.enable_http_proxy", 0)]
_sessions: list[Any] = []

warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)  # we use no pandas


class PortOpenError(Scd2Error):
    """Sail's port has no login, and could not be closed to other accounts."""


def is_sail(spark: "SparkSession") -> bool:
    return any(spark is session for session in _sessions)


def running_sail() -> "SparkSession | None":
    return next((session for session in _sessions if not session.is_stopped), None)


def sail_session(cores: int = 1) -> "SparkSession":
    """Return this process's session on Sail, in UTC, and start it on that many `cores` if need be."""
    if (session := running_sail()) is None:
        own = {"SAIL_EXECUTION__DEFAULT_PARALLELISM": str(cores)} | (_FOR_SMALL_DATA if cores == 1 else {})
        with environment(own | _SETTINGS):
            session = _start()
    use_connect_functions()
    return session


def use_connect_functions() -> None:
    """Make pyspark's functions build plans for Spark Connect, which is what Sail speaks."""
    os.environ[CONNECT_MODE] = "1"
    os.unsetenv(CONNECT_MODE)  # pyspark reads `os.environ`; child processes need not inherit it


def _start() -> "SparkSession":
    with _without_collection():
        import grpc
        from pysail.spark import SparkConnectServer
        from pyspark.sql.connect.client import DefaultChannelBuilder
        from pyspark.sql.connect.session import SparkSession as ConnectSession

    class SoleChannel(DefaultChannelBuilder):
        def toChannel(self) -> grpc.Channel:
            channel = super().toChannel()
            grpc.channel_ready_future(channel).result(timeout=60)
            if not close_port(address):
                server.stop()
                raise PortOpenError("Sail's port could not be closed to other accounts.")
            return channel

    server = SparkConnectServer("127.0.0.1", 0)
    server.start(background=True)
    address = cast(tuple[str, int], server.listening_address)
    builder = SoleChannel(f"sc://{address[0]}:{address[1]}", _CHANNEL_OPTIONS)
    session = ConnectSession.builder.channelBuilder(builder).create()
    session.client.disable_reattachable_execute().set_retry_policies([])
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.conf.set("spark.python.sql.dataFrameDebugging.enabled", "false")  # it walks the stack for each column
    _sessions.append(session)
    atexit.register(server.stop)
    atexit.register(session.client.close)
    return _sessions[-1]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector, since imports make many objects and no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a `with` block."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def close_port(address: Address) -> bool:
    """Stop listening on `address`. Return True if nobody can connect any more, and no other process has."""
    for descriptor, local, peer in list(_own_sockets()):
        if local == address and peer is None:
            _replace_listener(descriptor, address)
    sockets = list(_own_sockets())
    own_ends = {local for _, local, peer in sockets if peer == address}
    served = {peer for _, local, peer in sockets if local == address and peer}
    with socket.socket() as probe:
        probe.settimeout(2)
        return bool(served) and served <= own_ends and probe.connect_ex(address) != 0


def _replace_listener(descriptor: int, address: Address) -> None:
    """Put a socket that only holds the port in place of the listening one. The server keeps its descriptor."""
    with socket.socket() as idle:
        idle.setblocking(False)
        os.dup2(idle.fileno(), descriptor, inheritable=False)
        idle.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with suppress(OSError):
            idle.bind(address)
        idle.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)


def _own_sockets() -> Iterator[tuple[int, Address, Address | None]]:
    """Yield the descriptor, the address and the peer's address of each IP socket of this process."""
    for descriptor in (int(path.name) for path in Path("/dev/fd").iterdir()):
        with suppress(OSError):  # closed meanwhile
            if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                continue
            with socket.socket(fileno=os.dup(descriptor)) as copy:
                if copy.family not in (socket.AF_INET, socket.AF_INET6):
                    continue
                local, peer = _plain(copy.getsockname()), None
                with suppress(OSError):
                    peer = _plain(copy.getpeername())
            yield descriptor, local, peer


def _plain(address: tuple[str, int]) -> Address:
    return address[0].removeprefix("::ffff:"), address[1]
