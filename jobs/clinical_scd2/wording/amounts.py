"""Sums amounts exactly, and spells them for people to read."""

from collections.abc import Iterable
from decimal import Decimal
from functools import reduce
from typing import Any

from clinical_scd2.core.types import FLOATS, decimal_digits
from clinical_scd2.rules.numbers import EXACT, ZERO


def as_number(value: Any) -> Decimal:
    """Return a number or its text as a decimal. Anything else, such as None or the log's "overflow", gives NaN."""
    return Decimal(str(value), EXACT)


def total(amounts: Iterable[Any]) -> Decimal:
    """Return the sum of numbers or their text. None, NaN and infinity count as nothing."""
    return reduce(EXACT.add, filter(Decimal.is_finite, map(as_number, amounts)), ZERO)


def difference(new: Any, old: Any) -> Decimal:
    return EXACT.subtract(total([new]), total([old]))


def decimals(spark_type: str) -> int | None:
    """Return how many decimals a number of this type shows, or None where that varies, as in a float."""
    return None if spark_type in FLOATS else (decimal_digits(spark_type) or (0, 0))[1]


def amount_text(value: Any, spark_type: str, signed: bool = False) -> str:
    """Return a number with thousands separators and at least its column's decimals. It is never rounded."""
    number = as_number(value)
    if not number.is_finite():
        return str(value)
    whole, _, fraction = f"{number:{'+' if signed and number else ''},f}".partition(".")
    fraction = fraction.rstrip("0").ljust(decimals(spark_type) or 0, "0")
    return f"{whole}.{fraction}" if fraction else whole
