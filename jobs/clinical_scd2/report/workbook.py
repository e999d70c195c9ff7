"""Lays out the report as an Excel workbook: a summary with a chart, and then one filtered list on each sheet."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from io import BytesIO
from itertools import count, pairwise
from typing import Any
from zoneinfo import ZoneInfo

from xlsxwriter import Workbook

from clinical_scd2.core.grain import Grain
from clinical_scd2.frames.columns import Axis
from clinical_scd2.queries.approvals import APPROVAL_FIELDS
from clinical_scd2.queries.cells import ValueAhead
from clinical_scd2.queries.decisions import ListedAnswer, ListedRate, ListedRekey
from clinical_scd2.queries.inputs import INPUT_FIELDS
from clinical_scd2.report import words
from clinical_scd2.report.chart_sheets import list_differences, list_groups
from clinical_scd2.report.collect import as_reported, localized
from clinical_scd2.report.model import BridgeLine, Legs, ListLimits, LoggedChange, Report, Version, bridge_lines
from clinical_scd2.report.sheet import INK, Amount, ReportSheet
from clinical_scd2.wording.amounts import difference, total

WORKBOOK_LIMITS = ListLimits(rows=100_000, cells=2_000_000, items=100_000, differences=100_000)
_AMOUNTS = ("value", "old_value", "new_value", "amount", "open")
_QUESTION_FIELDS = ("key", "id", "column", "date", "amount", "question", "kind")
_UNBOOKED_FIELDS = (
    "key",
    "id",
    "column",
    "date",
    "amount",
    "open",
    "days",
    "file",
    "cell",
    "reason",
    "requested_by",
    "awaits_study",
)
_CORRECTED_FIELDS = ("file", "saved_at", "change", "date", "column", "op", "value", "cell", "reason", "requested_by")
_WARM = "#9a4a00"
_STEPS = "Chart steps"
_EXCEL_EPOCH = date(1899, 12, 30)


def render_workbook(report: Report) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        # With no clock in it, the same report is the same file.
        book.set_properties({"title": f"{words.label(report.config.name)} history", "created": report.known_at})
        _fill_summary(book, report)
        keys, most = report.config.keys, report.limits.items

        def keyed(name: str, fields: Sequence[str], records: Iterable[Any], totals: bool = False) -> None:
            """Add a sheet of records that begin with a key. Amounts of different columns get no total."""
            rows = [_keyed_row(report, record, fields[1:]) for record in records]
            ReportSheet(book, name).listing([*keys, *fields[1:]], rows, totals and len(report.additive) == 1)

        if report.additive:
            keyed("Bridge", BridgeLine._fields, _whole_legs(report), totals=True)
            keyed("Questions", _QUESTION_FIELDS, report.questions[:most], totals=True)
            keyed("Unbooked", _UNBOOKED_FIELDS, report.unbooked[:most], totals=True)
        list_differences(book, report)
        list_groups(book, report)

        columns = [*keys, *(name for name in report.columns if name not in keys)]
        in_force = [[*_values(report, each), each.start] for each in report.versions if each.end > report.as_of]
        ReportSheet(book, "Studies").listing([*columns, "effective_start_date"], in_force, totals=True)
        _list_versions(ReportSheet(book, "Versions"), report, columns)

        keyed(
            "Changes", LoggedChange.columns(report.config), localized(report.changes, ZoneInfo(report.config.timezone))
        )
        keyed("Ahead of master", ValueAhead._fields, report.ahead)
        _list_days(ReportSheet(book, "Over time"), report)
        keyed("Answers", ListedAnswer._fields[:-1], report.answers[-most:])
        _list_decisions(book, report)
        _list_closes(ReportSheet(book, "Closes"), report)
        ReportSheet(book, "Files").listing(INPUT_FIELDS, [file[: len(INPUT_FIELDS)] for file in report.inputs[:most]])
        _list_corrections(ReportSheet(book, "Corrections"), report)
        tags = [("Changes", words.change_tags(report)), ("Files", words.FILE_TAGS)]
        meanings = [[sheet, *tag] for sheet, each in tags for tag in each.items()]
        ReportSheet(book, "Statuses").listing(["sheet", "status", "meaning"], meanings)
    return content.getvalue()


def _typed(report: Report, column: str | None, value: Any) -> Any:
    """Mark the value of an additive column as an amount."""
    return Amount(value, report.columns[column]) if column and column in report.additive else value


def _values(report: Report, version: Version) -> list[Any]:
    return [*version.key, *(_typed(report, name, value) for name, value in version.values.items())]


def _keyed_row(report: Report, record: Any, fields: Sequence[str]) -> list[Any]:
    values = ((getattr(record, name), name in _AMOUNTS) for name in fields)
    return [*record.key, *(_typed(report, record.column, value) if is_amount else value for value, is_amount in values)]


def _whole_legs(report: Report) -> list[BridgeLine]:
    """Return each leg's lines, the largest first. Where they are cut short, one more line makes the leg whole."""
    between = [line for line in bridge_lines(report) if line.date > report.start]
    between.sort(key=lambda line: -abs(line.amount))
    no_key, rows = (None,) * len(report.config.keys), []
    for column in report.additive:
        for leg, whole in report.bridge(column).legs._asdict().items():
            listed = [line for line in between if (line.column, line.leg) == (column, leg)]
            rows += listed
            if rest := difference(whole, total(line.amount for line in listed)):
                rows.append(BridgeLine(no_key, report.as_of, column, leg, rest, None, None, None, "All others", None))
    return rows


