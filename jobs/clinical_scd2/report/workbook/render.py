"""The report as an Excel workbook: a summary, then one filtered list a sheet."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

from xlsxwriter import Workbook

from clinical_scd2.report import formats, notes
from clinical_scd2.report.model.lines import Line, lines
from clinical_scd2.report.model.records import Ahead, Change, Input, Legs, Question, Unbooked, Version
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.model.sums import difference, total
from clinical_scd2.report.workbook.sheet import Amount, ReportSheet
from clinical_scd2.report.workbook.summary import fill_summary

_AMOUNTS = ("value", "old_value", "new_value", "amount", "open")


def render_workbook(report: Report) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        # With no clock in it, the same report is the same file.
        book.set_properties({"title": f"{formats.label(report.config.name)} history", "created": report.known_at})
        fill_summary(book, report)
        keys, most = report.config.keys, report.limits.items

        def keyed(name: str, fields: Sequence[str], records: Iterable[Any], totals: bool = False) -> None:
            # Amounts of different columns are not to be summed.
            rows = [_keyed_row(report, record) for record in records]
            ReportSheet(book, name).listing([*keys, *fields[1:]], rows, totals and len(report.additive) == 1)

        if report.additive:
            keyed("Bridge", Line._fields, _bridge_lines(report), totals=True)
            keyed("Questions", Question._fields, report.questions[:most], totals=True)
            keyed("Unbooked", Unbooked._fields, report.unbooked[:most], totals=True)

        columns = [*keys, *(name for name in report.columns if name not in keys)]
        in_force = [[*_values(report, each), each.start] for each in report.versions if each.end > report.as_of]
        ReportSheet(book, "Studies").listing([*columns, "effective_start_date"], in_force, totals=True)
        # No totals here: a study's versions would count its amounts again and again.
        versions = [[*_values(report, each), each.start, each.end] for each in report.versions]
        ReportSheet(book, "Versions").listing([*columns, "effective_start_date", "effective_end_date"], versions)

        keyed("Changes", Change._fields, report.changes)
        keyed("Ahead of master", Ahead._fields, report.ahead)
        _list_days(ReportSheet(book, "Over time"), report)
        _list_closes(ReportSheet(book, "Closes"), report)
        ReportSheet(book, "Files").listing(Input._fields, report.inputs[:most])
        tags = [("Changes", notes.CHANGE_TAGS), ("Files", notes.FILE_TAGS)]
        meanings = [[sheet, *tag] for sheet, each in tags for tag in each.items()]
        ReportSheet(book, "Statuses").listing(["sheet", "status", "meaning"], meanings)
    return content.getvalue()


def _typed(report: Report, column: str | None, value: Any) -> Any:
    return Amount(value, report.columns[column]) if column and column in report.additive else value


def _values(report: Report, version: Version) -> list[Any]:
    return [*version.key, *(_typed(report, name, value) for name, value in version.values.items())]


def _keyed_row(report: Report, record: Any) -> list[Any]:
    fields = list(record._asdict().items())[1:]
    return [
        *record.key,
        *(_typed(report, record.column, value) if name in _AMOUNTS else value for name, value in fields),
    ]


def _bridge_lines(report: Report) -> list[Line]:
    """Each leg's lines, the largest first. Where they are cut short, one more makes the leg whole."""
    between = sorted((line for line in lines(report) if line.date > report.start), key=lambda line: -abs(line.amount))
    no_key, rows = (None,) * len(report.config.keys), []
    for column in report.additive:
        for leg, whole in report.bridge(column).legs._asdict().items():
            listed = [line for line in between if (line.column, line.leg) == (column, leg)]
            rows += listed
            if rest := difference(whole, total(line.amount for line in listed)):
                rows.append(Line(no_key, report.as_of, column, leg, rest, None, None, None, "All others", None))
    return rows


def _list_days(sheet: ReportSheet, report: Report) -> None:
    types = [report.columns[name] for name in report.additive]
    rows = []
    for day, studies, totals, legs in report.days:
        moves = [Amount(leg, kind) for each, kind in zip(legs, types, strict=True) for leg in each]
        rows.append([day, studies, *map(Amount, totals, types), *moves])
    legs_names = [f"{name} {leg}" for name in report.additive for leg in Legs._fields]
    sheet.listing(["date", "studies", *report.additive, *legs_names], rows)


def _list_closes(sheet: ReportSheet, report: Report) -> None:
    rows = []
    for close in report.closes:
        totals = [_typed(report, name, close.totals.get(name)) for name in report.additive]
        restated = [_typed(report, name, report.restated(close, name)) for name in report.additive]
        status = "reopened" if close.reopened else "closed"
        rows.append([close.day, status, *totals, *restated, close.at, close.by, close.reason, close.seal])
    amounts = [*report.additive, *(f"{name} restated by" for name in report.additive)]
    sheet.listing(["day", "status", *amounts, "closed_at", "closed_by", "reason", "seal"], rows)
