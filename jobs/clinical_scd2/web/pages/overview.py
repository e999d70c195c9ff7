"""The first page: the total, how it ties to the master, and what waits for whom."""

import datetime as dt
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from clinical_scd2.queries.tie import tie
from clinical_scd2.queries.totals import period_ends, totals
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.approvals import obstacle_to, who_decides
from clinical_scd2.web.pages.visit import Visit

_LATEST_COMMITS = 6
_TREND_DAYS = 365


class Trend(NamedTuple):
    """A total over time, as an SVG path in a square of 100."""

    path: str
    since: dt.date
    first: Decimal


def show(visit: Visit) -> PageResult:
    view, index = visit.view, visit.index
    ties = view.kept("tie", lambda: tie(view.published, visit.today))
    signed = next((days.close for days in reversed(index.closed) if days.close.day == days.through), None)
    return visit.page(
        "overview.html",
        ties=ties,
        trends=view.kept("trends", lambda: _trends(visit)),
        signed=signed,
        questions=view.open_questions,
        deciders=who_decides(visit.config, index.waiting[0]) if index.waiting else "",
        for_you=sum(not obstacle_to(visit, each, approves=True) for each in index.waiting),
        month_end=visit.today.replace(day=1) - dt.timedelta(days=1),
        latest=index.commits[: -_LATEST_COMMITS - 1 : -1],
    )


def report(visit: Visit) -> PageResult:
    def written() -> bytes:
        with TemporaryDirectory() as folder:
            visit.dimension.report(file := Path(folder, "report.html"), *days)
            return file.read_bytes()

    days = (visit.day("to"), None, visit.day("from")) if visit.text("to") else ()
    return PageResult(written(), has_own_policy=True)


def warm_up(visit: Visit) -> PageResult:
    """Start the engine and load what a first visitor would wait for."""
    import_module("clinical_scd2.readers.formats.xlsx.book")
    return show(visit)


def _trends(visit: Visit) -> dict[str, Trend]:
    """Return the trend of each total that has moved since the master was first seen, for at most a year."""
    published, today = visit.view.published, visit.today
    since = max(published.replay.index.states[0].date, today - dt.timedelta(days=_TREND_DAYS))
    if not published.additive or since >= today:
        return {}
    rows = totals(published.daily, published.additive, period_ends(since, today, "day"), None).collect()
    trends = {}
    for column in published.additive:
        amounts = [row["total"] for row in rows if row["column"] == column]
        if span := max(amounts) - (low := min(amounts)):
            heights = [f"{96 - (amount - low) / span * 80:.1f}" for amount in amounts]
            steps = (
                f"H{at / len(heights) * 100:.2f}V{y}" for at, y in enumerate(heights) if at and y != heights[at - 1]
            )
            trends[column] = Trend(f"M0 {heights[0]}{''.join(steps)}H100", since, amounts[0])
    return trends
