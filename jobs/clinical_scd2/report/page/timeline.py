"""Each study as the page's script shows it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

from clinical_scd2.core.text import counted
from clinical_scd2.report import formats
from clinical_scd2.report.model.records import MASTER_OPS, Change, Key, Version
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.model.sums import difference

_MASTER_ACTIONS = {"open": "Opening values", "enter": "Entered the master", "leave": "Left the master"}


def shown(report: Report, column: str, value: Any) -> str | None:
    """A cell's value, or its text from the log. Only amounts get separators: a year or a code is no amount."""
    if value is None:
        return None
    return formats.amount(value, report.columns[column]) if column in report.additive else formats.as_text(value)


def studies(report: Report, columns: list[str]) -> Iterator[dict[str, Any]]:
    """The listed studies by key, each with its last values in `columns` and its timeline."""
    changes: dict[Key, list[Change]] = defaultdict(list)
    for change in report.changes:
        changes[change.key].append(change)
    remarks: dict[Key, list[list[str]]] = defaultdict(list)
    for key, *remark in _remarks(report):
        remarks[key].append(remark)
    for key, group in groupby(report.versions, key=lambda version: version.key):
        versions = list(group)
        yield {
            "key": formats.key_text(key),
            "values": [shown(report, name, versions[-1].values[name]) for name in columns],
            "remarks": remarks[key],
            "timeline": _timeline(report, versions, changes[key]),
        }


def _remarks(report: Report) -> Iterator[tuple[Any, ...]]:
    """What is unsettled about a study: its key, a tag and a sentence."""
    for question in report.questions:
        yield question.key, "question", formats.as_text(f"{question.question} ({question.id})")
    for each in report.unbooked:
        amount = formats.amount(each.open, report.columns.get(each.column, ""), signed=True)
        since = f"since {formats.day(each.date)}, {counted(each.days, 'day')}"
        yield each.key, "unbooked", f"{amount} to {formats.label(each.column)} has waited for the master {since}."
    for cell in report.ahead:
        value = shown(report, cell.column, cell.master_value) or "(empty)"
        yield cell.key, "ahead", f"The master still has {value} for {formats.label(cell.column)}."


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
            yield [number, text, formats.amount(moved, report.columns[name], signed=True) if moved else None]


def _log_entry(report: Report, change: Change) -> dict[str, str]:
    zone = report.config.timezone
    recorded = f"recorded {formats.moment(change.recorded_at, zone)}" if change.recorded_at else None
    withdrawn = f"Withdrawn {formats.moment(change.withdrawn_at, zone)}" if change.withdrawn_at else None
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
        entry |= {"column": formats.label(change.column), "value": _value(report, change)}
    return {name: formats.as_text(text) for name, text in entry.items() if text}


def _action(report: Report, change: Change) -> str:
    if change.op in _MASTER_ACTIONS or change.column is None:
        return _MASTER_ACTIONS.get(change.op, change.op)
    name, value = formats.label(change.column), _value(report, change)
    if change.op == "add":
        return f"{value} to {name}"
    if change.op == "change" and change.column in report.additive and value is not None:
        moved = formats.amount(
            difference(change.new_value, change.old_value), report.columns[change.column], signed=True
        )
        # The values of a move that is applied are the history's, which may include unbooked additions.
        return f"The master moved {name} by {moved}" + ("" if change.status == "applied" else f", to {value}")
    return f"{'The master set' if change.op == 'change' else 'Set'} {name} to {'(empty)' if value is None else value}"


def _value(report: Report, change: Change) -> str | None:
    column = change.column or ""
    if change.op == "add":
        return formats.amount(change.value, report.columns.get(column, ""), signed=True)
    return shown(report, column, change.new_value if change.value is None else change.value)


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
