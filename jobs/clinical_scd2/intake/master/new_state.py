"""Describes a state of the master that a run has found and not yet checked."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from clinical_scd2.core.findings import Finding
from clinical_scd2.intake.intake import IntakeResult
from clinical_scd2.ledger.records import MasterState

CONTENT = "_scd2_content"
ROW = "_scd2_row"


def content_id(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class NewState:
    state: MasterState
    columns: dict[str, str]
    # Unless the ledger has the content: the master's columns, CONTENT and, for files, ROW.
    # New states may share one frame, which is then scanned once.
    rows: DataFrame | None = None
    place: Callable[[int], str] | None = None  # the cell of a file's row
    is_verbatim: bool = False  # the rows are the table's version as it stands, so they need no copy
    faults: Sequence[Finding] = ()  # that reading its values has found
    dropped: Sequence[str] = ()  # an export's columns that `drop_cols` names

    @property
    def title(self) -> str:
        state = self.state
        if state.origin == "export":
            return state.name
        version = "" if state.version is None else f"version {state.version}, "
        return f"{state.name} ({version}{state.date})"


# What a kind of master has found: its new states, and what goes into the ledger whatever becomes of them.
Offer = tuple[list[NewState], IntakeResult]
# The bad states, each with what is wrong with it.
Refused = dict[NewState, Sequence[Finding]]
