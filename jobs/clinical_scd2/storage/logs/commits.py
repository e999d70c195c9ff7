"""A commit of a Delta table."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

COMPACTION = "scd2: compaction"  # as a commit's user metadata, on a write that changes no row
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UPKEEP = (
    "ADD CONSTRAINT",
    "CLUSTER BY",
    "COMPUTE STATS",
    "DROP CONSTRAINT",
    "DROP FEATURE",
    "OPTIMIZE",
    "REORG",
    "ROW TRACKING BACKFILL",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
    "VACUUM",
)
_ROW_EDITS = ("COPY INTO", "DELETE", "MERGE", "STREAMING UPDATE", "TRUNCATE", "UPDATE", "WRITE")
_TABLE_WRITES = ("CLONE", "CONVERT", "CREATE", "REPLACE TABLE", "RESTORE")
_CHANGE_COLUMN = "CHANGE COLUMN"  # a column's comment, default, nullability, place or type


class TableCommit(NamedTuple):
    """One commit of a Delta table, as its log describes it."""

    version: int
    at: datetime
    changes_data: bool  # unless the log shows that the rows, the types and the order of the columns stayed
    operation: str = ""

    @property
    def is_upkeep(self) -> bool:
        """Tell whether it left the rows and the schema alone. Stored content ids depend on this answer."""
        return self.operation.startswith(_UPKEEP)

    @property
    def writes_rows(self) -> bool:
        """Tell whether it is known to be a write. Any other commit may or may not have changed what a reader sees."""
        return self.operation in _ROW_EDITS or self.operation.startswith(_TABLE_WRITES)

    @property
    def keeps_columns(self) -> bool:
        """Tell whether each column still reads the same values from a file. One dropped and added again does not."""
        return self.operation in _ROW_EDITS or self.is_upkeep or self.operation.startswith(_CHANGE_COLUMN)


def table_commit(
    version: int,
    micros: int,
    operation: str | None,
    user_metadata: str | None,
    parameters: Mapping[str, object] | None = None,
    can_widen: Callable[[], bool] = lambda: True,
) -> TableCommit:
    """Describe one entry of a log. `can_widen` tells whether the table has Delta's type widening."""
    operation = "OPTIMIZE" if user_metadata == COMPACTION else operation or ""
    commit = TableCommit(version, _EPOCH + timedelta(microseconds=micros), not operation.startswith(_UPKEEP), operation)
    # The log spells a new comment and a wider type alike, but only a table with type widening can get a wider type.
    if operation.startswith(_CHANGE_COLUMN) and not _moves_column(parameters or {}) and not can_widen():
        return commit._replace(changes_data=False)
    return commit


def _moves_column(parameters: Mapping[str, object]) -> bool:
    return "position" in parameters or '"position":' in str(parameters.get("columns"))
