"""The first page: the total, how it ties to the master, and what waits for whom."""

import datetime as dt
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from clinical_scd2.queries.tie import tie
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.approvals import obstacle_to, who_decides
from clinical_scd2.web.pages.visit import Visit

_LATEST_COMMITS = 6


def show(visit: Visit) -> PageResult:
    view, index = visit.view, visit.index
    ties = view.kept("tie", lambda: tie(view.published, visit.today))
    signed = next((days.close for days in reversed(index.closed) if days.close.day == days.through), None)
    return visit.page(
        "overview.html",
        ties=ties,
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
