"""Says which numbers a column's type holds, and how each is spelled."""

import math
import struct
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache

from clinical_scd2.core.types import FLOATS, INTEGER_BITS, decimal_digits, is_numeric, scale_of

# Wide enough for a sum of any doubles to be exact. With no traps, NaN and infinity flow on until they are spelled.
EXACT = Context(prec=400, rounding=ROUND_HALF_UP, traps=[])
ZERO = Decimal(0)


class Numbers:
    """The numbers of one type. Equal numbers get equal text, which casts exactly to the type."""

    def __init__(self, spark_type: str) -> None:
        self.type = spark_type
        self.scale = scale_of(spark_type)
        self.has_decimals = self.scale > 0
        self._unit = Decimal(f"1E-{self.scale}")
        self._is_float = spark_type in FLOATS
        self.noise = Decimal("0.0001") if self._is_float else ZERO  # what the master's own arithmetic may be off by
        digits = decimal_digits(spark_type)
        if bits := INTEGER_BITS.get(spark_type):
            self._least, self._greatest = Decimal(-(2 ** (bits - 1))), Decimal(2 ** (bits - 1) - 1)
        else:  # floating point is totalled in a decimal of 37 digits
            self._greatest = Decimal(f"{'9' * (digits[0] if digits else 37)}E-{self.scale}")
            self._least = self._greatest.copy_negate()

    def amount(self, text: str | None) -> Decimal:
        """Return a value as it enters a sum. NULL counts as 0."""
        return ZERO if text is None else EXACT.quantize(Decimal(text), self._unit)

    def spelled(self, text: str | None) -> str | None:
        """Return a value that came from outside in its one spelling."""
        if text is None:
            return None
        return self._float_text(float(text)) if self._is_float else f"{EXACT.plus(self.amount(text)):f}"

    def total_text(self, total: Decimal) -> str | None:
        """Return a total as text, or None if the type cannot hold it."""
        if not (total.is_finite() and self._least <= total <= self._greatest):
            return None
        if not self._is_float:
            return f"{EXACT.plus(EXACT.quantize(total, self._unit)):f}"
        text = self._float_text(float(total))
        rounds_money = self.type == "float" and Decimal(text) != total  # it has only seven digits
        return None if rounds_money else text

    def _float_text(self, value: float) -> str:
        if not math.isfinite(value):
            return str(Decimal(value))
        text = f"{Decimal(_shortest_single(value) if self.type == 'float' else repr(value)):f}" if value else "0"
        return text if "." in text else f"{text}.0"


@cache
def numbers_of(spark_type: str) -> Numbers | None:
    """Return the numbers of a type, or None if it is not numeric."""
    return Numbers(spark_type) if is_numeric(spark_type) else None


def _shortest_single(value: float) -> str:
    """Return the fewest digits that give the same 32-bit float."""
    single = struct.pack("f", value)
    (exact,) = struct.unpack("f", single)
    return next(text for digits in range(9) if struct.pack("f", float(text := f"{exact:.{digits}e}")) == single)


def plain(amount: Decimal) -> str:
    """Spell an amount with no exponent and no zeros after the last decimal, so that any type gives the same text."""
    return f"{amount.normalize(EXACT):f}" if amount else "0"
