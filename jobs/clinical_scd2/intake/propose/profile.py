"""Describes what a sample of a master shows: its types, its money and its possible keys."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric, scale_of
from clinical_scd2.readers.tables.cell_kinds import is_identifier

STATES_SAMPLED, STUDIES_SAMPLED = 5, 500
_COLUMNS_PAIRED = 12
_CODE = re.compile(r"(^|[\W_])(id|key|no|nr|number|nummer|code|ref|reference|zip|postcode|phone|iban)\.?$")
_MONEY = re.compile(
    r"budget|amount|spen[dt]|revenue|salary|bedrag|betrag|montant|kosten|[€$£]"
    r"|(^|[\W_])(amt|costs?|price|fees?|funding|eur|usd|gbp|chf)($|[\W_])"
)


def is_code_name(name: str) -> bool:
    return bool(_CODE.search(name_form(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", name))))


def is_money_name(name: str) -> bool:
    return bool(_MONEY.search(name_form(name))) and not is_code_name(name)


class StateSample(NamedTuple):
    """Some studies of the master on one `day`, by key. Each has its filled columns, as text."""

    day: dt.date | None
    rows: dict[tuple[str, ...], dict[str, str]]
    places: dict[tuple[str, ...], int]  # of the rows in their file, from 0. A table's rows have none


@dataclass
class Profile:
    types: dict[str, str]
    examples: dict[str, list[str]]  # some values of each column
    # Of these sets of columns, those that are filled in every row and tell all rows apart.
    unique: Callable[[Iterable[Sequence[str]]], list[Sequence[str]]]
    states: Callable[[Sequence[str]], list[StateSample]]  # the newest few, newest first, given the keys
    with_currency: set[str] = field(default_factory=set)
    is_small: bool = True
    stored_as_text: set[str] = field(default_factory=set)  # a table's columns of money that need [types]

    @property
    def money(self) -> list[str]:
        numbers = [name for name, kind in self.types.items() if is_numeric(kind)]
        return [name for name in numbers if is_money_name(name) or name in self.with_currency]

    def possible_keys(self) -> list[Sequence[str]]:
        """Return the unique columns that look like keys, or else all that are unique, alone or as a pair."""
        amounts = {*self.money, *(name for name, kind in self.types.items() if is_numeric(kind) and scale_of(kind))}
        names = [name for name, kind in self.types.items() if name not in amounts and not kind.endswith(">")]
        singles = self.unique([name] for name in names)
        if likely := [key for key in singles if self.looks_like_key(key)]:
            return likely
        others = [name for name in names if [name] not in singles][:_COLUMNS_PAIRED]
        return singles + self.unique(map(list, combinations(others, 2)))

    def looks_like_key(self, key: Sequence[str]) -> bool:
        """Tell a key of one column by its name, place or values, since a title or a count may be unique by chance."""
        name, kind = key[0], self.types[key[0]]
        if len(key) > 1 or kind.startswith(("date", "timestamp")):
            return False
        has_codes = kind == "string" and all(map(is_identifier, self.examples[name]))
        return is_code_name(name) or name == next(iter(self.types)) or has_codes
