"""Exact arithmetic on amounts."""

from collections.abc import Iterable
from decimal import Context, Decimal
from functools import reduce
from typing import Any

# Python's default keeps 28 digits, and a Spark decimal has up to 38.
EXACT = Context(prec=80)


def as_number(value: Any) -> Decimal:
    """A number or its text. Other text, which the log holds for a sum that overflowed, gives NaN."""
    return Decimal(str(value), Context(traps=[]))


def total(amounts: Iterable[Any]) -> Decimal:
    """The sum of numbers or their text. NULL, NaN and infinity count as nothing."""
    return reduce(EXACT.add, filter(Decimal.is_finite, map(as_number, amounts)), Decimal(0))


def difference(new: Any, old: Any) -> Decimal:
    return EXACT.subtract(total([new]), total([old]))
