"""Defines the questions that the rules ask about money, and their answers, as plain data."""

import datetime as dt
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from clinical_scd2.core.edit import Key

YES = "yes"  # it is included, and counts once
NO = "no"  # it is separate money

Origin = Literal["person", "close", "upgrade"]
# "settled" by later inputs; "matched" is a move that booked additions unasked.
Status = Literal["open", "answered", "settled", "matched"]


@dataclass(frozen=True)
class Answer:
    """A decision on a question, as the ledger stores it. Every field is a JSON value."""

    id: str
    keys: Key
    column: str
    verdict: str  # YES, NO or the amount that is included
    covers: str  # a fingerprint of the move and the additions that it is about
    origin: Origin  # "close" is a settlement that a close has made final
    by: str
    at: str
    reason: str
    date: str  # these three describe what was answered, for when its id is gone
    amount: str
    file: str = ""  # empty for a move
    booked: tuple[tuple[str, str], ...] = ()  # (id, amount), where the verdict alone would book other additions


@dataclass(frozen=True)
class Mention:
    """An addition or a move, as a question names it."""

    id: str
    date: dt.date
    amount: Decimal
    source: str  # the workbook, the export, or the table and its version
    cell: str | None = None
    reason: str | None = None
    reference: str | None = None
    transfer: str | None = None


@dataclass(frozen=True)
class DuplicateReason:
    """Why an addition may be counted already."""

    code: Literal[
        "before first seen",
        "adopted past",
        "late rekey",
        "same move",
        "revalued move",
        "larger move",
        "same reference",
        "same reason",
        "same amount",
        "same date",
    ]
    date: dt.date  # on which the study was first seen, of the adoption, of the re-key, or of `other`
    other: Mention | None = None
    together_with: tuple[Mention, ...] = ()  # the first of the other additions that make up the move
    rate: str | None = None  # the name of the one that explains the rest of the move


@dataclass(frozen=True)
class Question:
    """A doubt whether a move includes the open additions, an addition is counted already, or a study really left."""

    id: str
    keys: Key
    column: str
    date: dt.date
    amount: Decimal
    status: Status
    covers: str
    files: tuple[str, ...]  # an addition's workbook, or those of the additions that are open at a move
    kind: Literal["move", "addition", "left"]
    subject: Mention
    total: Decimal  # what the cell shows at the end of `counts_on`, and what it would with each answer
    total_if_yes: Decimal
    total_if_no: Decimal
    counts_on: dt.date  # later than `date` if the study was absent then
    verdict: str | None = None  # the one in force
    answer: Answer | None = None  # the recorded one that applies
    lapsed: Answer | None = None
    master_before: Decimal | None = None  # for an addition, the master's value on its day
    # For a move, and for a study that left:
    additions: tuple[Mention, ...] = ()  # the oldest few, each with its open amount
    open_count: int = 0
    open_total: Decimal = Decimal(0)
    rates: tuple[str, ...] = ()  # the names of its day's rates while it is open, and then of the one that explains it
    # For an addition:
    reasons: tuple[DuplicateReason, ...] = ()
    is_set: bool = False

    @property
    def master_after(self) -> Decimal | None:
        return (self.master_before or 0) + self.amount if self.kind == "move" else self.master_before

    @property
    def open(self) -> Decimal:
        """Return the sum of the additions that it is about."""
        return self.amount if self.kind == "addition" else self.open_total

    @property
    def references(self) -> str | None:
        """Return the references of the additions that it is about."""
        rows = self.additions or (self.subject,)
        more = ["..."] * (self.open_count > len(self.additions))
        return ", ".join([*dict.fromkeys(row.reference for row in rows if row.reference), *more]) or None
