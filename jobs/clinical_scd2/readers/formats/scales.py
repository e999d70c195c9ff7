"""Words that say that amounts are in thousands or millions."""

import re
from functools import lru_cache

CURRENCY = (
    r"(?:eur|usd|gbp|chf|jpy|cny|rmb|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|krw|sgd|hkd|rub"
    r"|euro(?:'?s)?|(?:us )?dollars?|pounds?|kr|zł|kč|(?:us)?\$|[€£¥₹])"
)
UNIT_HEADER = re.compile(
    r"(?<![^\W_])(?:units?|uom|scale|eenheid|einheit|unité|unidad|currency|ccy|valuta|währung|devise|moneda)(?![^\W_])",
    re.IGNORECASE,
)
_LONG = (
    r"(?:thousands?|[mb]illions?|duizend(?:en|tallen)?|miljoen(?:en)?|tausend|millionen|milliers?|millones|migliaia"
    r"|milioni|milhares|milhões|tusen(?:tal)?|tusinde?|miljoner|millioner|tysiącach|тыс\w*|млн|lakhs?|crores?"
    r"|tsd|mio|mln|mrd|mld)"
)
_WORD = rf"(?:{_LONG}|[km]|mm|mn|bn|mil|miles|tys|tis)"
_THOUSAND = r"1(?:[.,' ]?000)+(?:'?s)?"
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_SCALE = re.compile(
    "|".join(
        [
            rf"{_START}(?:in|en|em|i|w|в|per) (?:{CURRENCY} ?)?(?:{_LONG}|k|miles de){_END}",  # in thousands
            rf"{_START}(?:in|en|per) (?:{CURRENCY} ?{_THOUSAND}|{_THOUSAND} ?{CURRENCY}|1[.,]?000'?s){_END}",
            rf"(?:{_START}x|[\u00d7*]) ?(?:{CURRENCY} ?)?{_THOUSAND}(?![\d.,]\d|\d)",  # x 1.000
            rf"{_START}{CURRENCY}[ (,]*(?:{_WORD}|'?000'?s?){_END}",  # EURm
            rf"{_START}(?:t|{_WORD}\.? ?(?:of |de |d'|di )?){CURRENCY}{_END}",  # TEUR, thousands of euros
            rf"(?:^|[(:\[] ?){_LONG}\.?(?:$|[)\]])",  # (thousands)
            r"(?<![\w.,])(?:'000|000'?s|\(000\))(?!\d)|(?<!\d)(?:[千万萬億亿][円元]|천원|백만원)",
        ]
    )
)
# In "up to EUR 5 million", the word belongs to that number alone.
_OWN_NUMBER = re.compile(rf"(?<![\w'.,])(?!(?:19|20)\d\d\b|0)\d[\d.,]* ?(?:{_WORD}|t)\.? ?(?:{CURRENCY})?{_END}")


@lru_cache(maxsize=4096)
def states_scale(text: str) -> bool:
    words = " ".join(text[:1000].lower().replace("\u2019", "'").split())
    return bool(_SCALE.search(words) and _SCALE.search(_OWN_NUMBER.sub("#", words)))


def is_scale(unit: str) -> bool:
    """For text that is known to be the unit of an amount, where a lone k is enough."""
    return bool(re.fullmatch(rf"{_WORD}|b|t", unit.lower().strip("€$£¥. "))) or states_scale(unit)
