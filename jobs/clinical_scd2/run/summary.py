"""What a run has done, as data."""

import datetime as dt
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, refusals
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit, Inputs
from clinical_scd2.rules.question import Question
from clinical_scd2.wording import summary as wording
from clinical_scd2.wording.findings import RefusalError, refusal_texts


class ShownVersion(NamedTuple):
    """A version of a changed study. `change` is new, expired, withdrawn, was, or empty if it stays."""

    study: tuple[Any, ...]
    values: tuple[Any, ...]
    start: str
    end: str
    change: str


class StaleKey(NamedTuple):
    """Facts that were given this surrogate key may now belong to another version."""

    study: Key
    start: dt.date
    surrogate_key: int
    is_removed: bool


@dataclass(repr=False)
class Summary:
    """The result of a run, real or dry. `str()` gives what the command prints."""

    config: Config
    index: LedgerIndex  # the ledger after the run
    commit: Commit | None  # what the run added to it
    findings: list[Finding]
    open_questions: list[Question]
    new_questions: list[Question]  # those of them that this run has raised
    dry_run: bool = False
    published: bool = False  # the history got a commit
    counts: dict[str, int] = field(default_factory=dict)
    net_change: dict[str, Decimal] = field(default_factory=dict)  # of each additive column, over the active versions
    opened: int = 0  # studies, on a first run
    restated_from: dt.date | None = None
    versions: list[ShownVersion] = field(default_factory=list)  # the first few
    stale_keys: list[StaleKey] = field(default_factory=list)

    @property
    def taken(self) -> Inputs:
        return self.commit or Inputs()

    @property
    def changed(self) -> bool:
        """The run has committed something."""
        return self.published or (self.commit is not None and not self.dry_run)

    @property
    def seal(self) -> str | None:
        """Of the close that this run has made, or has found standing."""
        if self.commit and any(not each.reopens for each in self.commit.closes):
            return self.commit.sha256
        return next((each.facts["seal"] for each in self.findings if each.code == "already_closed"), None)

    @property
    def refused(self) -> list[Finding]:
        return refusals(self.findings)

    @property
    def overridden(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code == "edit_overridden"]

    @property
    def waiting(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code == "edit_waits"]

    @property
    def refusals(self) -> list[str]:
        return refusal_texts(self.refused)

    @property
    def attention(self) -> str:
        """What somebody must act on: the refusals, and the questions that the run has raised."""
        return wording.attention_text(self)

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
