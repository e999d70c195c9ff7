"""An export's bytes: one file, or the parts of a folder as Spark writes it."""

import hashlib
from collections.abc import Callable, Iterator

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location, entries, make_folder
from clinical_scd2.readers.files import cannot_open, csv_parts
from clinical_scd2.wording.findings import refusal

PARQUET = (".parquet", ".pq")
_CHUNK_BYTES = 1 << 20


def is_parted(folder: Location) -> bool:
    """Whether a folder is one export, and not a place where exports are kept."""
    marks = (each.name.startswith(("part-", "part.", "_SUCCESS", "_temporary")) for each in entries(folder))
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
    return list(_parquet_parts(path)) if is_parquet(path) else csv_parts(path)


def sha256_of(path: Location, of_file: Callable[[Location], str]) -> str:
    """A file's own. A folder's is that of its parts' hashes."""
    try:
        hashes = list(map(of_file, parts_of(path)))
    except OSError as error:
        raise cannot_open(path, error) from None
    return hashlib.sha256("".join(hashes).encode()).hexdigest() if path.is_dir() else hashes[0]


def copy_export(path: Location, target: Location) -> str:
    """Returns the SHA-256 of the copy, which is what will be read, whatever happens to `path` meanwhile."""

    def copy(part: Location) -> str:
        sha256, own = hashlib.sha256(), target.joinpath(*part.parts[len(path.parts) :])
        with part.open("rb") as source:
            make_folder(own.parent)
            with own.open("wb") as sink:
                while chunk := source.read(_CHUNK_BYTES):
                    sha256.update(chunk)
                    sink.write(chunk)
        return sha256.hexdigest()

    if path.is_dir():
        make_folder(target)
    return sha256_of(path, copy)


def _parquet_parts(folder: Location) -> Iterator[Location]:
    for each in (each for each in entries(folder) if not each.name.startswith(("_", "."))):
        if each.is_folder:
            yield from _parquet_parts(folder / each.name)
        elif each.name.endswith(".parquet"):
            yield folder / each.name
