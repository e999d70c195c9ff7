"""How the page and the workbook spell numbers, days and users' text."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from clinical_scd2.core.text import printable
from clinical_scd2.report.model.records import Key
from clinical_scd2.report.model.sums import as_number


def decimals(spark_type: str) -> int | None:
    """The decimals that a number of this type shows; None where they vary, as in a float."""
    if scale := re.fullmatch(r"decimal\(\d+,(\d+)\)", spark_type):
        return int(scale[1])
    return None if spark_type in ("float", "double") else 0


def amount(value: Any, spark_type: str, signed: bool = False) -> str:
    """A number or its text, with thousands separators and never rounded."""
    number = as_number(value)
    if not number.is_finite():
        return str(value)
    whole, _, fraction = f"{number:{'+' if signed and number else ''},f}".partition(".")
    fraction = fraction.rstrip("0").ljust(decimals(spark_type) or 0, "0")
    return f"{whole}.{fraction}" if fraction else whole


def as_text(value: Any) -> str:
    """Any value as typed, with its control characters made visible."""
    return printable(f"{value:f}" if isinstance(value, Decimal) else str(value), keep="\n")


def label(name: str) -> str:
    """A column's name as a heading."""
    words = printable(name.replace("_", " "))
    return words[:1].upper() + words[1:]


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def moment(value: datetime, zone: str) -> str:
    return f"{day(value)}, {value:%H:%M:%S} {zone}"


def key_text(key: Key) -> str:
    """Two studies never read the same: a part of a compound key that holds a slash or a quote is quoted."""
    parts = [as_text(part) for part in key]
    return " / ".join(repr(part) if len(key) > 1 and re.search("[/'\"]", part) else part for part in parts)
