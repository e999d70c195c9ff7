"""Helps to test a history at the grain of timestamps."""

from datetime import UTC, date, datetime, timedelta

from pyspark.sql import functions as F

from support.site import OPEN

TIMED = {"grain": "timestamp", "timezone": "Europe/Amsterdam", "gold": "p.gold", "log": "p.log"}


def instant(micros):
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)


def in_utc(micros):
    """Spell a moment of 2026 as MM-DD HH:MM."""
    at = instant(micros)
    return OPEN if at.date() == date.max else f"{at:%Y-%m-%d %H:%M}".removeprefix("2026-")


def timed_versions(df, *columns):
    """Return sorted tuples of the study, its `columns`, and its start and end in UTC."""
    bounds = [F.unix_micros(f"effective_{side}_timestamp") for side in ("start", "end")]
    rows = sorted(map(tuple, df.select("id", *(columns or ["budget"]), *bounds).collect()), key=lambda r: (r[0], r[-2]))
    return [(*row[:-2], in_utc(row[-2]), in_utc(row[-1])) for row in rows]


def timed_log(site, *columns, where="op != 'open'"):
    entries = site.dim.log().where(where).select(F.unix_micros("effective_timestamp"), *columns).collect()
    return sorted(((in_utc(at), *rest) for at, *rest in entries), key=str)
