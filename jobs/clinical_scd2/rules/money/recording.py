"""A decision as the answer that makes it stand."""

import datetime as dt

from clinical_scd2.rules.cell import CellTimeline
from clinical_scd2.rules.money.book import Decision, bookings_for
from clinical_scd2.rules.money.entries import Addition
from clinical_scd2.rules.numbers import plain
from clinical_scd2.rules.question import Answer, Origin


def as_answer(cell: CellTimeline, decision: Decision, origin: Origin, by: str, at: dt.datetime, reason: str) -> Answer:
    subject, verdict, bookings = decision.subject, decision.verdict, decision.bookings or {}
    assert verdict is not None
    is_implied = not bookings or bookings == bookings_for(verdict, decision.open)
    return Answer(
        id=subject.id,
        keys=cell.keys,
        column=cell.column,
        verdict=verdict,
        covers=decision.covers(),
        origin=origin,
        by=by,
        at=at.isoformat(),
        reason=reason,
        date=subject.date.isoformat(),
        amount=plain(decision.amount),
        file=subject.sent.file if isinstance(subject, Addition) else "",
        booked=() if is_implied else tuple((id, plain(part)) for id, part in bookings.items()),
    )
