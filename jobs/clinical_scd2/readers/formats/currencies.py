"""The names of currencies. A file's amounts must all be in one."""

import re
from functools import lru_cache

from clinical_scd2.readers.errors import CellError

# Only the usual codes count as a lone word, since ALL and AMD are diseases too.
_CODES = "EUR USD GBP CHF JPY CNY INR CAD AUD NZD SEK NOK DKK PLN CZK HUF BRL MXN ZAR KRW SGD HKD RUB ILS"
_MEANINGS = {code.lower(): code for code in _CODES.split()} | {
    "euro(?:'?s|a)?|€": "EUR",
    r"us ?(?:dollars?|\$)": "USD",
    r"dollars?|\$": "USD CAD AUD NZD SGD HKD MXN",
    "pounds?|£": "GBP",
    "kr": "SEK NOK DKK",
    "¥": "JPY CNY",
    "rmb": "CNY",
    "₹": "INR",
    "zł": "PLN",
    "kč": "CZK",
}
CURRENCY = f"(?:{'|'.join(_MEANINGS)})"
AMOUNTS = (
    r"(?:amounts?|figures|values|numbers|budgets?|costs|changes|bedragen|beträge|angaben|werte|montants|import(?:es|i))"
)
_NAME = re.compile(rf"({CURRENCY})\.?(?: ?\({CURRENCY}\))?", re.IGNORECASE)
_STATED = re.compile(
    rf"(?:\(|(?:^|\(|\b{AMOUNTS} (?:\w+ ){{0,2}})(?:in|en|em) |\b(?:currency|valuta|währung|devise|moneda):? )"
    rf"({CURRENCY})(?= ?(?:$|[).,;(]|unless|excl|incl))",
    re.IGNORECASE,
)


def is_currency_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def stated_currency(text: str) -> str:
    """The currency of a title such as "Amounts in EUR" or "Budget (€)", or nothing."""
    named = _STATED.findall(text[:1000])
    return named[0] if len(named) == 1 else ""


class Currencies:
    """Holds each column of a file to one currency."""

    def __init__(self) -> None:
        self._firsts: dict[str, str] = {}

    def check(self, column: str, unit: str) -> None:
        if not unit:
            return
        first = self._firsts.setdefault(column, unit)
        if _codes(first).isdisjoint(_codes(unit)):
            raise CellError("currency_mixed", currency=unit[:20], other=first[:20])
        if _codes(unit) < _codes(first):  # CAD says more than $
            self._firsts[column] = unit

    def check_title(self, unit: str) -> None:
        """Once the cells are read. A title must fit one of the columns that name a currency, or the other titles."""
        named = [column for column, first in self._firsts.items() if is_currency_name(first)] or [""]
        self.check(max(named, key=lambda column: bool(_codes(unit) & _codes(self._firsts.get(column, "")))), unit)


@lru_cache(maxsize=256)
def _codes(unit: str) -> frozenset[str]:
    """The currencies that `unit` may stand for."""
    name = found[1] if (found := _NAME.fullmatch(unit)) else unit
    meant = (codes.split() for pattern, codes in _MEANINGS.items() if re.fullmatch(pattern, name, re.IGNORECASE))
    return frozenset(next(meant, [name.upper()]))
