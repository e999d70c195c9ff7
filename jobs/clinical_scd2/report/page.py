"""Lays out the report as one HTML file that needs no network, with the data from which its script draws."""

import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from clinical_scd2.core.text import counted
from clinical_scd2.core.types import is_numeric
from clinical_scd2.queries.records import TypedKey
from clinical_scd2.report import words
from clinical_scd2.report.model import MASTER_OPS, BridgeLine, ListLimits, LoggedChange, Report, Version, bridge_lines
from clinical_scd2.wording.amounts import amount_text, decimals, difference

PAGE_LIMITS = ListLimits(rows=20_000, cells=400_000, items=2_000)
_STYLES = ("page", "figures", "study", "narrow", "print")
_SCRIPTS = ("common", "money", "address", "pager", "total", "chart", "bridge", "search", "studies", "timeline", "start")
MAX_LISTED_COLUMNS = 2
_MASTER_ACTIONS = {"open": "Opening values", "enter": "Entered the master", "leave": "Left the master"}


def render_page(report: Report) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    pages.filters.update(label=words.label, day=words.day, amount=amount_text, text=words.as_text)
    pages.filters.update(
        counted=counted, key=words.key_text, moment=lambda at: words.moment(at, report.config.timezone)
    )
    script = _bundled("scripts", _SCRIPTS, "js")
    return pages.get_template("page.html").render(
        report=report,
        words=words,
        difference=difference,
        shown=_shown,
        periods=_periods(report),
        listed={version.key for version in report.versions},
        data=_script_data(report),
        style=_bundled("styles", _STYLES, "css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _bundled(folder: str, names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((files(__package__) / folder / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)


def _script_data(report: Report) -> dict[str, Any]:
    """Return what the page's script is given. Amounts are exact text."""
    others = [name for name in report.columns if name not in (*report.config.keys, *report.compared)]
    columns = [*report.compared, *others]
    described = [name for name in dict.fromkeys([*report.breakdowns, *report.compared]) if name not in report.additive]
    behind = list(bridge_lines(report))
    count = {
        "name": "",
        "label": "Studies in force",
        "decimals": 0,
        "totals": [str(each.studies) for each in report.days],
    }
    return {
        "keyLabel": " / ".join(map(words.label, report.config.keys)),
        "columns": [{"label": words.label(name), "number": is_numeric(report.columns[name])} for name in columns],
        "listed": [columns.index(name) for name in described[:MAX_LISTED_COLUMNS]],
        "start": str(report.start),
        "firstSeen": str(report.first_seen),
        "closed": list(map(str, report.closed_days)),
        "days": [str(each.day) for each in report.days],
        "measures": [*(_measure(report, name, behind) for name in report.additive), count],
        "legs": words.LEGS,
        "tags": words.STUDY_TAGS | words.CHANGE_TAGS,
        "studies": list(_studies(report, columns)),
    }


def _periods(report: Report) -> dict[tuple[date, date], str]:
    """Return the pairs of days that a reader is likely to want, with their names."""
    first, last = report.opening.day, report.as_of

    def eve(day: date) -> date:
        return day - timedelta(days=1) if day > first else first

    last_month = eve(last.replace(day=1))
    offered = [(day, last, "Since the close") for day in report.closed_days if day < last][-1:]
    offered += [
        (last_month, last, f"{last:%b %Y}"),
        (eve(last_month.replace(day=1)), last_month, f"{last_month:%b %Y}"),
        (eve(last.replace(month=1, day=1)), last, str(last.year)),
    ]
    return {(start, end): name for start, end, name in offered if start > first} | {(first, last): "All"}


def _measure(report: Report, name: str, behind: list[BridgeLine]) -> dict[str, Any]:
    """Return an additive column's totals and legs for each day, and the lines behind them."""
    place, kind = report.additive.index(name), report.columns[name]
    return {
        "name": name,
        "label": words.label(name),
        "decimals": decimals(kind) or 0,
        "place": report.compared.index(name),
        "totals": [amount_text(each.totals[place], kind) for each in report.days],
        "legs": {
            leg: [amount_text(each.legs[place][at], kind) for each in report.days] for at, leg in enumerate(words.LEGS)
        },
        "lines": [_line(line, kind) for line in behind if line.column == name],
    }


def _line(line: BridgeLine, kind: str) -> dict[str, str]:
    texts = {name: words.as_text(value) for name, value in line._asdict().items() if value and name != "column"}
    return texts | {"key": words.key_text(line.key), "amount": amount_text(line.amount, kind, signed=True)}


def _shown(report: Report, column: str, value: Any) -> str | None:
    """Spell a cell's value, or its text from the log. Only amounts get separators, which a year or a code must not."""
    if value is None:
        return None
    return amount_text(value, report.columns[column]) if column in report.additive else words.as_text(value)


def _studies(report: Report, columns: list[str]) -> Iterator[dict[str, Any]]:
    """Yield the listed studies by key, each with its last values in `columns` and its timeline."""
    changes: dict[TypedKey, list[LoggedChange]] = defaultdict(list)
    for change in report.changes:
        changes[change.key].append(change)
    remarks: dict[TypedKey, list[list[str]]] = defaultdict(list)
    for key, *remark in _remarks(report):
        remarks[key].append(remark)
    for key, group in groupby(report.versions, key=lambda version: version.key):
        versions = list(group)
        yield {
            "key": words.key_text(key),
            "values": [_shown(report, name, versions[-1].values[name]) for name in columns],
            "remarks": remarks[key],
            "timeline": _timeline(report, versions, changes[key]),
        }


def _remarks(report: Report) -> Iterator[tuple[Any, ...]]:
    """Yield a study's key, a tag and a sentence for each question, unbooked addition and value ahead."""
    for question in report.questions:
        yield question.key, "question", words.as_text(f"{question.question} ({question.id})")
    for each in report.unbooked:
        amount = amount_text(each.open, report.columns.get(each.column, ""), signed=True)
        since = f"since {words.day(each.date)}, {counted(each.days, 'day')}"
        yield each.key, "unbooked", f"{amount} to {words.label(each.column)} has waited for the master {since}."
    for cell in report.ahead:
        value = _shown(report, cell.column, cell.master_value) or "(empty)"
        yield cell.key, "ahead", f"The master still has {value} for {words.label(cell.column)}."


def _timeline(report: Report, versions: list[Version], changes: list[LoggedChange]) -> list[dict[str, Any]]:
    """Return one entry for each day on which a version began, the study left, or the log has something."""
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
    """Yield the number, the new value and any amount moved of each column that changed. At first, all did."""
    for number, name in enumerate(report.compared):
        new, text = version.values[name], _shown(report, name, version.values[name])
        if before is None:
            yield [number, text]
        elif text != _shown(report, name, before.values[name]):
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
    return _shown(report, column, change.new_value if change.value is None else change.value)


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
