"""Recognises the currency and the scale that a file gives for its amounts."""

import re
from collections.abc import Collection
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
CURRENCY_HEADER = "currency|ccy|curr|valuta|munt(?:eenheid)?|währung|waehrung|devise|moneda|moeda|waluta|валюта"
_UNIT = "units?|uom|denomination|eenheid|einheit|unité|unidad|(?P<factor>factor|multiplier|scale)"
# "Business unit" and "Dose unit" are about something else, so a lone k or M under them is no scale.
_UNIT_OF_AMOUNTS = re.compile(
    rf"(?:(?:{AMOUNTS}|cost|money|reporting)[ _])?(?:in|{_UNIT})|(?:.*[\W_])?(?:{CURRENCY_HEADER})(?:[\W_].*)?",
    re.IGNORECASE,
)
_ANY_UNIT = re.compile(rf"(?<![^\W_])(?:{_UNIT})(?![^\W_])", re.IGNORECASE)
_LONG = (
    r"(?:thousands?|[mb]illions?|duizend(?:en|tallen)?|miljoen(?:en)?|tausend|millionen|milliers?|millones|migliaia"
    r"|milioni|milhares|milhões|tusen(?:tal)?|tusinde?|miljoner|millioner|tysiącach|тыс\w*|млн|lakhs?|crores?"
    r"|tuhatta|tsd|mio|mln|mrd|mld|trillions?|hundreds|honderd(?:en|tallen)|hunderten|centaines|cientos|centinaia)"
)
_WORD = rf"(?:{_LONG}|[km]|mm|mn|bn|mil|miles|tys|tis|cr)"
_THOUSAND = r"1(?:[.,' ]?000)+(?:'?s)?"
_POWER = r"(?:10 ?(?:\^ ?[369]|[³⁶⁹])|1e[369])"
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_CLAUSE_END = r"s?\.?(?: ?(?:$|[(),;\]])| - | unless| except| excl| incl)"
# After "in" and beside a currency, a scale is known by its form: kilo, million, billion or thousand, cut short.
_SHORT = r"[kmbt](?:[^\W\daeiouy]{0,3}|i[lo]l?|hous)"
_PLURAL = rf"(?!units|{CURRENCY}{_END})[^\W\d_]{{3,}}s"
_HUNDREDS = rf"(?:cent(?:s|en|imes)|pence|1?00'?s|100 ?{CURRENCY})"  # and hundredths
_SCALE = re.compile(
    "|".join(
        [
            rf"{_START}(?:in|en|em|i|w|в|per) (?:{CURRENCY} ?)?(?:{_LONG}|k|miles de){_END}",  # in thousands
            rf"{_START}(?:in|en|per) (?:{CURRENCY} ?{_THOUSAND}|{_THOUSAND} ?{CURRENCY}|1[.,]?000'?s){_END}",
            rf"(?:{_START}x|[\u00d7*]) ?(?:{CURRENCY} ?)?{_THOUSAND}(?![\d.,]\d|\d)",  # x 1.000
            rf"{_START}{CURRENCY}[ (,]*(?:{_WORD}|'?000'?s?){_END}",  # EURm
            rf"{_START}(?:t|{_WORD}\.? ?(?:of |de |d'|di )?){CURRENCY}{_END}",  # TEUR, thousands of euros
            rf"{_START}{AMOUNTS}[ :(]+(?:\w+ed |are |shown |as |in )*{_WORD}{_CLAUSE_END}",  # Amounts (k)
            rf"{_START}{CURRENCY}[ ,(]*(?:\w+ )?in {_SHORT}{_CLAUSE_END}",  # $ in MM
            # Whatever a currency is counted in, in the plural, is a scale.
            rf"(?:^|[(:,] ?| - ){CURRENCY}[ ,(]*(?:\w+ )?in (?:{_PLURAL}|{_HUNDREDS}){_CLAUSE_END}",
            rf"{_START}{AMOUNTS} (?:\w+ ){{0,2}}(?:in|en) (?:{CURRENCY} ?)?{_HUNDREDS}{_END}",
            rf"(?:^|\(){CURRENCY}[ (]*(?:[x*\u00d7] ?100|'?00'?s|cents){_CLAUSE_END}",  # EUR x 100
            rf"{_START}in {_SHORT}[ .(]+{CURRENCY}{_END}",  # in Mill. EUR
            rf"{_START}{CURRENCY}[ :/'\[-]*(?:{_WORD}|b|[bm](?:ill?|ln)){_CLAUSE_END}",  # USD: M
            rf"{_START}(?:{CURRENCY}[ (x*\u00d7]*{_POWER}|{_POWER} ?{CURRENCY}){_END}",  # 10^3 EUR
            rf"(?:^|\()1 ?= ?(?:{CURRENCY} ?)?{_THOUSAND} ?(?:{CURRENCY})?{_CLAUSE_END}",  # 1 = 1,000 EUR
            rf"(?:(?:^|[^\d ] |\()in |{CURRENCY} ?/ ?)(?:{_THOUSAND}|000)(?:$|\))",  # in 1.000
            rf"(?:^|[(:\[] ?){_LONG}\.?(?:$|[)\]])",  # (thousands)
            r"(?<![\w.,])(?:'000|000'?s|\(000\))(?!\d)|(?<!\d)(?:[千万萬億亿][円元]|천원|백만원)",
        ]
    )
)
# With no currency beside it, only the capitals tell millions from millimetres.
_ALONE = re.compile(r"(?:^|\()(?:(?i:in|units?:|scale:) (?:MM?|[MB]l?[Nn]|[mb]l?n|B)|(?i:scale): 1[.,]?000)\.?(?:$|\))")
# These scale something else: "up to EUR 5 million", "in million IU", "in K-ras", "not in thousands".
_OF_OTHER_THINGS = re.compile(
    rf"(?<![\w'.,])(?<!\^)(?!(?:19|20)\d\d\b|0)\d[\d.,]* ?(?:{_WORD}|t)\.? ?(?:{CURRENCY})?{_END}"
    rf"|{_START}(?:{_WORD}|{_THOUSAND}) (?:of )?(?:i[ue]|cells|doses|kits|patients|subjects|people){_END}"
    rf"|{_START}k-(?!{CURRENCY})\w|{_START}(?:not|never|niet|nicht|pas) (?:in|en) (?:{_WORD}|[kt]{CURRENCY}){_END}"
)


