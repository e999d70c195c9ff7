"""Finds the date in a file's name."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache
from pathlib import PurePath
from unicodedata import normalize
from zoneinfo import ZoneInfo

from clinical_scd2.core.findings import refused
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.values.dates import months, parse_moment, settle_order
from clinical_scd2.wording.findings import refusal

_YEAR, _NUMBER = r"(?:19|20|21)\d\d", r"\d\d?"
# Fewer than in cells, since other languages' "set" and "out" are ordinary words in a name.
_LANGUAGES = "en nl de fr es"
_MONTH = "<month>"
_DAY = rf"(?<![qv]){_NUMBER}(?:st|nd|rd|th)?"  # Q2 and v2 are not days
# Year-first spellings are tried before the others, so that `v2_01_2026-04-11` has the date that it seems to have.
_DATES_IN_NAME = (
    rf"(?P<date>{_YEAR}(?P<gap>[ ._-]){_NUMBER}(?P=gap){_NUMBER})",
    rf"(?P<date>{_YEAR}[01]\d[0-3]\d)(?:\d{{4}}|\d{{6}})?",
    rf"(?P<date>{_DAY}[ ._-]*{_MONTH}[ ,._-]*{_YEAR}|{_MONTH}[ ._-]*{_DAY}[ ,._-]+{_YEAR})",
    rf"(?P<date>{_YEAR}[ ._-]*{_MONTH}[ ._-]*{_NUMBER}|{_NUMBER}-{_MONTH}-\d\d)",
    rf"(?<!v)(?P<date>{_NUMBER}(?P<gap>[ ._-]){_NUMBER}(?P=gap){_YEAR})",
    rf"(?P<date>[0-3]\d[0-3]\d{_YEAR})",
)
# The number of an order or a ticket may look like a date: PO20240315, invoice 20240315.
_DOCUMENT = (
    "po|inv|invoice|order|req|ref|ticket|contract|bestellung|auftrag|rechnung|factuur|facture|commande|factura|pedido"
)
_CODE = "no|nr|id|[sw]o|[cps]r|wbs|nct|ctr|isrctn|srn"
# A number in parts is one code with its prefix if nothing else sets it apart: INV-2024-03-15, but not PO_2026-04-13.
# In invoice-2026-04-13, which has no capitals and no further word, it is the day.
_IN_PARTS = r"(?=\d+(?P<gap>[._-]))(?:(?<=#)|(?<=[a-z])|(?<=(?P=gap)))\d+(?P=gap)\d+(?P=gap)\d+"
_REFERENCE = re.compile(
    rf"(?:(?<![a-z])(?:(?:{_DOCUMENT})[ ._#-]*|{_CODE})|#)\d{{8,}}"
    rf"|(?:(?<![a-z])(?:(?-i:{_DOCUMENT.upper()})|(?:{_DOCUMENT})(?=[\d._-]+ [a-z]{{3}}))[._-]?|#){_IN_PARTS}",
    re.IGNORECASE,
)
# After a time with no colons, a bare -02 is a file's number and no offset.
_OFFSET = (
    r"(?P<sign>\+|-(?=\d\d[:._-]?\d\d)|(?<=:\d\d)-|(?<=UTC|GMT)-)"
    r"(?P<hours>1[0-4]|0?\d)(?:[:._-]?(?P<minutes>00|30|45))?(?!\d)"
)
_MOMENT_IN_NAME = re.compile(
    rf"(?<!\d)(?P<year>{_YEAR})(?P<gap>[ ._-]?)(?P<month>\d\d)(?P=gap)(?P<day>\d\d)[T ._-]?"
    r"(?P<hour>\d\d)(?P<colon>[:.h_-]?)(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d))?(?!\d)(?:(?:[.,]\d{1,9})?"
    rf"(?:(?:[ _]?(?:UTC|GMT))?{_OFFSET}|(?P<utc>Z|[ _]?(?:UTC|GMT))(?![a-z])))?",
    re.IGNORECASE,
)
_IN_A_NAME = {"not_a_date": "name_not_a_date", "date_ambiguous": "name_date_ambiguous"}
_SHORT_DATE = re.compile(r"(?<![\dv])\d\d([._-])\d\d\1\d\d(?!\d)", re.IGNORECASE)


def date_in_name(name: str, date_order: str | None = None) -> date | None:
    """Return the date that a file's name carries, if any."""
    rest, days = _REFERENCE.sub("/", normalize("NFC", PurePath(name).name)), set()
    for spelling in _DATES_IN_NAME:
        if not re.search(r"\d\d", rest):  # so most names never load the months
            break
        pattern = _pattern(spelling)
        for found in pattern.finditer(rest):
            text = re.sub(rf"^(?!{_YEAR}[01])(\d\d)(\d\d)({_YEAR})$", r"\1-\2-\3", found["date"])
            try:
                days.add(settle_order(text, parse_moment(text), date_order).date())
            except CellError as error:
                raise refusal(name, [refused(_IN_A_NAME[error.code], **error.facts)]) from None
        rest = pattern.sub("/", rest)
    if not days and (short := _SHORT_DATE.search(rest)):
        raise refusal(name, [refused("name_short_date", text=short[0])])
    if len(days) > 1:
        raise refusal(name, [refused("name_several_dates", dates=sorted(days))])
    return days.pop() if days else None


def time_in_name(name: str, timezone: str) -> datetime | None:
    """Return the moment that a name such as studies_2026-04-11T1615.csv carries. A `Z` or an offset may follow."""
    if found := _MOMENT_IN_NAME.search(_REFERENCE.sub("/", PurePath(name).name)):
        parts, zone = found.groupdict("00"), UTC if found["utc"] or found["sign"] else ZoneInfo(timezone)
        offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"]))
        with suppress(ValueError):
            clock = datetime.fromisoformat("{year}-{month}-{day}T{hour}:{minute}:{second}".format(**parts))
            return clock.replace(tzinfo=zone).astimezone(UTC) + (offset if found["sign"] == "-" else -offset)
    return None


@cache
def _pattern(spelling: str) -> re.Pattern[str]:
    if _MONTH in spelling:
        spelling = spelling.replace(_MONTH, rf"(?<![^\W\d_])(?:{'|'.join(months(_LANGUAGES))})(?![^\W\d_])")
    return re.compile(rf"(?<!\d)(?:{spelling})(?!\d)", re.IGNORECASE)
