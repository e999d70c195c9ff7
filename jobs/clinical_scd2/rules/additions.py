"""The additions that the master has not booked."""

import datetime as dt
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.rules.cell import CellResult, FiledEdit


class UnbookedAddition(NamedTuple):
    id: str
    date: dt.date  # the row's own
    amount: Decimal
    open: Decimal
    sent: FiledEdit


def unbooked(result: CellResult, as_of: dt.date) -> list[UnbookedAddition]:
    """Each addition that is open at the end of `as_of`, oldest first. One that is held or waiting is not open."""
    return [
        UnbookedAddition(each.id, each.sent.edit.effective_date, each.amount, left, each.sent)
        for each in result.additions
        if (left := next((left for day, left in reversed(each.balances) if day <= as_of), None))
    ]
