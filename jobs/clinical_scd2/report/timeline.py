"""Each study as the page's script shows it. All text is settled here, so the browser does no sums on money."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

from clinical_scd2.report import wording
from clinical_scd2.report.model import Change, Key, Report, Version, difference

_MASTER_ACTIONS = {"open": "Opening values", "enter": "Entered the master", "leave": "Left the master"}


def key_text(key: Key) -> str:
    return " / ".join(map(wording.as_text, key))


def shown(report: Report, column: str, value: Any) -> str | None:
    """A cell's value, or its text from the log. Only amounts get separators: a year or a code is no amount."""
    if value is None:
        return None
    return wording.amount(value, report.columns[column]) if column in report.additive else wording.as_text(value)


def studies(report: Report, columns: list[str]) -> Iterator[dict[str, Any]]:
    """The listed studies by key, each with its last values in `columns` and its timeline."""
    changes: dict[Key, list[Change]] = defaultdict(list)
    for change in report.changes:
        changes[change.key].append(change)
    ahead = {cell.key for cell in report.ahead}
    for key, group in groupby(report.versions, key=lambda version: version.key):
        versions = list(group)
        last = versions[-1]
        left = last.end <= report.as_of
        yield {
            "key": key_text(key),
            "values": [shown(report, name, last.values[name]) for name in columns],
            "changed": str(last.end if left else last.start),
            "versions": len(versions),
            "net": _net_change(report, versions) if report.additive else None,
            "left": left,
            "ahead": key in ahead,
            "timeline": _timeline(report, versions, changes[key]),
        }


def _net_change(report: Report, versions: list[Version]) -> str:
    """The study's part in the change of the first additive column's total since the opening."""
    name, first, last = report.additive[0], versions[0], versions[-1]
    opening = first.values[name] if first.start <= report.opening.day else None
    closing = last.values[name] if last.end > report.as_of else None
    return wording.amount(difference(closing, opening), report.columns[name], signed=True)


def _timeline(report: Report, versions: list[Version], changes: list[Change]) -> list[dict[str, Any]]:
    """One entry for each day on which a version began, the study left, or the log has something."""
    days: dict[date, dict[str, Any]] = defaultdict(dict)
    for version in versions:
        if version.end <= report.as_of:
            days[version.end] = {"left": True}
    for number, (before, version) in enumerate(zip([None, *versions], versions, strict=False), start=1):
        days[version.start] = {"version": number, "cells": list(_changed_cells(report, before, version))}
    for change in changes:
        entries = days[change.effective_date].setdefault("log", [])
        entry = _log_entry(report, change)
        # The master's opening values are a row for each cell, and read as one.
        if change.op != "open" or entry not in entries:
            entries.append(entry)
    return [{"day": str(day), **days[day]} for day in sorted(days)]


def _changed_cells(report: Report, before: Version | None, version: Version) -> Iterator[list[Any]]:
    """[the column's number, its new value, the amount by which it moved]; all columns for a first version."""
    for number, name in enumerate(report.compared):
        new, text = version.values[name], shown(report, name, version.values[name])
        if before is None:
            yield [number, text]
        elif text != shown(report, name, before.values[name]):
            moved = difference(new, before.values[name]) if name in report.additive else None
            yield [number, text, wording.amount(moved, report.columns[name], signed=True) if moved else None]


def _log_entry(report: Report, change: Change) -> dict[str, str]:
    zone = report.spec.timezone
    recorded = f"recorded {wording.moment(change.recorded_at, zone)}" if change.recorded_at else None
    withdrawn = f"Withdrawn {wording.moment(change.withdrawn_at, zone)}" if change.withdrawn_at else None
    notes = json.loads(change.notes or "{}")
    entry = {
        "action": _action(report, change),
        "status": None if change.status == "applied" else change.status,
        "reason": change.reason,
        "requester": change.requested_by,
        "notes": "; ".join(f"{name}: {note}" for name, note in notes.items()),
        "file": _joined(" ", change.source, change.cell),
        "recorded": _joined(" by ", recorded, change.recorded_by),
        "withdrawn": _joined(": ", _joined(" by ", withdrawn, change.withdrawn_by), change.withdrawn_reason),
    }
    return {name: wording.as_text(text) for name, text in entry.items() if text}


def _action(report: Report, change: Change) -> str:
    if change.op in _MASTER_ACTIONS or change.column is None:
        return _MASTER_ACTIONS.get(change.op, change.op)
    name = wording.label(change.column)
    if change.op == "add":
        return f"{wording.amount(change.value, report.columns.get(change.column, ''), signed=True)} to {name}"
    value = shown(report, change.column, change.new_value if change.value is None else change.value)
    who = "The master set" if change.op == "change" else "Set"
    return f"{who} {name} to {'(empty)' if value is None else value}"


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
