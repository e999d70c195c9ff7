"""Sail's port has no login, so nobody but this process may be on it."""

import socket
import subprocess
import sys

import pytest

from clinical_scd2.runtime.sail import close_port


@pytest.mark.sail_only
def test_sails_port_takes_no_further_connection_and_no_other_listener(spark):
    address = ("127.0.0.1", int(spark.client._builder.endpoint.rpartition(":")[2]))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
    with pytest.raises(OSError, match="in use"):
        socket.create_server(address)
    assert spark.range(3).count() == 3


def test_a_connection_from_another_process_is_noticed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        script = f"import socket; held = socket.create_connection({address}); input()"
        with socket.create_connection(address), server.accept()[0]:
            other = subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE)
            with server.accept()[0]:
                assert not close_port(address)
            other.communicate(b"\n")
            assert close_port(address)
