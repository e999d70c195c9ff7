"""The studies, amounts and requesters behind the legs of a bridge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.report.model.records import MASTER_OPS, Change, Key, Movement
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.model.sums import difference, total

_NOT_COUNTED = ("replaced", "retracted", "held", "included", "waiting")
_CAUSES = ("requested_by", "approved_by", "reference", "reason", "source")


class Line(NamedTuple):
    """A part of a leg. The amount is the bridge's; the rest is what the log says about it, if that is listed."""

    key: Key
    date: date
    column: str
    leg: str
    amount: Decimal
    requested_by: str | None
    approved_by: str | None
    reference: str | None
    reason: str | None
    source: str | None


def lines(report: Report) -> Iterator[Line]:
    logged: dict[tuple[Key, date], list[Change]] = defaultdict(list)
    for change in report.changes:
        if change.status not in _NOT_COUNTED:
            logged[change.key, change.effective_date].append(change)
    for movement in report.movements:
        changes = [each for each in logged[movement.key, movement.day] if each.column in (movement.column, None)]
        for leg, amount in movement.legs._asdict().items():
            if leg == "added":
                yield from _additions(movement, [each for each in changes if each.op not in MASTER_OPS])
            elif amount:
                yield _line(movement, leg, amount, [each for each in changes if each.op in MASTER_OPS])


def _additions(movement: Movement, edits: list[Change]) -> list[Line]:
    """A line for each edit, provided that they come to what the bridge says. Else one line names them all."""
    amounts = [
        total([edit.value]) if edit.op == "add" else difference(edit.new_value, edit.old_value) for edit in edits
    ]
    if total(amounts) != movement.legs.added:
        return [_line(movement, "added", movement.legs.added, edits)]
    return [_line(movement, "added", amount, [edit]) for amount, edit in zip(amounts, edits, strict=True) if amount]


def _line(movement: Movement, leg: str, amount: Decimal, changes: list[Change]) -> Line:
    causes = [_distinct(getattr(change, name) for change in changes) for name in _CAUSES]
    return Line(movement.key, movement.day, movement.column, leg, amount, *causes)


def _distinct(texts: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None
