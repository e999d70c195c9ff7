"""The additions that the master has not booked."""

import datetime as dt
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.rules.cell import Outcome, Sent


class Unbooked(NamedTuple):
    id: str
    date: dt.date  # the row's own
    amount: Decimal
    open: Decimal
    sent: Sent


def unbooked(outcome: Outcome, as_of: dt.date) -> list[Unbooked]:
    """Each addition that is open at the end of `as_of`, oldest first. One that is held or waiting is not open."""
    return [
        Unbooked(each.id, each.sent.edit.effective_date, each.amount, left, each.sent)
        for each in outcome.additions
        if (left := next((left for day, left in reversed(each.balances) if day <= as_of), None))
    ]
