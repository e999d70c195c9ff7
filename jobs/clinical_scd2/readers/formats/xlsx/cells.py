"""From what openpyxl finds in a cell to its value."""

import math
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, cast
from xml.etree.ElementTree import Element

from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHEET_MAIN_NS

from clinical_scd2.readers.errors import too_large
from clinical_scd2.readers.formats.grid import Cell, Number, Unreadable
from clinical_scd2.readers.formats.number_formats import NumberFormat

MAX_CELL_CHARACTERS = 1_000_000
NS = f"{{{SHEET_MAIN_NS}}}"
_RAISED = f"{NS}rPr/{NS}vertAlign[@val='superscript']"
_GENERAL = NumberFormat()
_LAST_MOMENT = datetime.combine(date.max, time(23, 59, 59))


@dataclass
class WorkbookStyles:
    """What the sheets of a workbook share. `formats` and `struck` go by style number."""

    epoch: datetime
    calculates_on_load: bool
    stale: str | None  # why no formula's result can be trusted, as the code of a finding
    strings: list[Cell] = field(default_factory=list)
    formats: dict[int, NumberFormat] = field(default_factory=dict)
    struck: set[int] = field(default_factory=set)

    def cell(self, value: Any, kind: str, style: int) -> Cell:
        if style in self.struck:
            return value if isinstance(value, Unreadable) else Unreadable(str(value), "cell_struck")
        if kind == "n":
            return self._number(value, self.formats.get(style, _GENERAL))
        if kind == "e":
            return Unreadable(value, "cell_error")
        if kind == "d" and not isinstance(value, datetime):
            return datetime.combine(value, time()) if isinstance(value, date) else str(value)
        return unescaped(value) if kind == "str" else value

    def _number(self, value: float | str, shown_as: NumberFormat) -> Cell:
        if isinstance(value, str) or not math.isfinite(value):
            return Unreadable(str(value), "cell_not_finite")
        if shown_as.kind != "date":
            return Number(float(value), shown_as)
        # Excel counts a 29 February 1900 that never was; below 1 there is only a time of day.
        if not 1 <= value <= (_LAST_MOMENT - self.epoch).days + 0.99999 or (int(value), self.epoch) == (
            60,
            WINDOWS_EPOCH,
        ):
            return Unreadable(str(value), "cell_false_date")
        return cast(datetime, from_excel(value, self.epoch))


def text_of(string: Element) -> Cell:
    """A shared or inline string. openpyxl's own reading cannot tell an escape from text that looks like one."""
    text, why = string.findtext(f"{NS}t", ""), None
    for run in string.findall(f"{NS}r"):
        part, strike = run.findtext(f"{NS}t", ""), run.find(f"{NS}rPr/{NS}strike")
        if part.strip() and strike is not None and is_true(strike.get("val", "1")):
            why = "cell_partly_struck"
        elif (text[-1:] + part[:1]).isdecimal() and text and run.find(_RAISED) is not None:
            why = "cell_footnote_mark"
        text = limited(text + part)
    text = unescaped(limited(text))
    return Unreadable(text, why) if why else text


def limited(text: str) -> str:
    if len(text) > MAX_CELL_CHARACTERS:
        raise too_large(MAX_CELL_CHARACTERS, "characters in a cell")
    return text


def unescaped(text: str) -> str:
    """Decodes escapes such as `_x000D_`. Two of them may be the halves of one character."""
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "_x" in text else text


def is_true(flag: str | None) -> bool:
    return flag in ("1", "true")