def _list_versions(sheet: ReportSheet, report: Report, columns: Sequence[str]) -> None:
    """List the versions with no totals, which would count a study's amounts again and again."""
    zone, bounds, rows = ZoneInfo(report.config.timezone), Axis.of(Grain(report.config.grain)).bounds, []
    for each in report.versions:
        span = (each.start, each.end, each.start_at, each.end_at)[: len(bounds)]
        rows.append([*_values(report, each), *as_reported(span, zone)])
    sheet.listing([*columns, *bounds], rows)


def _list_days(sheet: ReportSheet, report: Report) -> None:
    types = [report.columns[name] for name in report.additive]
    rows = []
    for day, studies, totals, legs in report.days:
        moves = [Amount(leg, kind) for each, kind in zip(legs, types, strict=True) for leg in each]
        rows.append([day, studies, *map(Amount, totals, types), *moves])
    legs_names = [f"{name} {leg}" for name in report.additive for leg in Legs._fields]
    sheet.listing(["date", "studies", *report.additive, *legs_names], rows)


def _list_decisions(book: Workbook, report: Report) -> None:
    kind = report.columns[report.additive[0]] if report.additive else "int"
    approvals = [each._replace(effect=Amount(each.effect, kind)) for each in report.approvals[-report.limits.items :]]  # type: ignore[arg-type]
    ReportSheet(book, "Approvals").listing(APPROVAL_FIELDS, approvals)
    ReportSheet(book, "Rates").listing(
        ListedRate._fields, [(*each[:2], Decimal(each.rate), *each[3:]) for each in report.rates]
    )
    rekeys = [(words.key_text(each.old), words.key_text(each.new), *each[2:]) for each in report.rekeys]
    ReportSheet(book, "Re-keys").listing(ListedRekey._fields, rekeys)


def _list_corrections(sheet: ReportSheet, report: Report) -> None:
    saves, rows = {each.batch: each for each in report.inputs}, []
    for row in (each for each in report.corrections if each.batch in saves):
        save, change = saves[row.batch], "taken out" if row.is_removed else "put in"
        edit = (
            row.date,
            row.column,
            row.op,
            _typed(report, row.column, row.value),
            row.cell,
            row.reason,
            row.requested_by,
        )
        rows.append([*row.key, save.name, save.recorded_at, change, *edit])
    sheet.listing([*report.config.keys, *_CORRECTED_FIELDS], rows)


def _list_closes(sheet: ReportSheet, report: Report) -> None:
    rows = []
    for close in report.closes:
        totals = [_typed(report, name, close.totals.get(name)) for name in report.additive]
        restated = [_typed(report, name, report.restated(close, name)) for name in report.additive]
        status = "reopened" if close.reopened else "closed"
        rows.append([close.day, status, *totals, *restated, close.at, close.by, close.reason, close.seal])
    amounts = [*report.additive, *(f"{name} restated by" for name in report.additive)]
    sheet.listing(["day", "status", *amounts, "closed_at", "closed_by", "reason", "seal"], rows)


