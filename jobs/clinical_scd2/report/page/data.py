"""What the page's script is given. Amounts are exact text."""

from datetime import date, timedelta
from typing import Any

from clinical_scd2.core.types import is_numeric
from clinical_scd2.report import formats, notes
from clinical_scd2.report.model.lines import Line, lines
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.page.timeline import studies

MAX_LISTED_COLUMNS = 2


def script_data(report: Report) -> dict[str, Any]:
    others = [name for name in report.columns if name not in (*report.config.keys, *report.compared)]
    columns = [*report.compared, *others]
    described = [name for name in dict.fromkeys([*report.breakdowns, *report.compared]) if name not in report.additive]
    behind = list(lines(report))
    count = {
        "name": "",
        "label": "Studies in force",
        "decimals": 0,
        "totals": [str(each.studies) for each in report.days],
    }
    return {
        "keyLabel": " / ".join(map(formats.label, report.config.keys)),
        "columns": [{"label": formats.label(name), "number": is_numeric(report.columns[name])} for name in columns],
        "listed": [columns.index(name) for name in described[:MAX_LISTED_COLUMNS]],
        "start": str(report.start),
        "firstSeen": str(report.first_seen),
        "closed": list(map(str, report.closed_days)),
        "days": [str(each.day) for each in report.days],
        "measures": [*(_measure(report, name, behind) for name in report.additive), count],
        "legs": notes.LEGS,
        "tags": notes.STUDY_TAGS | notes.CHANGE_TAGS,
        "studies": list(studies(report, columns)),
    }


def periods(report: Report) -> dict[tuple[date, date], str]:
    """The pairs of days that a reader is likely to want, with their names."""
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


def _measure(report: Report, name: str, behind: list[Line]) -> dict[str, Any]:
    place, kind = report.additive.index(name), report.columns[name]
    return {
        "name": name,
        "label": formats.label(name),
        "decimals": formats.decimals(kind) or 0,
        "place": report.compared.index(name),
        "totals": [formats.amount(each.totals[place], kind) for each in report.days],
        "legs": {
            leg: [formats.amount(each.legs[place][at], kind) for each in report.days]
            for at, leg in enumerate(notes.LEGS)
        },
        "lines": [_line(line, kind) for line in behind if line.column == name],
    }


def _line(line: Line, kind: str) -> dict[str, str]:
    texts = {name: formats.as_text(value) for name, value in line._asdict().items() if value and name != "column"}
    return texts | {"key": formats.key_text(line.key), "amount": formats.amount(line.amount, kind, signed=True)}
