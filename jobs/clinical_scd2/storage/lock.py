"""Lets one run write at a time, by a file lock on a disk or a lease in a bucket."""

import logging
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Location, entries

if TYPE_CHECKING:
    from upath import UPath

log = logging.getLogger(__name__)
LEASE_SECONDS = 60.0
_FREE = b"free"


class Lock:
    """Keeps other runs out while its `with` block lasts. Its holder may take it again."""

    def __init__(self, place: Location) -> None:
        self._place = place
        self._lock = FileLock(place) if isinstance(place, Path) else Lease(place)
        self._depth = 0

    def __enter__(self) -> None:
        if not self._depth:
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                log.info("Waiting for another run, which holds %s ...", self._place)
                self._lock.acquire()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._lock.release()

    def check(self) -> None:
        """Raise if this process stalled for so long that another run may have taken over."""
        if self._depth and isinstance(self._lock, Lease) and not self._lock.is_fresh:
            raise Scd2Error(f"The lease {self._place} could not be renewed. Nothing is half applied: run this again.")


class Lease:
    """A lock in a bucket, which runs out if its holder dies.

    Each turn is a numbered object, made by a conditional put. The run with the highest number holds the lease, and
    keeps rewriting its object. A waiter takes the next turn once this one is free, or has stood still for
    LEASE_SECONDS by the waiter's own clock, so no two machines need agree on the time.
    """

    def __init__(self, folder: "UPath") -> None:
        self._folder = folder
        self._files = folder.fs
        self._renewed = 0.0
        self._done = threading.Event()

    @property
    def is_fresh(self) -> bool:
        return time.time() - self._renewed < LEASE_SECONDS / 2

    def acquire(self, *, blocking: bool = True) -> None:
        seen, since = None, time.monotonic()
        while True:
            turn = max(self._turns(), default=0)
            with suppress(FileNotFoundError):  # the next holder tidied up
                beat = self._files.cat_file(self._object(turn).path) if turn else _FREE
                if (turn, beat) != seen:
                    seen, since = (turn, beat), time.monotonic()
                if (beat == _FREE or time.monotonic() - since > LEASE_SECONDS) and self._take(turn + 1):
                    return
            if not blocking:
                raise Timeout(str(self._folder))
            time.sleep(LEASE_SECONDS / 60)

    def release(self) -> None:
        self._done.set()
        self._renewer.join()

    def _take(self, turn: int) -> bool:
        """Try to take a turn, and start renewing it. The second put proves that the store refuses one."""
        started = time.time()
        if not self._put_if_absent(turn) or max(turns := self._turns()) != turn:
            return False
        if self._put_if_absent(turn):
            raise Scd2Error(f"The store of {self._folder} ignores conditional puts, so it cannot keep two runs apart.")
        for earlier in (each for each in turns if each < turn):
            self._object(earlier).unlink(missing_ok=True)
        self._renewed = started
        self._done.clear()
        self._renewer = threading.Thread(target=self._renew, args=(self._object(turn),), daemon=True)
        self._renewer.start()
        return True

    def _renew(self, held: "UPath") -> None:
        while not self._done.wait(LEASE_SECONDS / 12) and self.is_fresh:
            with suppress(Exception):  # the next try may get through; `is_fresh` tells if none does
                started = time.time()
                held.write_bytes(uuid.uuid4().hex.encode())
                self._renewed = started if self.is_fresh else self._renewed
        with suppress(Exception):  # then it runs out by itself
            self._done.wait()
            held.write_bytes(_FREE)

    def _put_if_absent(self, turn: int) -> bool:
        try:
            self._files.pipe_file(self._object(turn).path, uuid.uuid4().hex.encode(), mode="create")
        except OSError as error:
            status = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode")
            if isinstance(error, FileExistsError) or status in (409, 412):  # as S3 says that another came first
                return False
            raise
        return True

    def _turns(self) -> list[int]:
        return [int(each.name) for each in entries(self._folder) if each.name.isdigit()]

    def _object(self, turn: int) -> "UPath":
        return self._folder / f"{turn:012}"