def is_currency_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def stated_currency(text: str) -> str:
    """Return the currency of a title such as "Amounts in EUR" or "Budget (€)", or nothing."""
    named = _STATED.findall(text[:1000])
    return named[0] if len(named) == 1 else ""


class Currencies:
    """Holds each column of a file to one currency, and the columns of `money` to the one that is `expected`."""

    def __init__(self, expected: str | None = None, money: Collection[str] = ()) -> None:
        self._expected, self._money = expected, money
        self._firsts: dict[str, str] = {}

    def of(self, column: str) -> str | None:
        """Return the currency that a column's cells or header named, or else a title."""
        return self._firsts.get(column) or self._firsts.get("")

    def check(self, column: str, unit: str) -> None:
        if not unit:
            return
        if self._expected and column in ("", *self._money) and differ(unit, self._expected):
            raise CellError("currency_other", currency=unit[:20], expected=self._expected.upper())
        first = self._firsts.setdefault(column, unit)
        if differ(first, unit):
            raise CellError("currency_mixed", currency=unit[:20], other=first[:20])
        if _codes(unit) < _codes(first):  # CAD says more than $
            self._firsts[column] = unit

    def check_title(self, unit: str) -> None:
        """Refuse a title whose currency fits no column's, or not the other titles. Call it once the cells are read."""
        named = [column for column, first in self._firsts.items() if is_currency_name(first)] or [""]
        self.check(max(named, key=lambda column: bool(_codes(unit) & _codes(self._firsts.get(column, "")))), unit)


def differ(first: str, second: str) -> bool:
    """Tell whether two units cannot be the same currency."""
    return _codes(first).isdisjoint(_codes(second))


@lru_cache(maxsize=256)
def _codes(unit: str) -> frozenset[str]:
    """Return the currencies that `unit` may stand for."""
    name = found[1] if (found := _NAME.fullmatch(unit)) else unit
    meant = (codes.split() for pattern, codes in _MEANINGS.items() if re.fullmatch(pattern, name, re.IGNORECASE))
    return frozenset(next(meant, [name.upper()]))


@lru_cache(maxsize=4096)
def states_scale(text: str) -> bool:
    words = " ".join(text[:1000].lower().replace("\u2019", "'").split())
    return bool(_ALONE.search(text[:1000].strip())) or bool(
        _SCALE.search(words) and _SCALE.search(_OF_OTHER_THINGS.sub("#", words))
    )


def is_scale(unit: str) -> bool:
    """Tell whether the unit of an amount is a scale. Here a lone k is enough."""
    return bool(re.fullmatch(rf"{_WORD}|b|t", unit.lower().strip("€$£¥. "))) or states_scale(unit)


def is_unit_header(label: str) -> bool:
    return bool(_UNIT_OF_AMOUNTS.fullmatch(label[:300]) or _ANY_UNIT.search(label))


def scales_its_row(label: str, text: str) -> bool:
    """Tell whether a cell beside an amount, under the header `label`, gives that amount a scale."""
    if not (header := _UNIT_OF_AMOUNTS.fullmatch(label[:300])):
        return states_scale(text)
    return is_scale(text) or bool(header["factor"] and re.fullmatch(_THOUSAND, text))
