"""The sentences and number formats that the page and the workbook share."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from clinical_scd2.core.text import printable
from clinical_scd2.report.model import Report, as_number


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


def assumption(report: Report) -> str:
    """From which day the master was really seen."""
    seen = f"The master was first seen on {day(report.first_seen)}."
    if report.as_of < report.baseline:
        return f"{seen} The history begins on {day(report.baseline)}, after the day of this report."
    if report.first_seen <= report.baseline:
        return seen
    return f"{seen} Its values before that day, back to {day(report.baseline)}, are assumed."


def omissions(report: Report) -> list[str]:
    """What the lists leave out of a large history."""
    notes = []
    if len(report.versions) < report.version_count:
        listed = len({version.key for version in report.versions})
        notes.append(
            f"Totals cover all {report.study_count:,} studies. Only the {listed:,} that changed last are listed, "
            f"with {len(report.versions):,} of the {report.version_count:,} versions; `scd2 show` has them all."
        )
    if report.changes_cut:
        oldest = min(change.effective_date for change in report.changes)
        notes.append(
            f"Only the latest {len(report.changes):,} changes are listed. Some dated {day(oldest)} or earlier "
            "are left out; `scd2 log` has them all."
        )
    if report.ahead_cut:
        notes.append(f"Only the {len(report.ahead):,} values that have been ahead of the master longest are listed.")
    return notes
