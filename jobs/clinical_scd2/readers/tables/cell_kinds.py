"""Tells what a cell looks like, where no column's type says what it is."""

import re
from contextlib import suppress
from enum import Enum
from string import ascii_lowercase

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Number, Unreadable, trim
from clinical_scd2.readers.values.amounts import parse_amount
from clinical_scd2.readers.values.cells import shown

# What databases, R, pandas, SAS and Excel write for nothing, in lower case.
NULL_MARKS = {
    *("null", "\\n", "<null>", "(null)", "[null]", "nil"),
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "none", ".", "#n/a", "#n/b", "#nv", "#n/d", "(blank)"),
    *("(empty)", "#null!", *(f".{letter}" for letter in ascii_lowercase)),
    *("-", "--", "\u2013", "\u2014"),
}
_ZERO_DATE = re.compile(r"0{1,4}([./-])0{1,2}\1(?:0{1,2}|0000)(?:[ T-]0[0:. +Z]*)?")
_IDENTIFIER = re.compile(r"(?=.*\d)[\w./-]+")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,38}(\.[0-9]{1,2})?")
_ROUGH_AMOUNT = re.compile(r"[-+€$£ ]*\d[\d.,]* ?(k|m|mio|mln|million|euros?|dollars?)", re.IGNORECASE)


class KeyForm(Enum):
    NUMBER = "number"  # 1042
    CODE = "code"  # S-1
    NAME = "name"  # Aspirin


def is_null_mark(cell: Cell) -> bool:
    if isinstance(cell, Unreadable):
        return cell.why == "cell_error" and cell.shown == "#N/A"
    return isinstance(cell, str) and ((text := trim(cell)).lower() in NULL_MARKS or bool(_ZERO_DATE.fullmatch(text)))


def is_identifier(cell: Cell) -> bool:
    """Tell whether a cell is one word with a digit in it, as most keys are."""
    return bool(_IDENTIFIER.fullmatch(trim(shown(cell))[:100]))


def key_form(cell: Cell) -> KeyForm:
    if trim(shown(cell)).isdecimal():
        return KeyForm.NUMBER
    return KeyForm.CODE if is_identifier(cell) else KeyForm.NAME


def key_pattern(cell: Cell) -> str:
    """Return what keys of one series share: a-9 for S-12, and 9999 for 1042."""
    text = trim(shown(cell))[:100]
    return "9" * len(text) if text.isdecimal() else re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))


def figures_in(cell: Cell) -> list[float]:
    """Return the numbers that a cell may stand for: 1.200 has two, and a word has none."""
    if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell):
        return [float(cell)]
    if isinstance(cell, str | Unreadable):
        with suppress(CellError):
            return list(map(float, parse_amount(trim(shown(cell))).readings.values()))
    return [cell.value] if isinstance(cell, Number) else []


def may_be_amount(cell: Cell) -> bool:
    """Tell whether something would be lost if this cell were meant as an amount."""
    if isinstance(cell, Number):
        return bool(cell.value) and cell.format.kind not in ("percent", "time")
    if isinstance(cell, Unreadable):
        return cell.why.startswith("formula")
    if not isinstance(cell, str) or re.match(r"\s*0\d", cell):
        return False
    return any(figures_in(cell)) or bool(_ROUGH_AMOUNT.fullmatch(trim(cell)[:100]))
