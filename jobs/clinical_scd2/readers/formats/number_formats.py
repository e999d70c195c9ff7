"""Tells what an Excel number format adds to the meaning of its number."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from clinical_scd2.readers.formats.units import is_scale

Kind = Literal["number", "date", "time", "percent", "scaled", "invisible"]

# The built-in formats that are not plain numbers (ECMA-376, 18.8.30), East Asian and Thai ones included.
BUILT_IN_FORMATS = {
    **dict.fromkeys([5, 6, 7, 8, 42, 44], "#,##0.00"),  # in the currency of whoever opens the file
    **dict.fromkeys([9, 10, 67, 68], "0%"),
    **dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 59), *range(71, 75), 77, 81], "yyyy-mm-dd"),
    **dict.fromkeys([*range(18, 22), *range(32, 36), 45, 46, 47, 75, 76, 78, 79, 80], "h:mm"),
}
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|.', re.IGNORECASE | re.DOTALL)


class NumberFormat(NamedTuple):
    """What a format means. `unit` is shown beside the number. `mask` spells an identifier, with None for a digit."""

    kind: Kind = "number"
    unit: str = ""
    mask: tuple[str | None, ...] = ()

    def spell(self, digits: str) -> str:
        """Spell whole `digits` as the mask shows them: 42 under `"ST-"0000` is ST-0042."""
        places = self.mask.count(None)
        padded = digits.zfill(places)
        first = len(padded) - places + 1
        filling = iter([padded[:first], *padded[first:]])
        return "".join(next(filling) if part is None else part for part in self.mask)


@lru_cache(maxsize=1024)
def number_format(code: str) -> NumberFormat:
    """Return the meaning of a format code, taken from its section for positive numbers."""
    tokens = _TOKEN.findall(code)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    if code and not tokens:
        return NumberFormat("invisible")
    bare = "".join("#" if token.lower() == "general" else token for token in tokens if _is_bare(token)).lower()
    has_digits = re.search(r"[0#?]", re.sub(r"s\.0+", "s", bare))
    if any(re.fullmatch(r"\[(h+|m+|s+)\]", token, re.IGNORECASE) for token in tokens):
        return NumberFormat("time")
    if not has_digits and re.search("[dmyhs]", bare):
        return NumberFormat("date" if re.search("[dy]|mmm", bare) or not re.search("[hs]", bare) else "time")
    unit = "".join(map(_literal, tokens)).strip(" \u00a0\u202f()+-'")
    if "%" in bare or "%" in unit:
        return NumberFormat("percent" if "%" in bare else "scaled")
    # A letter before whole digits, as in "K-"0000, is the prefix of a key.
    is_prefix = unit.isalpha() and len(unit) == 1 and tokens[-1] == "0" and "." not in bare and "," not in bare
    if re.search(r"[0#?],+(?![0#?,])", bare) or (is_scale(unit) and not is_prefix):
        return NumberFormat("scaled")
    is_mask = "0" in bare and not re.search(r"[.,?]|e[+-]", bare) and not re.search("[€$£¥]", unit)
    parts = (None if token == "0" else _literal(token) for token in tokens)
    return NumberFormat("number", unit, tuple(parts) if is_mask else ())


def _is_bare(token: str) -> bool:
    return len(token) == 1 or token.lower() == "general"


def _literal(token: str) -> str:
    """Return the text that a token shows as it stands."""
    if _is_bare(token):
        return token if len(token) == 1 and token not in "0#?.,@" else ""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:]}.get(token[0], "")
