"""The date in a file's name."""

import re
from datetime import date
from pathlib import PurePath

from clinical_scd2.core.findings import refused
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.values.dates import MONTHS, parse_moment, settle_order
from clinical_scd2.wording.findings import refusal

_YEAR, _NUMBER = r"(?:19|20|21)\d\d", r"\d\d?"
_MONTH = rf"(?<![a-z])(?:{'|'.join(MONTHS)})(?![a-z])"
_DAY = rf"(?<![qv]){_NUMBER}(?:st|nd|rd|th)?"  # Q2 and v2 are not days
# Year-first spellings are tried before the others, so that `v2_01_2026-04-11` has the date that it seems to have.
_DATES_IN_NAME = [
    re.compile(rf"(?<!\d)(?:{pattern})(?!\d)", re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?P<date>{_YEAR}(?P<gap>[ ._-]){_NUMBER}(?P=gap){_NUMBER})",
        rf"(?P<date>{_YEAR}[01]\d[0-3]\d)(?:\d{{4}}|\d{{6}})?",
        rf"(?P<date>{_DAY}[ ._-]*{_MONTH}[ ,._-]*{_YEAR}|{_MONTH}[ ._-]*{_DAY}[ ,._-]+{_YEAR})",
        rf"(?P<date>{_YEAR}[ ._-]*{_MONTH}[ ._-]*{_NUMBER}|{_NUMBER}-{_MONTH}-\d\d)",
        rf"(?<!v)(?P<date>{_NUMBER}(?P<gap>[ ._-]){_NUMBER}(?P=gap){_YEAR})",
        rf"(?P<date>[0-3]\d[0-3]\d{_YEAR})",
    )
]
_SHORT_DATE = re.compile(r"(?<![\dv])\d\d([._-])\d\d\1\d\d(?!\d)", re.IGNORECASE)


def date_in_name(name: str, date_order: str | None = None) -> date | None:
    """The date that a file's name carries, if any."""
    rest, days = PurePath(name).name, set()
    for pattern in _DATES_IN_NAME:
        for found in pattern.finditer(rest):
            text = re.sub(rf"^(?!{_YEAR}[01])(\d\d)(\d\d)({_YEAR})$", r"\1-\2-\3", found["date"])
            try:
                days.add(settle_order(text, parse_moment(text), date_order).date())
            except CellError as error:
                raise refusal(name, [refused(f"name_{error.code}", **error.facts)]) from None
        rest = pattern.sub("/", rest)
    if not days and (short := _SHORT_DATE.search(rest)):
        raise refusal(name, [refused("name_short_date", text=short[0])])
    if len(days) > 1:
        raise refusal(name, [refused("name_several_dates", dates=sorted(days))])
    return days.pop() if days else None
