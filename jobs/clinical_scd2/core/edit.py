"""Defines an edit, as it passes from a workbook to the ledger and the rules."""

import datetime as dt
from typing import Literal, NamedTuple

Key = tuple[str, ...]
Op = Literal["add", "set"]


class Edit(NamedTuple):
    """One filled cell. The fields are the ledger's columns of an edit, in their order."""

    keys: Key  # as typed, until intake has matched them with the master's
    effective_date: dt.date  # the row's own date, else the workbook's
    column_name: str
    op: Op
    value: str | None  # text that Spark casts exactly to the column's type; None clears the cell
    position: int  # among the workbook's edits
    cell: str
    reason: str | None = None
    requested_by: str | None = None
    notes: str | None = None  # a JSON object of the row's other columns
    reference: str | None = None
    approved_by: str | None = None
    transfer: str | None = None  # the other side, as "to S-2" or "from S-1"
    new_study: str | None = None  # "yes" if the master may lack the study so far
    currency: str | None = None  # as the workbook named it
