"""The report as one HTML file that needs no network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from clinical_scd2.core.text import counted
from clinical_scd2.core.types import is_numeric
from clinical_scd2.report import timeline, wording
from clinical_scd2.report.model import Report, difference

MAX_LISTED_COLUMNS = 3


def render_page(report: Report) -> str:
    pages = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    pages.filters.update(label=wording.label, day=wording.day, amount=wording.amount, text=wording.as_text)
    pages.filters.update(counted=counted, key=timeline.key_text)
    # The list works before the much larger charting library has been parsed.
    scripts = [_asset("common.js"), _asset("timeline.js"), _asset("studies.js"), get_plotlyjs(), _asset("chart.js")]
    return pages.get_template("page.html").render(
        report=report,
        wording=wording,
        difference=difference,
        shown=timeline.shown,
        data=_script_data(report),
        style=_asset("page.css"),
        scripts=scripts,
        script_hashes=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _script_data(report: Report) -> dict[str, Any]:
    others = [name for name in report.columns if name not in (*report.spec.keys, *report.compared)]
    columns = [*report.compared, *others]
    listed = list(dict.fromkeys([*report.additive[:1], *report.breakdowns, *report.compared]))[:MAX_LISTED_COLUMNS]
    return {
        "keyLabel": " / ".join(map(wording.label, report.spec.keys)),
        "columns": [{"label": wording.label(name), "number": is_numeric(report.columns[name])} for name in columns],
        "listed": sorted(map(columns.index, listed), key=lambda place: columns[place] in report.additive),
        "hasAmounts": bool(report.additive),
        "firstSeen": str(report.first_seen),
        "days": [str(each.day) for each in report.days],
        "measures": _measures(report),
        "studies": list(timeline.studies(report, columns)),
    }


def _measures(report: Report) -> list[list[str]]:
    """The daily totals of each additive column, then the number of studies, as exact text."""
    totals = [
        [wording.amount(each.totals[number], report.columns[name]) for each in report.days]
        for number, name in enumerate(report.additive)
    ]
    return [*totals, [f"{each.studies:,}" for each in report.days]]


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
