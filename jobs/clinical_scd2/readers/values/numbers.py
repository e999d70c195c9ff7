"""Reads the cells of a numeric column."""

import re
import sys
from collections.abc import Callable
from decimal import Context, Decimal

from clinical_scd2.core.types import INTEGER_BITS, decimal_digits
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Number, trim
from clinical_scd2.readers.values.amounts import parse_amount
from clinical_scd2.readers.values.conventions import Conventions

EXCEL_DIGITS = 15
_EXACT = Context(prec=2000)
_FLOAT_LIMITS = {"float": 3.4028235e38, "double": sys.float_info.max}
_PLAIN = re.compile(r"(-?[1-9][0-9]{0,37}|0)(?:\.([0-9]{1,2}))?")
_SHORTENED_BY_EXCEL = re.compile(r"-?[0-9]([.,][0-9]{1,5})?E\+(1[1-9]|[2-9][0-9])")  # from 12 digits on
_MISLEADING_FORMATS = {
    "percent": "number_format_percent",
    "scaled": "number_format_scaled",
    "invisible": "number_format_invisible",
    "time": "number_format_time",
}


def bounds(type_: str) -> tuple[Decimal, Decimal, int | None]:
    """Return the least and the greatest value of a numeric type, and its decimals (None for floating point)."""
    if digits := decimal_digits(type_):
        precision, scale = digits
        greatest = Decimal(f"{'9' * precision}E-{scale}")
        return greatest.copy_negate(), greatest, scale
    if bits := INTEGER_BITS.get(type_):
        return Decimal(-(2 ** (bits - 1))), Decimal(2 ** (bits - 1) - 1), 0
    return Decimal(-_FLOAT_LIMITS[type_]), Decimal(_FLOAT_LIMITS[type_]), None


def plain(value: Decimal) -> str:
    """Spell a number with no exponent and no zeros after the last decimal."""
    return f"{value.normalize(_EXACT):f}" if value else "0"


def stored_decimal(value: float) -> Decimal:
    """Return a cell's number without the binary noise past Excel's digits. Cents are never taken for noise."""
    exact = Decimal(repr(value))
    is_typed = len(exact.as_tuple().digits) <= EXCEL_DIGITS or exact == _EXACT.quantize(exact, Decimal("0.01"))
    return exact if is_typed else Decimal(f"{value:.{EXCEL_DIGITS - 1}e}")


def check_all_digits_kept(cell: Number) -> None:
    if abs(cell.value) >= 10**EXCEL_DIGITS:
        raise CellError("number_past_excel_digits", digits=EXCEL_DIGITS)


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
            raise CellError("not_a_number_cell", text=shown)
        if cell.format.kind != "number":
            raise CellError(_MISLEADING_FORMATS[cell.format.kind], text=plain(stored_decimal(cell.value)))
        if self._scale is not None:
            check_all_digits_kept(cell)
        self._check_currency(cell.format.unit)
        return self._plain_digits(repr(cell.value)) or self._fit(stored_decimal(cell.value))

    def _plain_digits(self, text: str) -> str | None:
        """Read a number quickly if it is plain and surely fits."""
        if (found := _PLAIN.fullmatch(text)) and len(found[1]) <= self._safe_digits:
            decimals = (found[2] or "").rstrip("0")
            if self._scale is None or len(decimals) <= self._scale:
                return f"{found[1]}.{decimals}" if decimals else found[1]
        return None

    def _typed(self, text: str) -> Decimal:
        readings, unit = parse_amount(text)
        self._check_currency(unit)
        if self._scale is not None and _SHORTENED_BY_EXCEL.fullmatch(text):
            raise CellError("number_shortened", text=text)
        first, *others = dict.fromkeys(readings.values())
        return readings[self._decimal_mark(text, readings)] if others else first

    def _decimal_mark(self, text: str, readings: dict[str, Decimal]) -> str:
        """Choose the decimal mark for a lone separator before three digits, as in 1,200 and 1.200."""
        marks = self._conventions.decimal_marks
        if len(marks) == 1:
            return next(iter(marks))
        holds_three_decimals = self._scale is None or self._scale >= 3
        # 1,200 in a column of cents and 1.200 in a column of finer numbers have one sensible reading.
        if not marks and self._conventions.delimiter != ";" and holds_three_decimals != ("," in text):
            return "."
        small, large = sorted(readings.values(), key=abs)
        code = "amount_ambiguous" if holds_three_decimals else "amount_ambiguous_in_cents"
        raise CellError(code, text=text, large=plain(large), small=plain(small), scale=self._scale)

    def _fit(self, value: Decimal) -> str:
        if not self._least <= value <= self._greatest:
            raise CellError("number_too_large", text=plain(value), type=self._type)
        if self._scale is None:
            return plain(value)
        rounded = _EXACT.quantize(value, Decimal(f"1E-{self._scale}"))
        if rounded != value and not _is_float_noise(value, rounded, self._scale):
            raise CellError("number_too_fine", text=plain(value), scale=self._scale)
        return plain(rounded)


def _is_float_noise(value: Decimal, rounded: Decimal, scale: int) -> bool:
    """Tell noise, which has a float's many digits far below the last decimal: 1000.1 - 1000 is 0.100000000000023."""
    tolerance = max(Decimal(f"1E-{scale + 4}"), abs(value) * Decimal("2E-16"))
    return 13 <= len(value.as_tuple().digits) <= 17 and abs(value - rounded) < tolerance
