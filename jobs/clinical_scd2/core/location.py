"""Finds, lists and writes files and folders, at a path or at a URL that fsspec knows."""

import os
import re
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.ids import new_id

if TYPE_CHECKING:
    from upath import UPath

Location: TypeAlias = Union[Path, "UPath"]
_AZURE, _AZURE_HOST = ("abfs", "abfss"), ".dfs.core.windows.net"


class Entry(NamedTuple):
    """A file or folder as its folder lists it."""

    name: str
    is_folder: bool
    size: int
    modified_ms: int  # 0 for a folder in a bucket


def is_url(place: object) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", str(place)) is not None


def address(place: str | Location) -> str:
    """Spell a place for another program. An Azure URL prints without its account, which is put back here."""
    scheme, _, rest = str(place).partition("://")
    account = getattr(place, "storage_options", {}).get("account_name")
    container, slash, path = rest.partition("/")
    if scheme not in _AZURE or not account or "@" in container:
        return str(place)
    return f"{scheme}://{container}@{account}{_AZURE_HOST}{slash}{path}"


def located(place: str | Location, under: Location | None = None) -> Location:
    """Return `place` as it is if it is a URL or absolute, else under `under` or the working folder."""
    if not is_url(place):
        path = Path(str(place)).expanduser()
        return path.absolute() if under is None or path.is_absolute() else under.joinpath(*path.parts)
    scheme, _, rest = str(place).partition("://")
    if re.match(r"[^/]*:.*@", rest) or "?" in rest:
        raise InputError(f"A {scheme}:// address holds a password or a token. Give credentials in the environment.")
    host = rest.partition("/")[0]
    if scheme in _AZURE and "@" in host and not host.endswith(_AZURE_HOST):
        raise InputError(f"Cannot use {place}. Write it as {scheme}://container@account{_AZURE_HOST}/folder.")
    from upath import UPath  # slow to import, and rarely needed

    try:
        url = UPath(address(place), use_listings_cache=False)  # other runs write there too
        is_local = "file" in url.fs.protocol
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot use {place}: {error}. For s3://, install this package's extra [s3].") from None
    return Path(url.path) if is_local else url


def entries(folder: Location) -> list[Entry]:
    """List a folder by name, or nothing if it is not there. A bucket that cannot be listed is an error."""
    if not isinstance(folder, Path):
        return sorted(_bucket_entries(folder))
    found = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):  # gone meanwhile
                facts = entry.stat()
                found.append(Entry(entry.name, entry.is_dir(), facts.st_size, facts.st_mtime_ns // 1_000_000))
    return sorted(found)


def make_folder(folder: Location) -> None:
    """Make a local folder. A bucket has no folders to make, and is never made itself."""
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)


def write_whole(file: Location, data: bytes) -> None:
    """Write a file so that a kill or a full disk leaves the old content or the new, as a bucket does anyway."""
    if not isinstance(file, Path):
        file.write_bytes(data)
        return
    partial = file.with_name(f".{new_id()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def set_aside(folder: Location, name: str) -> None:
    """Give a folder another name, so that its place is free and nothing is deleted."""
    if isinstance(folder, Path):
        folder.rename(folder.with_name(name))
    else:
        folder.fs.mv(folder.path, folder.with_name(name).path, recursive=True)


def remove_folder(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
    elif files := folder.fs.find(folder.path):
        folder.fs.rm(files)
        # `rm` strips the slash that ends the empty object by which Hadoop marks a folder.
        for marker in (name for name in folder.fs.find(folder.path) if name.endswith("/")):
            if call := getattr(folder.fs, "call_s3", None):
                bucket, _, key = marker.partition("/")
                call("delete_object", Bucket=bucket, Key=key)


def _bucket_entries(folder: "UPath") -> list[Entry]:
    try:
        try:
            listing = folder.fs.ls(folder.path, detail=True)
        except FileNotFoundError:
            # A missing bucket is not an empty one. One that keeps a role to its own prefix is there.
            with suppress(PermissionError):
                folder.fs.ls(folder.path.partition("/")[0])
            return []
    except Exception as error:
        raise Scd2Error(
            f"Cannot list {folder}: {error}. Check the address, the network and the credentials."
        ) from error
    return [
        Entry(
            facts["name"].rstrip("/").rpartition("/")[2],
            facts["type"] == "directory",
            facts.get("size") or 0,
            round(1000 * _modified(facts)),
        )
        for facts in listing
        if facts["name"].rstrip("/") != folder.path.rstrip("/")
    ]


def _modified(facts: dict[str, object]) -> float:
    """Return when a file was changed, for which S3, Azure and Google each have their own field."""
    moment = facts.get("LastModified") or facts.get("last_modified") or facts.get("mtime")
    return moment.timestamp() if isinstance(moment, datetime) else 0
