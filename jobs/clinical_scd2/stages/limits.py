"""[limits]: what new workbooks may do to a cell. The master is not bound by them."""

from collections.abc import Container, Iterator
from decimal import Decimal

from clinical_scd2.config.sections import Limits
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.rules.cell import Cell, Outcome, Sent, Step


def beyond_limits(
    cell: Cell, outcome: Outcome, limits: Limits, new_batches: Container[str]
) -> Iterator[tuple[str, Finding]]:
    """A total counts at the end of a day with an edit, also a later one that a back-dated row lies under."""
    shown = {day: value for day, value, _ in outcome.days}
    last_value = outcome.days[-1][1] if outcome.days else None
    steps = [step for step in outcome.steps if step.sent]
    facts = {"column": cell.column, "study": cell.keys}
    lowering: Sent | None = None
    raising: Sent | None = None
    unshown = Decimal(0)  # new rows that are held or waiting, and may count later
    for at, step in enumerate(steps):
        if step.sent and step.sent.batch in new_batches:
            change = _change(step)
            if limits.max_change is not None and abs(change) > limits.max_change:
                yield _against(step.sent, "change_too_large", change=change, limit=limits.max_change, **facts)
            lowering, raising = (step.sent, raising) if change < 0 else (lowering, step.sent if change else raising)
            unshown += change if step.status in ("held", "waiting") else 0
        value = shown.get(step.day, last_value)
        total = Decimal(value or 0) + unshown
        is_days_last = at + 1 == len(steps) or steps[at + 1].day != step.day
        if not is_days_last or not total.is_finite() or (value is None and not unshown):
            continue
        if lowering and limits.min is not None and total < limits.min:
            yield _against(lowering, "below_min", total=total, day=step.day, limit=limits.min, **facts)
            return
        if raising and limits.max is not None and total > limits.max:
            yield _against(raising, "above_max", total=total, day=step.day, limit=limits.max, **facts)
            return


def _change(step: Step) -> Decimal:
    assert step.sent
    value = Decimal(step.sent.edit.value or 0)
    change = value if step.sent.edit.op == "add" else value - Decimal(step.old or 0)
    return change if change.is_finite() else Decimal(0)


def _against(sent: Sent, code: str, **facts: object) -> tuple[str, Finding]:
    return sent.file, refused(code, sent.edit.cell or "", **facts)