def _fill_summary(book: Workbook, report: Report) -> None:
    """Write the first sheet: the report's two times, the totals, their bridge, the key facts and a chart."""
    sheet, rows = ReportSheet(book, "Summary"), count()
    sheet.cells.hide_gridlines(2)
    sheet.cells.set_portrait()
    sheet.cells.set_column(0, 0, 38)
    sheet.cells.set_column(1, 3 + len(report.additive), 26)

    def line(*values: object, **style: object) -> None:
        row = next(rows)
        for column, value in enumerate(values):
            sheet.put(row, column, value, **style)

    line(f"{words.label(report.config.name)} history", bold=True, font_size=18, font_color=INK)
    line("As of", report.as_of)
    line(f"As known at ({report.config.timezone})", report.known_at)
    line("History", report.config.history)
    for note in (words.assumption(report), *words.omissions(report)):
        line(note, italic=True)
    line(f"To make it again: scd2 report FILE {words.repeat_options(report)}", italic=True)

    def table(*names: str) -> None:
        line()
        sheet.heading(next(rows), names, "right")

    first, last = words.day(report.start), words.day(report.as_of)
    table("Total", first, last, "Change")
    types = [report.columns[name] for name in report.additive]
    measures = [*map(words.label, report.additive), "Studies in force"]
    opening, closing = ([*each.totals, each.studies] for each in (report.on(report.start), report.closing))
    for name, kind, old, new in zip(measures, [*types, "int"], opening, closing, strict=True):
        line(name, *(Amount(value, kind) for value in (old, new, difference(new, old))))

    if bridges := [report.bridge(name) for name in report.additive]:
        table("Why the total moved", *measures[:-1])
        line(f"Total on {first}", *map(Amount, (each.opening for each in bridges), types), bold=True)
        for place, name in enumerate(words.LEGS.values()):
            line(name, *map(Amount, (each.legs[place] for each in bridges), types))
        if any(revalued := list(map(report.revalued_since_start, report.additive))):
            rates = ", ".join(each.rate for each in report.rates if each.date > report.start)
            line("    of which revalued", *map(Amount, revalued, types), f"at {rates}", italic=True)
        line(f"Total on {last}", *map(Amount, (each.closing for each in bridges), types), bold=True, top=1)

    for tie in report.ties:
        table(f"The tie to the master on {last}", words.label(tie.column))
        *steps, (name, amount) = words.tie_steps(tie)
        for step, part in steps:
            line(step, Amount(part, report.columns[tie.column]))
        line(name, Amount(amount, report.columns[tie.column]), bold=True, top=1)

    table(f"Where it stands on {last}", "", "", "")
    for fact in words.key_facts(report):
        row, style = next(rows), {"bold": True, "font_color": _WARM} if fact.needs_a_look else {}
        sheet.put(row, 0, fact.name, **style)
        sheet.put(row, 1, fact.value, align="right", **style)
        sheet.put(row, 2, fact.detail, indent=1)

    if report.unbooked:
        table("Unbooked, by age", "Additions", *measures[:-1])
        for age in report.ages():
            line(age.name, Amount(age.additions, "int"), *map(Amount, age.totals, types))

    for name, groups in report.breakdowns.items():
        table(words.label(name), "Studies", *measures[:-1])
        for value, studies, totals in groups:
            line("(empty)" if value is None else value, Amount(studies, "int"), *map(Amount, totals, types))
        everything = map(Amount, report.closing.totals, types)
        line("All", Amount(report.closing.studies, "int"), *everything, bold=True, top=1)

    sheet.cells.insert_chart(next(rows) + 1, 0, _chart(book, report))


def _chart(book: Workbook, report: Report) -> object:
    """Return a chart of the first additive column over time, or else of the number of studies."""
    # Excel has no step chart, so a hidden sheet holds the two corners of each step.
    corners = [(each.day, each.totals[0] if report.additive else each.studies) for each in report.days]
    corners = sorted([*((new[0], old[1]) for old, new in pairwise(corners)), *corners], key=lambda corner: corner[0])
    title = words.label(report.additive[0]) if report.additive else "Studies in force"
    steps = ReportSheet(book, _STEPS)
    steps.listing(["date", title], [(day, float(value)) for day, value in corners])
    steps.cells.hide()

    chart = book.add_chart({"type": "scatter", "subtype": "straight"})
    days, values = ([_STEPS, 1, column, len(corners), column] for column in (0, 1))
    chart.add_series({"categories": days, "values": values, "line": {"color": "#1f6fb2", "width": 2}})
    chart.set_title({"name": [_STEPS, 0, 1], "name_font": {"size": 12, "color": INK}})
    first, last = ((each.day - _EXCEL_EPOCH).days for each in (report.opening, report.closing))
    chart.set_x_axis({"num_format": "d mmm yyyy", "min": first, "max": last + 1, "label_position": "low"})
    chart.set_y_axis({"num_format": "#,##0", "major_gridlines": {"visible": True, "line": {"color": "#e3e8ee"}}})
    chart.set_legend({"none": True})
    chart.set_size({"width": 800, "height": 320})
    return chart
