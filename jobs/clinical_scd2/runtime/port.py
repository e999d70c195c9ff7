"""Closes a port on which this process listens, so that only its own connection goes on."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]


def close_port(address: Address) -> bool:
    """True if nobody can connect to `address` any more, and no other process is connected to it."""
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
    """The server keeps its descriptor, which now names a socket that never listens and only holds the port."""
    with socket.socket() as idle:
        idle.setblocking(False)
        os.dup2(idle.fileno(), descriptor, inheritable=False)
        idle.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with suppress(OSError):
            idle.bind(address)
        idle.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)


def _own_sockets() -> Iterator[tuple[int, Address, Address | None]]:
    """Each of this process's IP sockets: its descriptor, its address and its peer's."""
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
