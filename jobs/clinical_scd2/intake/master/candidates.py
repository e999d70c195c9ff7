"""States of the master that a run has found and not yet judged."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from clinical_scd2.ledger.records import State

CONTENT = "_scd2_content"
ROW = "_scd2_row"


def content_id(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Candidate:
    state: State
    columns: dict[str, str]
    place: Callable[[int], str] | None = None  # the cell of a file's row

    @property
    def title(self) -> str:
        state = self.state
        if state.origin == "export":
            return state.name
        version = "" if state.version is None else f"version {state.version}, "
        return f"{state.name} ({version}{state.date})"


@dataclass
class Offer:
    """Candidates, and the rows of those whose content the ledger lacks: master columns, CONTENT and, for files, ROW."""

    candidates: list[Candidate] = field(default_factory=list)
    frames: list[tuple[DataFrame, list[str]]] = field(default_factory=list)  # each with the contents in it

    def __add__(self, other: "Offer") -> "Offer":
        return Offer(self.candidates + other.candidates, self.frames + other.frames)

    def frame_of(self, content: str) -> DataFrame | None:
        return next((df for df, contents in self.frames if content in contents), None)
