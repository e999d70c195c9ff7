"""How far the totals can be relied on: the five things to know before signing them."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.core.text import counted
from clinical_scd2.report import formats
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.model.sums import total

STALE_AFTER_DAYS = 31


class Point(NamedTuple):
    """`section` is the part of the page that says more."""

    section: str
    name: str
    value: str
    detail: str
    needs_a_look: bool = False


def assurance(report: Report) -> list[Point]:
    money = [_questions(report), _unbooked(report)] if report.additive else []
    return [*money, _files(report), _closes(report), _master(report)]


def _questions(report: Report) -> Point:
    if not report.questions:
        return Point("questions", "Open questions", "None", "Nothing is held out of the total.")
    held = _net(report, [(each.column, each.amount) for each in report.questions])
    detail = f"A net {held} is held out of the total."
    return Point("questions", "Open questions", f"{len(report.questions):,}", detail, needs_a_look=True)


def _unbooked(report: Report) -> Point:
    if not report.unbooked:
        return Point("unbooked", "Unbooked", "None", "No addition waits for the master.")
    net = _net(report, [(each.column, each.open) for each in report.unbooked])
    oldest = counted(max(each.days for each in report.unbooked), "day")
    return Point("unbooked", "Unbooked", net, f"{counted(len(report.unbooked), 'addition')}, open for up to {oldest}.")


def _files(report: Report) -> Point:
    """A refused file needs a look until its name is accepted, or it is taken away."""
    still_out = report.refused
    mended = sum(each.status == "refused" and each.name not in still_out for each in report.inputs)
    counts = Counter(each.status for each in report.inputs) | Counter({"refused and since mended": mended})
    others = [f"{count:,} {status}" for status, count in sorted(counts.items()) if status != "refused"]
    value = f"{len(still_out):,}" if still_out else "None"
    return Point("files", "Refused files", value, f"Other inputs: {', '.join(others) or 'none'}.", bool(still_out))


def _closes(report: Report) -> Point:
    if not report.closed_days:
        detail = "Every close was reopened." if report.closes else "No period has been closed."
        return Point("closes", "Closed up to", "Not closed", detail)
    last = report.closed_days[-1]
    detail = "Later days can still change." if last < report.as_of else "This report's day is closed."
    return Point("closes", "Closed up to", formats.day(last), detail)


def _master(report: Report) -> Point:
    age = (report.as_of - report.last_seen).days
    when = f"{counted(abs(age), 'day')} {'before' if age > 0 else 'after'}" if age else "On"
    seen = formats.day(report.last_seen)
    return Point("files", "Master last seen", seen, f"{when} this report's day.", age > STALE_AFTER_DAYS)


def _net(report: Report, amounts: Iterable[tuple[str, Decimal]]) -> str:
    """Each column's sum, which is named if there are several columns."""
    by_column: dict[str, list[Decimal]] = {}
    for column, amount in amounts:
        by_column.setdefault(column, []).append(amount)
    return ", ".join(
        formats.amount(total(each), report.columns.get(column, ""), signed=True)
        + (f" {formats.as_text(column)}" if len(report.additive) > 1 else "")
        for column, each in by_column.items()
    )
