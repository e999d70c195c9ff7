"""The changes that a workbook asks for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from clinical_scd2.core.errors import Problem
from clinical_scd2.readers.grid import quoted

Op = Literal["add", "set"]


class Change(NamedTuple):
    """One filled cell. `value` is text that Spark casts exactly to the column's type; None clears the cell."""

    keys: tuple[str, ...]
    column: str
    op: Op
    value: str | None
    effective_date: date | None
    cell: str
    key_cell: str
    reason: str | None
    requested_by: str | None
    notes: dict[str, str]


@dataclass
class Workbook:
    """A workbook as read. It may be applied only if it has no `problems`.

    `studies` has the keys of each row that holds a change, by key cell, rows with problems included.
    `remarks` tell what was passed over: sheets, totals and columns kept as notes.
    """

    changes: list[Change] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    studies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def order_problems(changes: Iterable[Change]) -> list[Problem]:
    """Changes to one study, column and date whose order would matter. Additions commute, and so do equal sets."""
    firsts: dict[tuple[object, ...], Change] = {}
    problems = []
    for change in changes:
        first = firsts.setdefault((change.column, change.effective_date, *map(str.casefold, change.keys)), change)
        if first.op != change.op or (change.op == "set" and first.value != change.value):
            message = (
                f"{first.cell} also changes {change.column} of {quoted(', '.join(change.keys))} on the same date, "
                "and their order would matter. Keep one, or give them different dates."
            )
            problems.append(Problem(change.cell, message))
    return problems
