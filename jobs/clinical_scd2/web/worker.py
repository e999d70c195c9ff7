"""Keeps a warm process that makes the pages. An engine changes its process, so none may start in the web server."""

import asyncio
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.web.calls import PageCall, PageResult

log = logging.getLogger(__name__)
_TRIES = 3


class Worker:
    """One process, which takes one call at a time. It ends by itself once the server is gone."""

    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1, thread_name_prefix="scd2-worker")
        self._connection: Connection | None = None
        self._warm_up: PageCall | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def warm_up(self, call: PageCall) -> None:
        """Start the process and its engine ahead of the first visitor, and likewise each one that replaces it."""
        if self._warm_up is None:
            self._warm_up = call
            self._queue.submit(self._result, call)

    async def result(self, call: PageCall) -> PageResult:
        return await asyncio.wrap_future(self._queue.submit(self._result, call))

    def stop(self) -> None:
        """End the process, once it has finished the calls that it was given."""
        self._warm_up = None
        self._queue.submit(self._retire).result()

    def _result(self, call: PageCall) -> PageResult:
        """Ask the process, and a new one if it dies. That is safe, since a write's id lets it be applied only once."""
        for _ in range(_TRIES):
            try:
                connection = self._connection or self._start()
                connection.send(call)
                result, is_spent = connection.recv()
            except (EOFError, OSError):
                log.warning("The web app's worker has died, and is replaced.")
                self._retire()
                continue
            if is_spent:
                self._retire()
                if self._warm_up and call is not self._warm_up:
                    self._queue.submit(self._result, self._warm_up)
            return result
        raise Scd2Error(f"The web app's worker died {_TRIES} times on {call.page}. It may lack memory.")

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-X", "utf8", "-m", "clinical_scd2.web.pages", str(theirs.fileno())]
            # In a session of its own, so that Ctrl-C at the server's terminal cuts no write short.
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )
        self._connection = ours
        return ours

    def _retire(self) -> None:
        if self._connection and self.process:
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
            self.process.kill()
            self.process.wait()
        self._connection = None
