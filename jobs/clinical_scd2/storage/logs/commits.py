"""A commit of a Delta table."""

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


class TableCommit(NamedTuple):
    version: int
    at: datetime
    changes_data: bool


def table_commit(version: int, micros: int, operation: str | None, user_metadata: str | None) -> TableCommit:
    is_upkeep = (operation or "").startswith(_UPKEEP) or user_metadata == COMPACTION
    return TableCommit(version, _EPOCH + timedelta(microseconds=micros), not is_upkeep)
