"""Remembers files' hashes, so that a run reads only the files that are new or changed."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from clinical_scd2.core.location import Location, make_folder
from clinical_scd2.intake.intake import Intake
from clinical_scd2.readers.files import cannot_open

_SECOND = 10**9


class Fingerprints:
    """The hashes of the files that the last run saw, kept under `runs/`. Without them, all are hashed again."""

    def __init__(self, intake: Intake, name: str = "exports") -> None:
        self._file = intake.config.runs_folder(intake.home) / f"{name}-hashes.json"
        self._before: dict[str, list[str]] = {}
        self._now: dict[str, list[str]] = {}
        with suppress(OSError, ValueError):
            self._before = json.loads(self._file.read_bytes())

    def sha256(self, path: Location) -> str:
        try:
            stamp = stamp_of(path)
            known, sha256 = self._before.get(str(path), ("", ""))
            if not stamp or stamp != known:
                sha256 = file_sha256(path)
        except OSError as error:
            raise cannot_open(path, error) from None
        self._now[str(path)] = [stamp, sha256]
        return sha256

    def save(self) -> None:
        if self._now != self._before:
            make_folder(self._file.parent)
            self._file.write_text(json.dumps(self._now))


def file_sha256(path: Location) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def stamp_of(path: Location) -> str:
    """Return what changes whenever a file does, or nothing if it is so fresh that a write might leave its times."""
    if not isinstance(path, Path):
        return str(path.fs.ukey(path.path))
    status = path.stat()
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    resolution = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    is_fresh = abs(time.time_ns() - changed) < resolution
    return "" if is_fresh else f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
