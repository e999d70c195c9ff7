"""Reads dates and moments as users pass them to a command or a method."""

import datetime as dt
from zoneinfo import ZoneInfo

from clinical_scd2.core.errors import InputError


def as_date(value: dt.date | str, timezone: str) -> dt.date:
    if isinstance(value, dt.datetime):
        return (value.astimezone(ZoneInfo(timezone)) if value.tzinfo else value).date()
    try:
        return value if isinstance(value, dt.date) else dt.date.fromisoformat(value.strip())
    except ValueError:
        raise InputError(f'"{value}" is not a date. Write it as 2026-04-11.') from None


def as_moment(value: dt.datetime | dt.date | str, timezone: str, bare_day_at: dt.time = dt.time.max) -> dt.datetime:
    """Read a moment. A time without a zone is in the dimension's, and a bare day means its end by default."""
    if isinstance(value, str):
        text = value.strip()
        try:
            value = dt.datetime.fromisoformat(text) if len(text) > len("2026-04-11") else dt.date.fromisoformat(text)
        except ValueError:
            raise InputError(f'"{text}" is not a time. Write it as 2026-04-11 or 2026-04-11T09:30+02:00.') from None
    if not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, bare_day_at)
    return value if value.tzinfo else value.replace(tzinfo=ZoneInfo(timezone))
