"""Gives the page's script each study: its values over time, what the log says of it, and what is unsettled."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from clinical_scd2.core.grain import Grain, Point, moment_in
from clinical_scd2.core.text import counted
from clinical_scd2.queries.records import TypedKey
from clinical_scd2.report import words
from clinical_scd2.report.model import MASTER_OPS, LoggedChange, OtherChange, Report, Version
from clinical_scd2.wording.amounts import amount_text, difference

_MASTER_ACTIONS = {"open": "Opening values", "enter": "Entered the master", "leave": "Left the master"}


def shown(report: Report, column: str, value: Any) -> str | None:
    """Spell a cell's value, or its text from the log. Only amounts get separators, which a year or a code must not."""
    if value is None:
        return None
    return amount_text(value, report.columns[column]) if column in report.additive else words.as_text(value)


def studies(report: Report, columns: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the listed studies by key. A cell of a timeline names its column by its place in `columns`."""
    versions, changes, others = _by_key(report.versions), _by_key(report.changes), _by_key(report.other_changes)
    remarks = _by_key(_remarks(report))
    rekeys = sorted(
        (each for each in report.rekeys if each.status == "accepted"), key=lambda each: each.date, reverse=True
    )
    heirs = {each.old: {"key": words.key_text(each.new), "day": str(each.date)} for each in rekeys}
    earlier = _by_key((each.new, {"key": words.key_text(each.old), "day": str(each.date)}) for each in rekeys)
    for key in sorted({*versions, *(each.key for each in report.unbooked if each.awaits_study)}):
        links = {"heir": heirs.get(key), "earlier": [link for _, link in earlier.get(key, ())]}
        yield {
            "key": words.key_text(key),
            "remarks": [remark[1:] for remark in remarks.get(key, ())],
            "timeline": _timeline(report, columns, *(each.get(key, []) for each in (versions, changes, others))),
            **{name: link for name, link in links.items() if link},
        }


def _by_key(records: Iterable[Any]) -> dict[TypedKey, list[Any]]:
    found: dict[TypedKey, list[Any]] = {}
    for record in records:
        found.setdefault(record[0], []).append(record)
    return found


def _remarks(report: Report) -> Iterator[tuple[Any, ...]]:
    """Yield a study's key, a tag and a sentence for each question, unbooked addition and value ahead."""
    for question in report.questions:
        yield (
            question.key,
            "question",
            words.as_text("\n".join(question.paragraphs or [question.question]) + f" ({question.id})"),
        )
    for each in report.unbooked:
        amount = amount_text(each.open, report.columns.get(each.column, ""), signed=True)
        since = f"since {words.day(each.date)}, {counted(each.days, 'day')}"
        tag = "awaited" if each.awaits_study else "unbooked"
        yield each.key, tag, f"{amount} to {words.label(each.column)} has waited for the master {since}."
    for cell in report.ahead:
        value = shown(report, cell.column, cell.master_value) or "(empty)"
        yield cell.key, "ahead", f"The master still has {value} for {words.label(cell.column)}."


def _timeline(
    report: Report, columns: list[str], versions: list[Version], changes: list[LoggedChange], others: list[OtherChange]
) -> list[dict[str, Any]]:
    """Return one entry for each point at which any column changed, the study left, or the log has something."""
    grain = Grain(report.config.grain, report.config.timezone)
    entries: dict[Point, dict[str, Any]] = defaultdict(dict)
    for version in versions:
        if version.end <= report.as_of:
            entries[version.end_at or version.end] = {"left": True}
    for number, (before, version) in enumerate(zip([None, *versions], versions, strict=False), start=1):
        cells = list(_changed_cells(report, before, version))
        entries[version.start_at or version.start] = {"version": number, "cells": cells}
    if versions:
        first = versions[-1].values | {change.column: change.old for change in reversed(others)}
        entries[versions[0].start_at or versions[0].start]["others"] = [
            shown(report, name, first[name]) for name in columns[len(report.compared) :]
        ]
    for change in changes:
        logged = entries[change.effective_timestamp or change.effective_date].setdefault("log", [])
        logged.append(_log_entry(report, change))
    last_of_day = {grain.day_of(point): point for point in sorted(entries)}
    for _, on, name, _, new in others:  # these are known by their day's end
        entry = entries[last_of_day.get(on) or grain.point(on)]
        entry.setdefault("cells", []).append([columns.index(name), shown(report, name, new)])
    return [{"day": str(grain.day_of(point)), **_time(grain, point), **entries[point]} for point in sorted(entries)]


def _time(grain: Grain, point: Point) -> dict[str, str]:
    """Return the time of day to show, unless the point is a day or its start."""
    if (at := moment_in(point)) is None or point == grain.point(grain.day_of(point)):
        return {}
    return {"time": f"{at.astimezone(ZoneInfo(grain.timezone)):%H:%M:%S %Z}"}


def _changed_cells(report: Report, before: Version | None, version: Version) -> Iterator[list[Any]]:
    """Yield the number, the new value and any amount moved of each column that changed. At first, all did."""
    for number, name in enumerate(report.compared):
        new, text = version.values[name], shown(report, name, version.values[name])
        if before is None:
            yield [number, text]
        elif text != shown(report, name, before.values[name]):
            moved = difference(new, before.values[name]) if name in report.additive else None
            yield [number, text, amount_text(moved, report.columns[name], signed=True) if moved else None]


def _log_entry(report: Report, change: LoggedChange) -> dict[str, str]:
    zone = report.config.timezone
    recorded = f"recorded {words.moment(change.recorded_at, zone)}" if change.recorded_at else None
    withdrawn = f"Withdrawn {words.moment(change.withdrawn_at, zone)}" if change.withdrawn_at else None
    notes = json.loads(change.notes or "{}")
    entry = {
        "action": _action(report, change),
        "status": None if change.status == "applied" else change.status,
        "reason": change.reason,
        "requester": change.requested_by,
        "approver": change.approved_by,
        "reference": change.reference,
        "notes": "; ".join(f"{name}: {note}" for name, note in notes.items()),
        "file": _joined(" ", change.source, change.cell),
        "recorded": _joined(" by ", recorded, change.recorded_by),
        "withdrawn": _joined(": ", _joined(" by ", withdrawn, change.withdrawn_by), change.withdrawn_reason),
    }
    if change.column and (change.op not in MASTER_OPS or change.status != "applied"):
        # A search finds the other values in the versions.
        entry |= {"column": words.label(change.column), "value": _value(report, change)}
    return {name: words.as_text(text) for name, text in entry.items() if text}


def _action(report: Report, change: LoggedChange) -> str:
    """Say in a few words what a change did."""
    if change.op == "rekey":
        return f"{change.old_value} becomes {change.new_value}"
    if change.op in _MASTER_ACTIONS or change.column is None:
        return _MASTER_ACTIONS.get(change.op, change.op)
    name, value = words.label(change.column), _value(report, change)
    if change.op == "add":
        return f"{value} to {name}"
    if change.op == "change" and change.column in report.additive and value is not None:
        moved = amount_text(difference(change.new_value, change.old_value), report.columns[change.column], signed=True)
        # The values of a move that is applied are the history's, which may include unbooked additions.
        return f"The master moved {name} by {moved}" + ("" if change.status == "applied" else f", to {value}")
    return f"{'The master set' if change.op == 'change' else 'Set'} {name} to {'(empty)' if value is None else value}"


def _value(report: Report, change: LoggedChange) -> str | None:
    column = change.column or ""
    if change.op == "add":
        return amount_text(change.value, report.columns.get(column, ""), signed=True)
    return shown(report, column, change.new_value if change.value is None else change.value)


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
