"""Writes typed cells and filtered lists into a worksheet. Users' text never becomes a formula, a link or markup."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range

from clinical_scd2.report.words import as_text
from clinical_scd2.wording.amounts import as_number, decimals, total

INK = "#14304f"
MAX_CELL_LENGTH = 32_767
EXCEL_DIGITS = 15
_CUT = " [cut: too long for Excel]"
# Excel has no day before 1900, and counts a 29 February in that year.
_FIRST_EXCEL_DAY = date(1900, 3, 1).toordinal()


class Amount(NamedTuple):
    """A value of an additive column, which is always a number, so that it can be summed."""

    value: Any
    spark_type: str


class ReportSheet:
    def __init__(self, book: Workbook, name: str) -> None:
        self.cells = book.add_worksheet(name)
        self.cells.set_landscape()
        self.cells.fit_to_pages(1, 0)
        self._format = cache(lambda **style: book.add_format(style))

    def put(self, row: int, column: int, value: Any, **style: Any) -> None:
        """Write a value in its own type, or as text if Excel would alter it."""
        if isinstance(value, Amount):
            self._put_amount(row, column, value, style)
        elif isinstance(value, bool):
            self.cells.write_boolean(row, column, value, self._format(**style))
        elif isinstance(value, date) and value.toordinal() >= _FIRST_EXCEL_DAY:
            pattern = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"
            self.cells.write_datetime(row, column, value, self._format(num_format=pattern, align="left", **style))
        elif isinstance(value, int | float | Decimal) and _fits_excel(value):
            self.cells.write_number(row, column, value, self._format(**style))
        elif value is not None:
            self._put_text(row, column, as_text(value), style)

    def heading(self, row: int, names: Sequence[str], align: str = "left") -> None:
        """Write a row of names. All but the first take `align`."""
        for column, name in enumerate(names):
            self.put(row, column, name, bold=True, font_color="white", bg_color=INK, align=align if column else "left")

    def listing(self, names: Sequence[str], rows: Sequence[Sequence[Any]], totals: bool = False) -> None:
        """Fill the sheet with a filtered list. Totals stand above it, where they follow the filter."""
        top = 1 if totals else 0
        self.heading(top, names)
        for number, row in enumerate(rows, start=top + 1):
            for column, value in enumerate(row):
                self.put(number, column, value)
        for column, name in enumerate(names):
            longest = max([len(name), *(_width(row[column]) for row in rows[:500])])
            self.cells.set_column(column, column, min(longest + 4, 50))
        self.cells.autofilter(top, 0, top + len(rows), len(names) - 1)
        self.cells.freeze_panes(top + 1, 1)
        self.cells.repeat_rows(top)
        if totals:
            self._put_totals(rows)

    def _put_totals(self, rows: Sequence[Sequence[Any]]) -> None:
        self.put(0, 0, "Total of rows shown", bold=True)
        self.cells.set_column(0, 0, 24)
        for column, first in enumerate(rows[0] if rows else []):
            if isinstance(first, Amount):
                formula = f"=SUBTOTAL(109,{xl_range(2, column, len(rows) + 1, column)})"
                result = total(row[column].value for row in rows if isinstance(row[column], Amount))
                style = self._format(num_format=_amount_pattern(first.spark_type), bold=True)
                self.cells.write_formula(0, column, formula, style, result)

    def _put_amount(self, row: int, column: int, amount: Amount, style: dict[str, Any]) -> None:
        if (number := as_number(amount.value)).is_finite():
            pattern = _amount_pattern(amount.spark_type)
            self.cells.write_number(row, column, number, self._format(num_format=pattern, **style))
        else:
            self.put(row, column, amount.value, **style)

    def _put_text(self, row: int, column: int, text: str, style: dict[str, Any]) -> None:
        if len(text) > MAX_CELL_LENGTH:
            text = text[: MAX_CELL_LENGTH - len(_CUT)] + _CUT
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for rich text's XML. In fragments, it is escaped.
            self.cells.write_rich_string(row, column, text[0], text[1], text[2:], self._format(**style))
        else:
            self.cells.write_string(row, column, text, self._format(**style))


def _width(value: Any) -> int:
    """Return the room that a value needs. An amount gets enough for a total, or Excel would show ####."""
    return max(len(str(value.value)) * 4 // 3, 16) if isinstance(value, Amount) else len(str(value))


def _fits_excel(number: float | Decimal) -> bool:
    exact = as_number(number)
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    return exact.is_finite() and (isinstance(number, float) or len(digits) <= EXCEL_DIGITS)


def _amount_pattern(spark_type: str) -> str:
    places = decimals(spark_type)
    fraction = "00####" if places is None else "0" * places
    return f"#,##0.{fraction}".rstrip(".") + "_)"
