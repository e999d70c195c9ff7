"""The workbook's first sheet: the two times, the totals and their bridge, where they stand, and a chart."""

from datetime import date
from itertools import count, pairwise

from xlsxwriter import Workbook

from clinical_scd2.report import formats, notes
from clinical_scd2.report.model.report import Report
from clinical_scd2.report.model.sums import difference
from clinical_scd2.report.standing import assurance
from clinical_scd2.report.workbook.sheet import INK, Amount, ReportSheet

_WARM = "#9a4a00"
_STEPS = "Chart steps"
_EXCEL_EPOCH = date(1899, 12, 30)


def fill_summary(book: Workbook, report: Report) -> None:
    sheet, rows = ReportSheet(book, "Summary"), count()
    sheet.cells.hide_gridlines(2)
    sheet.cells.set_portrait()
    sheet.cells.set_column(0, 0, 34)
    sheet.cells.set_column(1, 3 + len(report.additive), 26)

    def line(*values: object, **style: object) -> None:
        row = next(rows)
        for column, value in enumerate(values):
            sheet.put(row, column, value, **style)

    line(f"{formats.label(report.config.name)} history", bold=True, font_size=18, font_color=INK)
    line("As of", report.as_of)
    line(f"As known at ({report.config.timezone})", report.known_at)
    line("History", report.config.history)
    for note in (notes.assumption(report), *notes.omissions(report)):
        line(note, italic=True)
    line(f"To make it again: scd2 report FILE {notes.again(report)}", italic=True)

    def table(*names: str) -> None:
        line()
        sheet.heading(next(rows), names, "right")

    first, last = formats.day(report.start), formats.day(report.as_of)
    table("Total", first, last, "Change")
    types = [report.columns[name] for name in report.additive]
    measures = [*map(formats.label, report.additive), "Studies in force"]
    opening, closing = ([*each.totals, each.studies] for each in (report.on(report.start), report.closing))
    for name, kind, old, new in zip(measures, [*types, "int"], opening, closing, strict=True):
        line(name, *(Amount(value, kind) for value in (old, new, difference(new, old))))

    if bridges := [report.bridge(name) for name in report.additive]:
        table("Why the total moved", *measures[:-1])
        line(f"Total on {first}", *map(Amount, (each.opening for each in bridges), types), bold=True)
        for place, name in enumerate(notes.LEGS.values()):
            line(name, *map(Amount, (each.legs[place] for each in bridges), types))
        line(f"Total on {last}", *map(Amount, (each.closing for each in bridges), types), bold=True, top=1)

    table(f"Where it stands on {last}", "", "", "")
    for point in assurance(report):
        row, style = next(rows), {"bold": True, "font_color": _WARM} if point.needs_a_look else {}
        sheet.put(row, 0, point.name, **style)
        sheet.put(row, 1, point.value, align="right", **style)
        sheet.put(row, 2, point.detail, indent=1)

    if report.unbooked:
        table("Unbooked, by age", "Additions", *measures[:-1])
        for age in report.ages():
            line(age.name, Amount(age.additions, "int"), *map(Amount, age.totals, types))

    for name, groups in report.breakdowns.items():
        table(formats.label(name), "Studies", *measures[:-1])
        for value, studies, totals in groups:
            line("(empty)" if value is None else value, Amount(studies, "int"), *map(Amount, totals, types))
        everything = map(Amount, report.closing.totals, types)
        line("All", Amount(report.closing.studies, "int"), *everything, bold=True, top=1)

    sheet.cells.insert_chart(next(rows) + 1, 0, _chart(book, report))


def _chart(book: Workbook, report: Report) -> object:
    """The first additive column over time, else the number of studies."""
    # Excel has no step chart, so a hidden sheet holds the two corners of each step.
    corners = [(each.day, each.totals[0] if report.additive else each.studies) for each in report.days]
    corners = sorted([*((new[0], old[1]) for old, new in pairwise(corners)), *corners], key=lambda corner: corner[0])
    title = formats.label(report.additive[0]) if report.additive else "Studies in force"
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
