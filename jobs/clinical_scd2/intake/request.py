"""Describes what a run is asked to do, with one class for each command that writes."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import ClassVar, Literal

from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location

Verdict = str | int | float | Decimal  # yes, no or an amount, as it was given


@dataclass(frozen=True)
class RunCommand:
    name: ClassVar[str] = "run"
    date: dt.date | None = None
    workbooks: tuple[Location, ...] = ()  # beside those in the inbox
    allow_removals: bool = False
    replaces: tuple[str, ...] = ()  # the workbooks whose new saves are meant to replace all that they said
    until: dt.datetime | None = None  # the moment of that date up to which to go, at the grain of timestamps


@dataclass(frozen=True)
class SendCommand:
    """One workbook or sheet of answers, without the master and the inbox."""

    name: ClassVar[str] = "send"
    file_name: str
    data: bytes = field(repr=False)
    corrects: bool = False  # it replaces the workbook of that name, and takes its date, however unlike the two are


@dataclass(frozen=True)
class LoadCommand:
    name: ClassVar[str] = "load"
    exports: tuple[Location, ...]
    date: dt.date | None = None
    allow_removals: bool = False


@dataclass(frozen=True)
class AdoptCommand:
    name: ClassVar[str] = "adopt"
    table: str
    start: str
    end: str
    keep: Literal["master", "table"] | None = None
    drop: tuple[str, ...] = ()
    end_inclusive: bool | None = None
    deleted: str | None = None  # the column that flags a row for a deleted study
    master: "Location | None" = None  # an export of today's master


@dataclass(frozen=True)
class AnswerCommand:
    name: ClassVar[str] = "answer"
    answers: Mapping[str, Verdict] | Verdict  # by id, or one verdict for all open questions
    reason: str
    file: str = ""  # narrows "all" to the questions about this file


@dataclass(frozen=True)
class RetractCommand:
    name: ClassVar[str] = "retract"
    target: str  # a file's name, or the date of a state
    reason: str


@dataclass(frozen=True)
class RekeyCommand:
    name: ClassVar[str] = "rekey"
    old: str | Sequence[object]  # a compound key's parts, or one text that joins them with commas
    new: str | Sequence[object]
    date: dt.date
    reason: str


@dataclass(frozen=True)
class CloseCommand:
    name: ClassVar[str] = "close"
    day: dt.date
    reason: str


@dataclass(frozen=True)
class ReopenCommand:
    name: ClassVar[str] = "reopen"
    day: dt.date
    reason: str


@dataclass(frozen=True)
class ApprovalCommand:
    ids: tuple[str, ...]
    reason: str
    approves: bool = True
    groups: tuple[str, ...] | None = None  # of whoever decides. The default is the login's on this machine

    @property
    def name(self) -> str:
        return "approve" if self.approves else "reject"

    @property
    def spelled_ids(self) -> list[str]:
        """Return the ids as the ledger spells them."""
        return [id.strip().lower() for id in self.ids]


@dataclass(frozen=True)
class AsIfApprovedCommand:
    """Lets a submission count in a dry run, to show anybody its effect."""

    name: ClassVar[str] = "approve"
    id: str


@dataclass(frozen=True)
class RebuildCommand:
    name: ClassVar[str] = "rebuild"
    older_ledger: bool = False
    clock_was_ahead: bool = False


Command = (
    RunCommand
    | SendCommand
    | LoadCommand
    | AdoptCommand
    | AnswerCommand
    | RetractCommand
    | RekeyCommand
    | CloseCommand
    | ReopenCommand
    | ApprovalCommand
    | AsIfApprovedCommand
    | RebuildCommand
)


@dataclass(frozen=True)
class Request:
    """A command, with who gives it."""

    command: Command
    dry_run: bool = False
    by: str = ""  # the login, if empty
    run_id: str = field(default_factory=new_id)  # the same for each try of one request
    shown: str | None = None  # the fingerprint of a preview. The run is refused unless its effect is still that

    def __post_init__(self) -> None:
        if isinstance(self.command, AsIfApprovedCommand) and not self.dry_run:
            raise ValueError("Only a dry run may count a submission without its approval.")
