"""Tells what an engine's error means, by its class and its opening words alone: the rest may quote users' text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Location

STALE_WRITE = "scd2: another run wrote this table since it was read"

# Patterns for how a class or a message begins. Sail, deltalake and at times Spark 3.5 give no class.
_LOST_RACE = (
    "DELTA_CONCURRENT",
    "DELTA_METADATA_CHANGED",
    "DELTA_PROTOCOL_CHANGED",
    "TABLE_OR_VIEW_ALREADY_EXISTS",
    "Delta table already exists at path",
    f"USER_RAISED_EXCEPTION] {STALE_WRITE}",
    STALE_WRITE,
)
_MISSING_FILE = (
    "FAILED_READ_FILE.FILE_NOT_EXIST",
    "FAILED_READ_FILE.DBR_FILE_NOT_EXIST",
    r"File \S.* does not exist\s+It is possible the underlying files",
    r"(Parquet error: |Object Store error: |External: |Failed to fetch metadata for file \S+: )+Object at location",
)
_OUT_OF_REACH = (
    "DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION",
    "DELTA_VERSION_NOT_FOUND",
    "DELTA_TRUNCATED_TRANSACTION_LOG",
    "Cannot time travel Delta table",
    "Missing commit file",
    *_MISSING_FILE,
)
_DAMAGED = (
    "FAILED_READ_FILE",
    "CANNOT_READ_FILE_FOOTER",
    "Parquet error: ",
    "Failed to parse parquet: ",
    "Encountered error while reading file ",
    "Parquet column cannot be converted in file ",
    r"\w+:/.* is not a Parquet file",
    "org.apache.hadoop.fs.ChecksumException",
    "java.io.EOFException",
    *_MISSING_FILE,
)
_NO_TIME_TRAVEL = (
    "DELTA_ONLY_OPERATION",
    "DELTA_MISSING_DELTA_TABLE",
    "DELTA_UNSUPPORTED",
    "EXPECT_TABLE_NOT_VIEW",
    r".+ is a (temp )?view\. 'DESCRIBE HISTORY' expects a table",
    "ROW_LEVEL_SECURITY_FEATURE_NOT_SUPPORTED",
    "ROW_LEVEL_SECURITY_COLUMN_MASK_FEATURE_NOT_SUPPORTED",
    "COLUMN_MASKS_FEATURE_NOT_SUPPORTED",
    "FGAC_TIME_TRAVEL_NOT_SUPPORTED",
)
_OPENING = r"(\([\w.$]+\) )?\[?"  # Spark Connect puts the Java class first


class VersionGoneError(Scd2Error):
    """A table no longer has the version that a run has read, even if another version now has that number."""


@contextmanager
def writing_to(place: Location) -> Iterator[None]:
    """Turn a failure to write a run's own file into an error that is worth a retry, since no input is to blame."""
    try:
        yield
    except OSError as error:
        raise Scd2Error(
            f"Cannot write {place}: {error.strerror or error}. Nothing changed. "
            "Free some space or correct the folder's rights, and run this again."
        ) from error


def is_lost_race(error: BaseException) -> bool:
    """Tell whether another run wrote first, so that this write changed nothing."""
    return _is_one_of(error, _LOST_RACE)


def is_out_of_reach(error: BaseException) -> bool:
    """Tell whether time travel no longer reaches the version that was read."""
    return isinstance(error, VersionGoneError) or _is_one_of(error, _OUT_OF_REACH)


def is_damaged(error: BaseException) -> bool:
    """Tell whether a Parquet file is cut short or missing."""
    return _is_one_of(error, _DAMAGED)


def breaks_constraint(error: BaseException) -> bool:
    """Tell whether a write failed on a CHECK or NOT NULL constraint that somebody has put on the table."""
    return _is_one_of(error, ("DELTA_VIOLATE_CONSTRAINT", "DELTA_NOT_NULL_CONSTRAINT_VIOLATED"))


def lacks_time_travel(error: BaseException) -> bool:
    """Tell whether the table is no Delta table, or a row filter or a column mask hides its versions."""
    return _is_one_of(error, _NO_TIME_TRAVEL)


def _is_one_of(error: BaseException, signs: tuple[str, ...]) -> bool:
    return any(re.match(rf"{_OPENING}({'|'.join(signs)})", text) for text in _headings(error))


def _headings(error: BaseException) -> list[str]:
    """Return the class and the message of an engine's error, and of its causes in the JVM."""
    if not type(error).__module__.startswith(("pyspark", "py4j", "delta", "_internal")):  # the last is deltalake's
        return []
    found = [str(error)]
    if condition := getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None):
        with suppress(Exception):
            found.append(condition() or "")
    cause: Any = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    while cause is not None:
        found += [cause.getClass().getName(), cause.getMessage() or ""]
        cause = cause.getCause()
    return found
