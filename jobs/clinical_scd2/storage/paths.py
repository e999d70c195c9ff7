"""A file's place as an engine must be told it."""

import hashlib
import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location
from clinical_scd2.runtime.sail import is_sail

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_OF_DATABRICKS = ("/Volumes/", "/dbfs/")


def engine_path(spark: "SparkSession", place: Location) -> str:
    """Without `file:`, Spark would look on its default file system, which may be HDFS, while Python looks here."""
    if is_sail(spark):
        if not isinstance(place, Path):
            raise InputError(f"Sail works on local files only, and not on {place}. Use --engine spark.")
        return str(_plain(place.absolute()))
    if (
        not isinstance(place, Path)
        or "DATABRICKS_RUNTIME_VERSION" in os.environ
        or str(place).startswith(_OF_DATABRICKS)
    ):
        return str(place)
    return f"file:{place.absolute()}"


def _plain(path: Path) -> Path:
    """Sail writes `a b` as `a%20b`, takes `[` as a pattern and skips `_x`. So it gets a link with a plain name."""
    odd = next((each for each in (path, *path.parents[:-1]) if not _PLAIN.fullmatch(each.name)), None)
    if odd is None:
        return path
    link = Path(_links().name, hashlib.sha256(bytes(odd)).hexdigest()[:32])
    link.parent.mkdir(mode=0o700, exist_ok=True)  # a cleaner of temporary files may have been by
    if not link.is_symlink():
        link.symlink_to(odd)
    return link / path.relative_to(odd)


@cache
def _links() -> tempfile.TemporaryDirectory[str]:
    is_plain = all(map(_PLAIN.fullmatch, Path(tempfile.gettempdir()).parts[1:]))
    return tempfile.TemporaryDirectory(prefix="scd2-links-", dir=None if is_plain else "/tmp")
