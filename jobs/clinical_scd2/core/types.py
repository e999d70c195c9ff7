"""Says what a column's type means for its numbers. A type is text, as Spark's `simpleString` spells it."""

import re
from decimal import Decimal

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
FLOATS = ("float", "double")
_FLOAT_SCALE = 12


def decimal_digits(spark_type: str) -> tuple[int, int] | None:
    """Return the precision and scale of a decimal type, or None for another."""
    found = re.fullmatch(r"decimal\((\d+),(\d+)\)", spark_type)
    return (int(found[1]), int(found[2])) if found else None


def is_numeric(spark_type: str) -> bool:
    return spark_type in (*INTEGER_BITS, *FLOATS) or spark_type.startswith("decimal")


def scale_of(spark_type: str) -> int:
    """Return the number of decimals to which a numeric column is summed."""
    digits = decimal_digits(spark_type)
    return digits[1] if digits else _FLOAT_SCALE if spark_type in FLOATS else 0


def sum_type(spark_type: str) -> str:
    """Return the decimal type in which a column is summed. At 37 digits, Spark adds two without rounding."""
    return f"decimal(37,{min(scale_of(spark_type), 37)})"


def zero_of(spark_type: str) -> Decimal:
    """Return a zero which, when added, gives an amount the decimals of its column."""
    return Decimal(0).scaleb(-(decimal_digits(spark_type) or (0, 0))[1])
