"""What each engine can do, and the interface that both implement.

This module does not import pyspark, so that an engine can be chosen before one is loaded.
"""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Protocol

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location
from clinical_scd2.core.types import INTEGER_BITS, decimal_digits

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

CHANGE_DATA = "delta.enableChangeDataFeed"
COLUMN_MAPPING = "delta.columnMapping.mode"
CELLS_A_SLICE = 10_000_000  # rows times columns that Sail sorts at a time
MASTER_PREFIX = "m_"  # of the ledger's columns that hold the master's values


class Capabilities(NamedTuple):
    """What the rest of the package may ask of an engine. It takes another way where the answer is no."""

    use_catalogs: bool
    read_change_data: bool
    tell_file_of_row: bool
    spill_to_disk: bool  # when a sort outgrows the memory
    update_cheaply: bool  # in a MERGE, without holding or reading the whole table
    read_int96: bool  # as instants
    read_every_nan: bool  # also where a Parquet file's statistics give its column one value
    collate_text: bool
    infer_partitions: bool  # the types of a plain Parquet table's folders
    spell_any_type: bool  # as the log does, also an array


SPARK_CAN = Capabilities(**dict.fromkeys(Capabilities._fields, True))
SAIL_CAN = Capabilities(**dict.fromkeys(Capabilities._fields, False))

# Spark takes any table. Sail gets only local ones, with the types, the partitions and the Delta features that
# tests/engines shows it to treat exactly as Spark does.
SAIL_TYPES = ("string", "boolean", *INTEGER_BITS, "double", "date", "timestamp", "timestamp_ntz")  # and all decimals
# Arrays of these it stores and hashes exactly. It does not spell them as Spark does.
SAIL_CARRIES = ("string", "boolean", *INTEGER_BITS, "date", "timestamp", "binary")
SAIL_READS_PARTITIONS = ("string", "date", "int", "bigint", "boolean")  # of a Delta table. It writes none
SAIL_WRITES_FEATURES = {"appendOnly", "invariants", "columnMapping", "deletionVectors", "timestampNtz"}
SAIL_READS_FEATURES = SAIL_WRITES_FEATURES | {"v2Checkpoint", "vacuumProtocolCheck"}


def sail_handles(kind: str) -> bool:
    """Tell whether Sail takes a type in any column, also in a key or a compared one."""
    return kind in SAIL_TYPES or bool(decimal_digits(kind))


def sail_carries(kind: str) -> bool:
    """Tell whether Sail takes a type in a column that is only stored."""
    return sail_handles(kind) or kind in (f"array<{element}>" for element in SAIL_CARRIES)


def beyond_sail(reason: str) -> InputError:
    """Return the error for what a session on Sail meets only after it was opened."""
    return InputError(f"Sail cannot be used here: {reason}. Nothing changed; use --engine spark.")


class Engine(Protocol):
    """The reads and writes that differ between engines, for one session. The transforms are the same on all."""

    name: str
    can: Capabilities

    def prepare(self, names: str) -> None:
        """Change the session's settings only where a run would otherwise fail, given the column `names` in its SQL."""

    def path(self, place: Location) -> str:
        """Return the place of a file or folder, spelled as the engine must be told it."""

    def read_parquet(self, *paths: Location, schema: str | None = None) -> "DataFrame":
        """Read Parquet files or folders, and fail if one is missing. A known `schema` saves the job that reads it."""

    def save_parquet(self, df: "DataFrame", folder: Location) -> None:
        """Write `df` into a new folder."""

    def read_delta(self, folder: Location, **options: int) -> "DataFrame":
        """Read the Delta table in a folder."""

    def writer(self, sql_name: str, folder: Location | None) -> "TableWriter":
        """Return the writer of one Delta table. A table in a catalog has no folder."""


class TableWriter(Protocol):
    """An engine's writes to one Delta table. Each changes the rows in one commit, or not at all."""

    def create(self, df: "DataFrame", properties: Mapping[str, str]) -> None:
        """Make the table with its rows, and fail if it exists."""

    def write(self, df: "DataFrame", mode: str, options: Mapping[str, str]) -> None:
        """Append or overwrite rows, with the options of Delta's DataFrame writer."""

    def merge(self, statement: str) -> None:
        """Run a MERGE statement whose target is the table."""

    def set_properties(self, properties: Mapping[str, str]) -> None:
        """Set properties of the table, and raise its protocol if they need that."""

    def compact(self) -> None:
        """Join the table's small files."""

    def vacuum(self, hours: int | None) -> None:
        """Delete the files that were replaced over `hours` ago, or else before the table's own retention."""


@contextmanager
def temporary_view(df: "DataFrame") -> Iterator[str]:
    """Yield a name by which SQL can read `df`."""
    name = f"scd2_{uuid.uuid4().hex}"
    df.createTempView(name)
    try:
        yield name
    finally:
        df.sparkSession.catalog.dropTempView(name)


def properties_clause(properties: Mapping[str, str]) -> str:
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    return f"TBLPROPERTIES ({pairs})" if pairs else ""
