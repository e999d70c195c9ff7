"""Cells of a numeric column."""

import re
import sys
from collections.abc import Callable
from decimal import Context, Decimal

from clinical_scd2.readers.amounts import parse_amount
from clinical_scd2.readers.conventions import Conventions
from clinical_scd2.readers.grid import Cell, CellError, Number, quoted, trim

EXCEL_DIGITS = 15
_EXACT = Context(prec=2000)
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
_FLOAT_LIMITS = {"float": 3.4028235e38, "double": sys.float_info.max}
_DECIMAL = re.compile(r"decimal\((\d+), ?(\d+)\)")
_PLAIN = re.compile(r"(-?[1-9][0-9]{0,37}|0)(?:\.([0-9]{1,2}))?")
_SHORTENED_BY_EXCEL = re.compile(r"-?[0-9]([.,][0-9]{1,5})?E\+(1[1-9]|[2-9][0-9])")  # from 12 digits on
_MISLEADING_FORMATS = {
    "percent": "is formatted as a percentage. Type the amount itself, formatted as a number.",
    "scaled": "has a format that shows it scaled, as in thousands. Type the full amount, formatted as a number.",
    "invisible": "has a format that hides it. Format it as a number, or delete it.",
    "time": "is formatted as a time. Type the amount, formatted as a number.",
}


def is_numeric(type_: str) -> bool:
    return type_ in _INTEGER_BITS or type_ in _FLOAT_LIMITS or type_.startswith("decimal(")


def bounds(type_: str) -> tuple[Decimal, Decimal, int | None]:
    """The least and the greatest value of a numeric type, and its decimals (None for floating point)."""
    if decimal := _DECIMAL.fullmatch(type_):
        greatest = Decimal(f"{'9' * int(decimal[1])}E-{decimal[2]}")
        return greatest.copy_negate(), greatest, int(decimal[2])
    if bits := _INTEGER_BITS.get(type_):
        return Decimal(-(2 ** (bits - 1))), Decimal(2 ** (bits - 1) - 1), 0
    return Decimal(-_FLOAT_LIMITS[type_]), Decimal(_FLOAT_LIMITS[type_]), None


def plain(value: Decimal) -> str:
    """Digits with no exponent and no zeros after the last decimal."""
    return f"{value.normalize(_EXACT):f}" if value else "0"


def stored_decimal(value: float) -> Decimal:
    """A cell's number without the binary noise past Excel's digits. Cents are never taken for noise."""
    exact = Decimal(repr(value))
    is_typed = len(exact.as_tuple().digits) <= EXCEL_DIGITS or exact == _EXACT.quantize(exact, Decimal("0.01"))
    return exact if is_typed else Decimal(f"{value:.{EXCEL_DIGITS - 1}e}")


def check_all_digits_kept(cell: Number) -> None:
    if abs(cell.value) >= 10**EXCEL_DIGITS:
        raise CellError(
            f"Excel keeps only {EXCEL_DIGITS} digits of a number, and this one has more. "
            "Format the cell as text and type it again."
        )


class NumberReader:
    """Reads one column's cells as plain digits. Each currency that it meets goes to `check_currency`."""

    def __init__(self, type_: str, conventions: Conventions, check_currency: Callable[[str], None]) -> None:
        self._type = type_
        self._conventions = conventions
        self._least, self._greatest, self._scale = bounds(type_)
        self._safe_digits = self._greatest.adjusted()
        self._check_currency = check_currency

    def __call__(self, cell: Cell) -> str:
        if isinstance(cell, str):
            return self._plain_digits(cell) or self._fit(self._typed(trim(cell)))
        if not isinstance(cell, Number):
            shown = str(cell).upper() if isinstance(cell, bool) else f"the date {str(cell)[:10]}"
            raise CellError(f"{shown} is not an amount. Type a number, such as 12000, formatted as a number.")
        if cell.format.kind != "number":
            raise CellError(f"{plain(stored_decimal(cell.value))} {_MISLEADING_FORMATS[cell.format.kind]}")
        if self._scale is not None:
            check_all_digits_kept(cell)
        self._check_currency(cell.format.unit)
        return self._plain_digits(repr(cell.value)) or self._fit(stored_decimal(cell.value))

    def _plain_digits(self, text: str) -> str | None:
        """The short way, for a number that is plain and surely fits."""
        if (found := _PLAIN.fullmatch(text)) and len(found[1]) <= self._safe_digits:
            decimals = (found[2] or "").rstrip("0")
            if self._scale is None or len(decimals) <= self._scale:
                return f"{found[1]}.{decimals}" if decimals else found[1]
        return None

    def _typed(self, text: str) -> Decimal:
        readings, unit = parse_amount(text)
        self._check_currency(unit)
        if self._scale is not None and _SHORTENED_BY_EXCEL.fullmatch(text):
            raise CellError(f"{quoted(text)} may have lost digits when it was saved. Type the number in full.")
        first, *others = dict.fromkeys(readings.values())
        return readings[self._decimal_mark(text, readings)] if others else first

    def _decimal_mark(self, text: str, readings: dict[str, Decimal]) -> str:
        """For a lone separator before three digits, as in 1,200 and 1.200."""
        marks = self._conventions.decimal_marks
        if len(marks) == 1:
            return next(iter(marks))
        holds_three_decimals = self._scale is None or self._scale >= 3
        # 1,200 in a column of cents and 1.200 in a column of finer numbers have one sensible reading.
        if not marks and self._conventions.delimiter != ";" and holds_three_decimals != ("," in text):
            return "."
        small, large = sorted(readings.values(), key=abs)
        limit = "" if holds_three_decimals else f" (the column holds {self._scale} decimals)"
        raise CellError(
            f"{quoted(text)} is ambiguous: it could be {plain(large)} or {plain(small)}{limit}. Type it without "
            'a thousands separator, or set decimal_mark = "." or "," in the configuration.'
        )

    def _fit(self, value: Decimal) -> str:
        if not self._least <= value <= self._greatest:
            raise CellError(f"{quoted(plain(value))} is too large for a column of type {self._type}. Correct it.")
        if self._scale is None:
            return plain(value)
        rounded = _EXACT.quantize(value, Decimal(f"1E-{self._scale}"))
        if rounded != value and not _is_float_noise(value, rounded, self._scale):
            raise CellError(
                f"{quoted(plain(value))} has more decimals than the {self._scale} that the column holds. "
                f"Round it, for instance with ROUND(..., {self._scale})."
            )
        return plain(rounded)


def _is_float_noise(value: Decimal, rounded: Decimal, scale: int) -> bool:
    """Noise has a float's many digits and lies far below the last decimal: 1000.1 - 1000 is 0.100000000000023."""
    tolerance = max(Decimal(f"1E-{scale + 4}"), abs(value) * Decimal("2E-16"))
    return 13 <= len(value.as_tuple().digits) <= 17 and abs(value - rounded) < tolerance
