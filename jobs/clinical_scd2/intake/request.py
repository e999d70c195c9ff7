"""What a run is asked to do."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location

Verdict = str | int | float | Decimal  # yes, no or an amount, as it was given


@dataclass(frozen=True)
class Adoption:
    table: str
    start: str
    end: str
    keep: Literal["master", "table"] | None = None
    drop: tuple[str, ...] = ()
    end_inclusive: bool | None = None
    deleted: str | None = None  # the column that flags a row for a deleted study
    master: "Location | None" = None  # an export of today's master


@dataclass(frozen=True)
class Request:
    command: Literal["run", "load", "retract", "rebuild", "adopt", "answer", "close", "reopen"]
    date: dt.date | None = None
    files: tuple[Location, ...] = ()  # workbooks for `run`, exports for `load`
    dry_run: bool = False
    target: str = ""  # what to retract, or the file whose open questions get the `verdict`
    reason: str = ""
    adoption: Adoption | None = None
    answers: Mapping[str, Verdict] = field(default_factory=dict)  # verdicts by id
    verdict: Verdict = ""  # for all open questions, or those of `target`
    allow_removals: bool = False
    replaces: tuple[str, ...] = ()  # the names of workbooks whose new saves are meant to replace all that they said
    older_ledger: bool = False
    clock_was_ahead: bool = False
    by: str = ""
    run_id: str = field(default_factory=new_id)
