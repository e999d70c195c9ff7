"""Defines a finding: what a check has found, as data. `wording/` turns it into a sentence."""

import datetime as dt
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any

from clinical_scd2.core.text import encodable


class Severity(StrEnum):
    REFUSAL = "refusal"  # the input was not applied
    WARNING = "warning"  # applied, but somebody should look: money or a value is at stake
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    """What a check has found. `place` is an address such as `Changes!B9`, or empty. `facts` holds only JSON values."""

    code: str
    severity: Severity
    facts: dict[str, Any] = field(default_factory=dict)
    place: str = ""
    source: str = ""  # the input's name


def refused(code: str, place: str = "", /, **facts: object) -> Finding:
    return Finding(code, Severity.REFUSAL, _plain(facts), place)


def warned(code: str, place: str = "", /, **facts: object) -> Finding:
    return Finding(code, Severity.WARNING, _plain(facts), place)


def noted(code: str, place: str = "", /, **facts: object) -> Finding:
    return Finding(code, Severity.NOTE, _plain(facts), place)


def about(source: str, findings: Iterable[Finding]) -> list[Finding]:
    """Return the `findings` as those of the input called `source`."""
    return [replace(finding, source=encodable(source)) for finding in findings]


def refusals(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.REFUSAL]


def in_sheet_order(findings: Iterable[Finding]) -> list[Finding]:
    def position(finding: Finding) -> tuple[str, int, int, str]:
        cell = re.fullmatch(r"(.*?)([A-Z]+)(\d+)", finding.place)
        return (cell[1], int(cell[3]), len(cell[2]), cell[2]) if cell else ("", 0, 0, "")

    return sorted(findings, key=position)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, dt.date):
        return value.isoformat()
    return value if value is None or isinstance(value, int | float) else encodable(str(value))
