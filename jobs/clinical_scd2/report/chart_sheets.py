"""Adds the workbook's sheets on what changed and on totals over time, each with its chart."""

from collections import Counter
from decimal import Decimal
from typing import Any

from xlsxwriter import Workbook

from clinical_scd2.core.types import is_numeric
from clinical_scd2.report import words
from clinical_scd2.report.model import CellDifference, Report, as_day
from clinical_scd2.report.sheet import INK, Amount, ReportSheet
from clinical_scd2.wording.amounts import total

_PICTURED = 15
_EMPTY = "(empty)"


def list_differences(book: Workbook, report: Report) -> None:
    """Add every difference between the report's two days, then the dates that moved, and the moves between groups."""
    keys = report.config.keys

    def typed(each: CellDifference) -> list[Any]:
        kind = report.columns.get(each.column, "")
        values = [Amount(text, kind) if is_numeric(kind) else as_day(text) or text for text in (each.old, each.new)]
        return [*each.key, each.column, *values, Amount(each.change, kind if is_numeric(kind) else "int"), each.kind]

    names = [*keys, *CellDifference._fields[1:]]
    ReportSheet(book, "Differences").listing(names, list(map(typed, report.differences)))

    changed = [each for each in report.differences if each.kind == "changed"]
    slips = [each for each in changed if each.change and as_day(each.old) and as_day(each.new)]
    if slips := [each for each in slips if each.column not in report.stamps]:
        slips.sort(key=lambda each: Decimal(each.change or 0).copy_abs(), reverse=True)
        rows = [typed(each)[:-1] for each in slips]
        _with_bars(book, "Slips", [*names[:-2], "days"], rows, 0, "Dates that moved, in days")

    moves = Counter((each.column, each.old, each.new) for each in changed if each.column in report.breakdowns)
    if moves:
        rows = [[name, f"{old or _EMPTY} → {new or _EMPTY}", count] for (name, old, new), count in moves.most_common()]
        _with_bars(book, "Moves", ["column", "move", "studies"], rows, 1, "Studies that moved")


def list_groups(book: Workbook, report: Report) -> None:
    """Add a table for each column that groups the studies, with a row for each day, and a chart."""
    if not report.breakdowns:
        return
    sheet, top = ReportSheet(book, "Groups over time"), 0
    measures = [*enumerate(report.additive), (None, "studies")]
    sheet.cells.set_column(0, 0, 44)
    sheet.cells.set_column(1, 200, 20)
    for name, latest in report.breakdowns.items():
        days = report.over_time.get(name, {}) | {report.as_of: latest}
        values = list(dict.fromkeys(group.value for groups in reversed(days.values()) for group in groups))
        for place, measure in measures:
            kind, title = (
                "int" if place is None else report.columns[measure],
                f"{words.label(measure)} by {words.label(name).lower()}",
            )
            sheet.heading(top, [title, *(value or _EMPTY for value in values), "All"], "right")
            for row, (day, groups) in enumerate(days.items(), top + 1):
                sizes = {each.value: Decimal(each.studies) if place is None else each.totals[place] for each in groups}
                for column, cell in enumerate(
                    [day, *(Amount(size, kind) for size in (*map(sizes.get, values), total(sizes.values())))]
                ):
                    sheet.put(row, column, cell)
            first, top = top, top + len(days) + 2
            if (place, measure) == measures[0]:
                sheet.cells.insert_chart(top, 0, _stacked(book, sheet.cells.name, first, len(days), len(values)))
                top += 17


def _stacked(book: Workbook, sheet: str, top: int, days: int, groups: int) -> object:
    chart = book.add_chart({"type": "column", "subtype": "stacked"})
    for column in range(1, groups + 1):
        dates, values = ([sheet, top + 1, at, top + days, at] for at in (0, column))
        chart.add_series({"name": [sheet, top, column], "categories": dates, "values": values, "gap": 40})
    chart.set_title({"name": [sheet, top, 0], "name_font": {"size": 12, "color": INK}})
    chart.set_x_axis({"text_axis": True, "num_format": "d mmm yyyy"})
    chart.set_y_axis({"num_format": "#,##0", "major_gridlines": {"visible": True, "line": {"color": "#e3e8ee"}}})
    chart.set_size({"width": 900, "height": 310})
    return chart


def _with_bars(book: Workbook, name: str, names: list[str], rows: list[list[Any]], label: int, title: str) -> None:
    """Add a list, and beside it a bar for the last column of its first rows, named by the column `label`."""
    sheet, last = ReportSheet(book, name), min(len(rows), _PICTURED)
    sheet.listing(names, rows)
    chart = book.add_chart({"type": "bar"})
    values = [name, 1, len(names) - 1, last, len(names) - 1]
    categories = [name, 1, label, last, label]
    bars = {"fill": {"color": "#3d8bcd"}, "gap": 40, "data_labels": {"value": True}}
    chart.add_series({"categories": categories, "values": values, **bars})
    chart.set_title({"name": title, "name_font": {"size": 12, "color": INK}})
    chart.set_x_axis({"visible": False, "major_gridlines": {"visible": False}})
    chart.set_y_axis({"reverse": True, "label_position": "low"})
    chart.set_legend({"none": True})
    chart.set_size({"width": 560, "height": 100 + 24 * last})
    sheet.cells.insert_chart(1, len(names) + 1, chart)
