"""The report as an Excel workbook: a summary, then one filtered list a sheet."""

from io import BytesIO
from typing import Any

from xlsxwriter import Workbook

from clinical_scd2.report import wording
from clinical_scd2.report.model import Change, Report, Version
from clinical_scd2.report.sheet import Amount, Sheet
from clinical_scd2.report.summary_sheet import fill_summary

_LOGGED_VALUES = ("value", "old_value", "new_value")


def render_workbook(report: Report) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"title": f"{wording.label(report.spec.name)} history"})
        fill_summary(book, report)
        keys = report.spec.keys
        columns = [*keys, *(name for name in report.columns if name not in keys)]

        in_force = [[*_values(report, each), each.start] for each in report.versions if each.end > report.as_of]
        Sheet(book, "Studies").listing([*columns, "effective_start_date"], in_force, totals=True)

        # No totals here: a study's versions would count its amounts again and again.
        versions = [[*_values(report, each), each.start, each.end] for each in report.versions]
        Sheet(book, "Versions").listing([*columns, "effective_start_date", "effective_end_date"], versions)

        changes = [_change_row(report, change) for change in report.changes]
        Sheet(book, "Changes").listing([*keys, *Change._fields[1:]], changes)

        names = [*keys, "column", "master_value", "history_value", "difference", "since"]
        Sheet(book, "Ahead of master").listing(names, _ahead_rows(report))

        types = [report.columns[name] for name in report.additive]
        days = [[each.day, each.studies, *map(Amount, each.totals, types)] for each in report.days]
        Sheet(book, "Over time").listing(["date", "studies", *report.additive], days)
    return content.getvalue()


def _typed(report: Report, column: str | None, value: Any) -> Any:
    return Amount(value, report.columns[column]) if column and column in report.additive else value


def _values(report: Report, version: Version) -> list[Any]:
    return [*version.key, *(_typed(report, name, value) for name, value in version.values.items())]


def _change_row(report: Report, change: Change) -> list[Any]:
    amounts = {name: _typed(report, change.column, getattr(change, name)) for name in _LOGGED_VALUES}
    return [*change.key, *change._replace(**amounts)[1:]]


def _ahead_rows(report: Report) -> list[list[Any]]:
    rows = []
    for cell in report.ahead:
        values = [
            _typed(report, cell.column, each) for each in (cell.master_value, cell.history_value, report.gap(cell))
        ]
        rows.append([*cell.key, cell.column, *values, cell.since])
    return rows
