"""What a run has done, as data."""

import datetime as dt
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from clinical_scd2.core.findings import Finding, refusals
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.wording import summary as wording
from clinical_scd2.wording.findings import RefusalError, refusal_texts


class ShownVersion(NamedTuple):
    """A version of a changed study. `change` is new, expired, withdrawn, was, or empty if it stays."""

    study: tuple[Any, ...]
    values: tuple[Any, ...]
    start: str
    end: str
    change: str
    surrogate_key: int


@dataclass(repr=False)
class Summary:
    """The result of a run, real or dry. `str()` gives what the command prints."""

    manifest: Manifest  # the ledger after the run
    taken: Inputs
    findings: list[Finding]
    dry_run: bool = False
    published: bool = False  # the history got a commit
    counts: dict[str, int] = field(default_factory=dict)
    net_change: dict[str, Decimal] = field(default_factory=dict)  # of each additive column, over the active versions
    opened: int = 0  # studies, on a first run
    restated_from: dt.date | None = None
    versions: list[ShownVersion] = field(default_factory=list)  # the first few

    @property
    def refused(self) -> list[Finding]:
        return refusals(self.findings)

    @property
    def overridden(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code == "edit-overridden"]

    @property
    def waiting(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code == "edit-waits"]

    @property
    def refusals(self) -> list[str]:
        return refusal_texts(self.refused)

    @property
    def changes(self) -> list[str]:
        return wording.change_lines(self)

    @property
    def notes(self) -> list[str]:
        return wording.note_lines(self)

    def __repr__(self) -> str:
        return wording.summary_text(self)


class PartlyRefusedError(RefusalError):
    """Some inputs were refused. `summary` tells what became of the others."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.refused)
        self.summary = summary
