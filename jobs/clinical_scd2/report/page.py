"""Lays out the report as one HTML file that needs no network, with the data from which its script draws."""

from base64 import b64encode
from datetime import date, timedelta
from decimal import Decimal
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from clinical_scd2.core.text import counted
from clinical_scd2.core.types import is_numeric
from clinical_scd2.report import words
from clinical_scd2.report.model import BridgeLine, CorrectedRow, Group, ListLimits, Report, bridge_lines
from clinical_scd2.report.timelines import shown, studies
from clinical_scd2.wording.amounts import amount_text, decimals, difference, total

PAGE_LIMITS = ListLimits(rows=50_000, cells=1_000_000, items=2_000)
_STYLES = ("page", "figures", "study", "narrow", "print")
_SCRIPTS = (
    "common",
    "money",
    "address",
    "pager",
    "total",
    "chart",
    "bridge",
    "states",
    "changes",
    "groups",
    "search",
    "studies",
    "timeline",
    "start",
)
MAX_LISTED_COLUMNS = 2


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
    script, data = _bundled("scripts", _SCRIPTS, "js"), _script_data(report)
    return pages.get_template("page.html").render(
        report=report,
        words=words,
        difference=difference,
        total=total,
        shown=shown,
        periods=_periods(report),
        listed={study["key"] for study in data["studies"]},
        panels=[_panel(report, name) for name in report.breakdowns],
        saves={each.batch: each for each in report.inputs if each.batch},
        successors={earlier: later for later, earlier in report.replaces.items()},
        corrections=_corrections(report),
        data=data,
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
    title = _title_column(report)
    described = [
        name for name in dict.fromkeys([*report.breakdowns, *report.compared]) if name not in (*report.additive, title)
    ]
    behind = list(bridge_lines(report))
    count = {
        "name": "",
        "label": "Studies in force",
        "decimals": 0,
        "totals": [str(each.studies) for each in report.days],
    }
    return {
        "keyLabel": " / ".join(map(words.label, report.config.keys)),
        "columns": [_column(report, name) for name in columns],
        "compared": len(report.compared),
        "title": columns.index(title) if title else None,
        "listed": [columns.index(name) for name in described[:MAX_LISTED_COLUMNS]],
        "start": str(report.start),
        "firstSeen": str(report.first_seen),
        "closed": list(map(str, report.closed_days)),
        "days": [str(each.day) for each in report.days],
        "measures": [*(_measure(report, name, behind) for name in report.additive), count],
        "legs": words.LEGS,
        "tags": words.STUDY_TAGS | words.change_tags(report),
        "studies": list(studies(report, columns)),
    }


def _column(report: Report, name: str) -> dict[str, Any]:
    kind = report.columns[name]
    flags = {"number": is_numeric(kind), "groups": name in report.breakdowns, "restless": name in report.restless}
    return {"label": words.label(name), "decimals": decimals(kind) or 0, "stamp": name in report.stamps, **flags}


def _title_column(report: Report) -> str | None:
    """Return the column that names the studies: the first whose values are mostly unlike, and of several words."""
    latest = list({version.key: version.values for version in report.versions}.values())
    texts = [name for name, kind in report.columns.items() if kind == "string" and name not in report.config.keys]
    for name in sorted(texts, key=lambda name: "title" not in name.lower()):
        phrases = {values[name] for values in latest if " " in (values[name] or "")}
        if len(phrases) > len(latest) / 2 and name not in report.breakdowns:
            return name
    return None


class Panel(NamedTuple):
    """A column's groups on each of several days, of which the last is the report's."""

    name: str
    values: list[str | None]
    days: dict[date, dict[str | None, Group]]
    sizes: dict[date, dict[str | None, Decimal]]  # the first additive column's totals, or else the numbers of studies
    highest: Decimal  # of the bars, each of which stacks a day's sizes above zero


def _panel(report: Report, name: str) -> Panel:
    dated = report.over_time.get(name, {}) | {report.as_of: report.breakdowns[name]}
    days = {day: {group.value: group for group in groups} for day, groups in dated.items()}
    sizes = {
        day: {each.value: (each.totals or [Decimal(each.studies)])[0] for each in groups}
        for day, groups in dated.items()
    }
    values = list(dict.fromkeys(value for groups in reversed(days.values()) for value in groups))
    return Panel(
        name, values, days, sizes, max(total(size for size in each.values() if size > 0) for each in sizes.values())
    )


def _corrections(report: Report) -> dict[str, list[CorrectedRow]]:
    found: dict[str, list[CorrectedRow]] = {}
    for row in report.corrections:
        found.setdefault(row.batch, []).append(row)
    return found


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
        "revalued": [
            [
                str(day),
                amount_text(amount, kind),
                [each.rate for each in report.rates if (each.date, each.column) == (day, name)],
            ]
            for (day, column), amount in sorted(report.revalued.items())
            if column == name
        ],
        "lines": [_line(line, kind) for line in behind if line.column == name],
    }


def _line(line: BridgeLine, kind: str) -> dict[str, str]:
    texts = {name: words.as_text(value) for name, value in line._asdict().items() if value and name != "column"}
    return texts | {"key": words.key_text(line.key), "amount": amount_text(line.amount, kind, signed=True)}
