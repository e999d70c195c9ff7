"""A folder table's Delta log, read in Python. It needs no engine, and starts no job."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Location, entries
from clinical_scd2.storage.logs.commits import TableCommit, table_commit

Action = dict[str, Any]
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\w-]+)?\.(?:parquet|json)")


class FolderLog:
    """The log of a folder table as it is now. Python reads it, so this needs no engine and starts no job."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self._log = folder / "_delta_log"
        self._listing = entries(self._log)
        self._times = {
            int(found[1]): each.modified_ms for each in self._listing if (found := _COMMIT.fullmatch(each.name))
        }
        self.version = max(self._times, default=-1)

    def commits(self, newest: int | None = None) -> list[TableCommit]:
        """Return the commits, oldest first.

        They are timed as Delta does it: by the commit's own timestamp, else by its file's, and never going back.
        """
        times, last = {}, -1
        for version, modified in self._times.items():
            times[version] = last = max(modified, last + 1)
        commits = []
        for version in list(times)[-(newest or 0) :]:
            info = self._info(version)
            millis = info.get("inCommitTimestamp") or times[version]
            details = info.get("operation"), info.get("userMetadata"), info.get("operationParameters")
            commits.append(table_commit(version, 1000 * millis, *details, self._can_widen))
        return commits

    @cached_property
    def metadata(self) -> Action:
        return next(self._newest_first("metaData"), {})

    @cached_property
    def protocol(self) -> Action:
        return next(self._newest_first("protocol"), {})

    @property
    def properties(self) -> dict[str, str]:
        return dict(self.metadata.get("configuration") or {})

    @property
    def schema(self) -> Action:
        return json.loads(self.metadata["schemaString"])

    @cached_property
    def files(self) -> list[Action]:
        """Return the `add` action of each file that holds rows now."""
        live = {unquote(add["path"]): add for add in self._in_checkpoint("add")}
        for version in self._after_checkpoint():
            for remove in self._in_commit(version, "remove"):
                live.pop(unquote(remove["path"]), None)
            live |= {unquote(add["path"]): add for add in self._in_commit(version, "add")}
        return list(live.values())

    @property
    def size(self) -> int:
        return sum(file["size"] for file in self.files)

    def last_transaction(self, application: str) -> int:
        """Return the last `txnVersion` that `application` wrote, or -1. Sail notes it as user metadata."""
        for version in reversed(self._times):
            noted, _, number = (self._info(version).get("userMetadata") or "").rpartition(" ")
            if noted == application:
                return int(number)
            for txn in self._in_commit(version, "txn"):
                if txn["appId"] == application:
                    return txn["version"]
        return next((txn["version"] for txn in self._in_checkpoint("txn") if txn["appId"] == application), -1)

    def commit_file(self, version: int) -> Location:
        return self._log / f"{version:020}.json"

    def _can_widen(self) -> bool:
        return any(name.startswith("typeWidening") for name in self.protocol.get("writerFeatures") or ())

    def _info(self, version: int) -> Action:
        return next(self._in_commit(version, "commitInfo"), {})

    def _newest_first(self, kind: str) -> Iterator[Action]:
        for version in reversed(self._after_checkpoint()):
            yield from self._in_commit(version, kind)
        yield from self._in_checkpoint(kind)

    def _after_checkpoint(self) -> range:
        return range(self._checkpoint[0] + 1, self.version + 1)

    def _in_commit(self, version: int, kind: str) -> Iterator[Action]:
        return _actions(self.commit_file(version), kind)

    def _in_checkpoint(self, kind: str) -> Iterator[Action]:
        for name in self._checkpoint[1]:
            yield from _actions(self._log / name, kind)
            for sidecar in _actions(self._log / name, "sidecar") if kind == "add" else ():
                yield from _actions(self._log / "_sidecars" / unquote(sidecar["path"]).rpartition("/")[2], kind)

    @cached_property
    def _checkpoint(self) -> tuple[int, list[str]]:
        """Return the version and the files of the newest checkpoint that is complete."""
        parts: dict[tuple[int, int], list[str]] = {}
        for each in self._listing:
            if each.size and (found := _CHECKPOINT.fullmatch(each.name)):
                parts.setdefault((int(found[1]), int(found[2] or 1)), []).append(each.name)
        complete = [(version, names[:count]) for (version, count), names in parts.items() if len(names) >= count]
        return max(complete, default=(-1, []))


def _actions(file: Location, kind: str) -> Iterator[Action]:
    """Yield the actions of one kind in a commit or a checkpoint."""
    try:
        with file.open("rb") as stream:
            if file.suffix == ".json":
                word = f'"{kind}"'.encode()
                yield from filter(None, (json.loads(line).get(kind) for line in stream if word in line))
                return
            import pyarrow.parquet as pq

            for column in pq.ParquetFile(stream).read([kind]).columns:
                yield from column.drop_null().to_pylist()
    except (FileNotFoundError, ValueError) as error:
        raise Scd2Error(f"The Delta log file {file} is missing or damaged. Restore it from a backup.") from error
