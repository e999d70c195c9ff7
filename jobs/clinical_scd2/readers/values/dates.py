"""Reads dates and times as people type them."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache, lru_cache
from itertools import product

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import unguarded

LANGUAGES = "en nl de fr es it pt da sv nb fi pl cs sk sl hu ro tr el ru uk bg id"

_WEEKDAY = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |^[^\W\d][^\s\d]{3,}, (?=\d\d?(?:\S* \D{3,}|[./-]\d\d?[./-])\d{4})"
)
# SAS puts a colon before the time, and Oracle dots inside it.
_TIME = re.compile(
    r"(?:,? |t|:)(?P<hour>\d\d?)(?P<rest>:\d\d|(?::\d\d:|\.\d\d\.)\d\d(?:[.,]\d{1,9})?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$",
    re.ASCII,
)
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<m>[^ -@\[-`{-~]{3,14})", r"(?P<y>\d{4}|\d\d)"
_GAP = r"[ ,./_-]"
# Each spelling, with the order that it implies if it has a twin that reads the other way.
_SPELLINGS = [
    (order, re.compile(pattern, re.ASCII))
    for order, pattern in [
        ("", r"(?P<y>\d{4})[ ./_年년-] ?(?P<m>\d\d?)[ ./_月월-] ?(?P<d>\d\d?)[日일.]?"),
        ("", r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)"),
        ("", rf"{_DAY}(?: of| de)?{_GAP}*{_MONTH}(?:\.? de)?{_GAP}*{_YEAR}"),
        ("", rf"{_MONTH}{_GAP}*{_DAY}{_GAP}+{_YEAR}"),
        ("", rf"(?P<y>\d{{4}}){_GAP}*{_MONTH}{_GAP}*{_DAY}"),
        # No two-digit year after dashes: 26-04-11 may well start with its year.
        ("dmy", rf"(?P<d>\d\d?)(?:[./] ?|[ _-](?=.*\d{{4}}))(?P<m>\d\d?)[ ./_-] ?{_YEAR}"),
        ("mdy", rf"(?P<m>\d\d?)(?:[./] ?|[ _-](?=.*\d{{4}}))(?P<d>\d\d?)[ ./_-] ?{_YEAR}"),
    ]
]


@lru_cache(maxsize=2**15)
def parse_moment(text: str) -> dict[str, datetime]:
    """Return the moment under each order that gives a real date: "dmy", "mdy", or "" if there is no doubt."""
    words = _WEEKDAY.sub("", " ".join(unguarded(text)[:100].lower().split()))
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
    """Return the one moment that `text` means, given the `order` that the file or the configuration follows."""
    first, *others = dict.fromkeys(readings.values())
    if not others:
        return first
    if order:
        return readings[order]
    raise CellError("date_ambiguous", text=text, first=first.date(), second=others[0].date())


@cache
def months(languages: str) -> dict[str, int]:
    """Return the months by name, in lower case, whole and short. A name that languages disagree on is left out."""
    from babel.dates import get_month_names

    forms = product(("wide", "abbreviated"), ("format", "stand-alone"), languages.split())
    named = {(name.lower().rstrip("."), month) for form in forms for month, name in get_month_names(*form).items()}  # type: ignore[arg-type]
    meanings = Counter(name for name, _ in named)
    return {name: month for name, month in named if meanings[name] == 1} | {"sept": 9, "mrz": 3, "mär": 3}


def _day(found: re.Match[str]) -> date:
    year = int(found["y"])
    if len(found["y"]) == 2:
        year += 2000 if year < 69 else 1900
    return date(year, _month(found["m"]), int(found["d"]))


def _month(text: str) -> int:
    return int(text) if text.isdecimal() else months("en").get(text) or months(LANGUAGES).get(text, 0)


def _clock(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = "Z" if found["zone"] in ("z", "utc", "gmt") else found["zone"] or ""
    rest = found["rest"].replace(".", ":", 2) if found["rest"][0] == "." else found["rest"]
    return time.fromisoformat(f"{hour:02}{rest}{zone}")
