"""Dates and times as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache

from clinical_scd2.readers.errors import CellError

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 9)} | {"sept": 9}

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?:,? |t)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d{1,9})?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?$",
    re.ASCII,
)
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
_GAP = r"[ ,./_-]"
# Each spelling, with the order that it implies if it has a twin that reads the other way.
_SPELLINGS = [
    (order, re.compile(pattern, re.ASCII))
    for order, pattern in [
        ("", r"(?P<y>\d{4})[ ./_年-] ?(?P<m>\d\d?)[ ./_月-] ?(?P<d>\d\d?)[日.]?"),
        ("", r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)"),
        ("", rf"{_DAY}(?: of)?{_GAP}*{_MONTH}{_GAP}*{_YEAR}"),
        ("", rf"{_MONTH}{_GAP}*{_DAY}{_GAP}+{_YEAR}"),
        ("", rf"(?P<y>\d{{4}}){_GAP}*{_MONTH}{_GAP}*{_DAY}"),
        # No two-digit year after dashes: 26-04-11 may well start with its year.
        ("dmy", rf"(?P<d>\d\d?)(?:[./] ?|[ _-](?=.*\d{{4}}))(?P<m>\d\d?)[ ./_-] ?{_YEAR}"),
        ("mdy", rf"(?P<m>\d\d?)(?:[./] ?|[ _-](?=.*\d{{4}}))(?P<d>\d\d?)[ ./_-] ?{_YEAR}"),
    ]
]


@lru_cache(maxsize=2**15)
def parse_moment(text: str) -> dict[str, datetime]:
    """The moment under each order ("dmy", "mdy", or "" if the spelling leaves no doubt) that gives a real date."""
    words = _WEEKDAY.sub("", " ".join(text[:100].lower().split()))
    clock = _TIME.search(words)
    readings = {}
    for order, spelling in _SPELLINGS:
        if found := spelling.fullmatch(words[: clock.start()] if clock else words):
            with suppress(ValueError):
                readings[order] = datetime.combine(_day(found), _clock(clock) if clock else time())
    if not readings or len(text) > 100:
        raise CellError("not_a_date", text=text)
    return readings


def settle_order(text: str, readings: dict[str, datetime], order: str | None) -> datetime:
    """The one moment that `text` means, given the `order` that the file or the configuration follows."""
    first, *others = dict.fromkeys(readings.values())
    if not others:
        return first
    if order:
        return readings[order]
    raise CellError("date_ambiguous", text=text, first=first.date(), second=others[0].date())


def _day(found: re.Match[str]) -> date:
    year = int(found["y"])
    if len(found["y"]) == 2:
        year += 2000 if year < 69 else 1900
    return date(year, MONTHS.get(found["m"]) or int(found["m"]), int(found["d"]))


def _clock(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = "Z" if found["zone"] in ("z", "utc") else found["zone"] or ""
    return time.fromisoformat(f"{hour:02}{found['rest']}{zone}")
