"""Reads amounts as people type them."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import unguarded

_UNIT = r"[A-Z]{3}|[A-Z]{0,2}[^\w\s.,'()+%-]|kr\.?|zł|Kč|Fr\."
_AMOUNT = re.compile(
    rf"(?P<before>[ (+-]*(?:(?P<prefix>{_UNIT})[ (+-]*)?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>[eE][+-]?[0-9]{1,3})?(?:[.,]-|\.)?"
    rf"(?P<after>[ )-]*(?:(?P<suffix>{_UNIT})[ )-]*)?)"
)
_SAME_SIGNS = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")
_SAME_SIGNS |= {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # the full-width forms of ASCII
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
ACCOUNTING_DASH = re.compile(r"([€$£]?)\s*[-\u2013\u2014]\s*([€$£]?)")
_MAX_LENGTH = 400


class TypedAmount(NamedTuple):
    """The number under each decimal mark with which the text makes sense, and the currency written beside it."""

    readings: dict[str, Decimal]
    unit: str


def parse_amount(text: str) -> TypedAmount:
    if (dash := ACCOUNTING_DASH.fullmatch(text)) and any(dash.groups()):  # a bare one may also mean "unknown"
        return TypedAmount(dict.fromkeys(_LOCALES, Decimal(0)), dash[1] or dash[2])
    found = _AMOUNT.fullmatch(unguarded(text).translate(_SAME_SIGNS)) if len(text) <= _MAX_LENGTH else None
    if found:
        units = [unit for unit in found.group("prefix", "suffix") if unit]
        sign = _SIGNS.get(re.sub(r"[^()+-]", "", found["before"] + found["after"]))
        if sign and len(units) < 2 and all(map(_is_currency, units)):
            exponent = found["exponent"] or ""
            numbers = {mark: _number(found["digits"], mark) for mark in _LOCALES}
            minus = "-" if sign < 0 else ""
            readings = {mark: Decimal(f"{minus}{n:f}{exponent}") for mark, n in numbers.items() if n is not None}
            if readings:
                return TypedAmount(readings, "".join(units))
    raise CellError("amount_percentage" if text.endswith("%") else "not_an_amount", text=text)


def _is_currency(unit: str) -> bool:
    from babel.numbers import is_currency

    if len(unit) == 3 and unit.isalpha():
        return is_currency(unit)
    return unit[0].islower() or unit in ("Kč", "Fr.") or unicodedata.category(unit[-1]) == "Sc"


def _number(digits: str, mark: str) -> Decimal | None:
    """Read `digits` with `mark` before the decimals, if the other separators stand where thousands do."""
    whole, _, decimals = digits.partition(mark)
    separators = set(re.findall("[^0-9]", whole))
    if len(separators) > 1 or (decimals and not decimals.isdigit()):
        return None
    if separators and not _is_grouped(whole.replace(separators.pop(), "," if mark == "." else "."), mark):
        return None
    return Decimal(f"{re.sub('[^0-9]', '', whole) or 0}.{decimals}")


def _is_grouped(whole: str, mark: str) -> bool:
    from babel.numbers import parse_decimal

    for locale in _LOCALES[mark]:
        try:
            parse_decimal(whole, locale, strict=True)
        except (ValueError, ArithmeticError):
            continue
        return True
    return False
