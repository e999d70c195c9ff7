"""Finds, hashes and copies an export's bytes: one file, or the parts of a folder as Spark writes it."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location, entries, make_folder
from clinical_scd2.intake.fingerprints import file_sha256, stamp_of
from clinical_scd2.readers.files import cannot_open, csv_parts
from clinical_scd2.storage.errors import writing_to
from clinical_scd2.wording.findings import RefusalError, refusal

Read = TypeVar("Read")
PARQUET = (".parquet", ".pq")
_PART_SUFFIXES = (".parquet", ".csv", ".tsv")
_CHUNK_BYTES = 1 << 20
_BYTES_WORTH_NO_COPY = 8 << 20
# Databricks writes parts in place, each with the id of its write in its name, and marks that write's start and end.
_STARTED, _COMMITTED = "_started_", "_committed_"
_WRITE_ID = re.compile(r"-tid-(\d+)-")
_SIGNS_OF_PARTS = ("part-", "part.", "_SUCCESS", "_temporary", _STARTED, _COMMITTED)


def is_parted(folder: Location) -> bool:
    """Tell whether a folder is one export, and not a place where exports are kept."""
    marks = (each.name.startswith(_SIGNS_OF_PARTS) for each in entries(folder))
    return folder.suffix.lower() in (*PARQUET, ".csv") or any(marks)


def is_parquet(path: Location) -> bool:
    return path.suffix.lower() in PARQUET or (path.is_dir() and any(_parquet_parts(path)))


def parts_of(path: Location) -> list[Location]:
    if not path.is_dir():
        return [path]
    if (path / "_temporary").exists():
        raise refusal(path.name, [refused("folder_unfinished")])
    if (path / "_delta_log").exists():
        raise refusal(path.name, [refused("export_is_delta")])
    uncommitted = set(_uncommitted(path, path.name))
    return [part for part in (_parquet_parts(path) if is_parquet(path) else csv_parts(path)) if part not in uncommitted]


def sha256_of(path: Location, of_file: Callable[[Location], str]) -> str:
    """Return a file's hash or, for a folder, the hash of its parts' hashes."""
    try:
        hashes = list(map(of_file, parts_of(path)))
    except OSError as error:
        raise cannot_open(path, error) from None
    return hashlib.sha256("".join(hashes).encode()).hexdigest() if path.is_dir() else hashes[0]


def copy_export(path: Location, target: Location) -> str:
    """Copy an export and return the copy's SHA-256. The copy is what is read, whatever happens to `path`."""

    def copy(part: Location) -> str:
        sha256, own = hashlib.sha256(), target.joinpath(*part.parts[len(path.parts) :])
        with writing_to(own):
            make_folder(own.parent)
            with own.open("wb") as sink:
                for chunk in _chunks(part, path):
                    sha256.update(chunk)
                    sink.write(chunk)
        return sha256.hexdigest()

    if path.is_dir():
        with writing_to(target):
            make_folder(target)
    return sha256_of(path, copy)


def read_in_place(path: Location, read: Callable[[Location], Read]) -> tuple[str, Read] | None:
    """Hash a large local file while it is `read`, which spares the copy. Return None if it needs one after all.

    It does if it has changed meanwhile, and if it is refused, since a change may have caused that.
    """
    with suppress(OSError, RefusalError), ThreadPoolExecutor(1) as thread:
        is_large = isinstance(path, Path) and path.is_file() and path.stat().st_size >= _BYTES_WORTH_NO_COPY
        if is_large and (before := stamp_of(path)):
            hashing, found = thread.submit(file_sha256, path), read(path)
            sha256 = hashing.result()
            with path.open("rb"):  # this makes a network share tell its present times
                return (sha256, found) if stamp_of(path) == before else None
    return None


def _chunks(part: Location, export: Location) -> Iterator[bytes]:
    try:
        with part.open("rb") as source:
            while chunk := source.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise cannot_open(export, error) from None


def _uncommitted(folder: Location, export: str) -> Iterator[Location]:
    """Yield the files that Databricks' marks disown: those of a failed task, and those that were overwritten.

    Each partition has marks of its own. A write that has not ended refuses the `export`.
    """
    listing = entries(folder)
    names = {each.name for each in listing if not each.is_folder}
    for entry in listing:
        if entry.is_folder and not entry.name.startswith(("_", ".")):
            yield from _uncommitted(folder / entry.name, export)
    marks = sorted(name for name in names if name.startswith(_COMMITTED))
    commits = {mark: _added_and_removed(folder / mark, export) for mark in marks}
    removed = {name for _, own in commits.values() for name in own}  # a vacuum lists old marks here too
    for mark in sorted(name for name in names - removed if name.startswith(_STARTED)):
        if mark.replace(_STARTED, _COMMITTED) not in commits:
            raise refusal(export, [refused("folder_uncommitted", mark=mark)])

    listed = {name for mark, (own, _) in commits.items() if mark not in removed for name in own} - removed
    files = {name for name in names if not name.startswith(("_", "."))}
    write_ids = {name: found[1] for name in files if (found := _WRITE_ID.search(name))}
    added = {name for own, _ in commits.values() for name in own}
    failed = {name for name in write_ids.keys() - added if f"{_COMMITTED}{write_ids[name]}" in commits}
    strangers = {name for name in files - added - removed - write_ids.keys() if name.lower().endswith(_PART_SUFFIXES)}
    # People rename the one part of a small export.
    is_renamed = len(strangers) == len(listed) and not listed & files
    if listed - files and not is_renamed:
        raise refusal(export, [refused("folder_part_missing", name=min(listed - files))])
    if strangers and listed & files:
        raise refusal(export, [refused("folder_part_unlisted", name=min(strangers))])
    yield from (folder / name for name in failed | (files & removed))


def _added_and_removed(mark: Location, export: str) -> tuple[set[str], set[str]]:
    try:
        commit = json.loads(mark.read_bytes())
        return set(map(str, commit["added"])), set(map(str, commit.get("removed", ())))
    except (ValueError, KeyError, TypeError):  # it is being written
        raise refusal(export, [refused("folder_uncommitted", mark=mark.name)]) from None


def _parquet_parts(folder: Location) -> Iterator[Location]:
    for entry in (each for each in entries(folder) if not each.name.startswith(("_", "."))):
        if entry.is_folder:
            yield from _parquet_parts(folder / entry.name)
        elif entry.name.endswith(".parquet"):
            yield folder / entry.name
