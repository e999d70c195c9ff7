"""From a cell's stored text to its value."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from clinical_scd2.readers.formats.grid import Cell, Number, Unreadable
from clinical_scd2.readers.formats.number_formats import NumberFormat
from clinical_scd2.readers.formats.xlsx.strings import unescape

_GENERAL = NumberFormat()
_LAST_DAYS = 2_958_465.99999999  # the end of 9999-12-31


@dataclass(frozen=True)
class Book:
    """What the sheets of a workbook share. `formats` and `struck` go by style number, as cells spell it."""

    strings: list[str]
    formats: dict[str, NumberFormat]
    struck: set[str]
    counts_from_1904: bool
    calculates_on_load: bool
    calculates_by_hand: bool

    def cell(self, kind: str, style: str, text: str) -> Cell:
        if style in self.struck:
            return Unreadable(self.strings[int(text)] if kind == "s" else text, "cell_struck")
        if kind == "s":
            return self.strings[int(text)]
        if kind == "n":
            return self._number(text, self.formats.get(style, _GENERAL))
        if kind == "b":
            return is_true(text.strip())
        if kind == "d":
            return _iso_moment(text)
        if kind == "e":
            return Unreadable(text, "cell_error")
        return unescape(text)

    def _number(self, text: str, shown_as: NumberFormat) -> Cell:
        value = float(text)
        if not math.isfinite(value):
            return Unreadable(text, "cell_not_finite")
        if shown_as.kind != "date":
            return Number(value, shown_as)
        # Excel counts a 29 February 1900 that never was; below 1 there is only a time of day.
        days = value + 1462 if self.counts_from_1904 else value + (value < 60)
        if value < 1 or (int(value) == 60 and not self.counts_from_1904) or days > _LAST_DAYS:
            return Unreadable(text, "cell_false_date")
        return datetime.combine(date(1899, 12, 30), time()) + timedelta(milliseconds=round(days * 86_400_000))


def is_true(flag: str | None) -> bool:
    return flag in ("1", "true")


def _iso_moment(text: str) -> Cell:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return text
