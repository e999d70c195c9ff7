"""Makes the template: a workbook to fill in."""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any, NamedTuple

import xlsxwriter
from xlsxwriter.utility import xl_range_abs

from clinical_scd2.core.text import printable
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.formats.grid import MAX_ROWS, column_letters
from clinical_scd2.readers.values.cells import DATE_TYPES
from clinical_scd2.readers.values.numbers import bounds
from clinical_scd2.readers.workbook.headers import DETAILS, EFFECTIVE_DATE, NEW_STUDY, TRANSFER_TO
from clinical_scd2.readers.workbook.own_sheets import CHOICES, GUIDE_TITLE, STUDIES_HEADER_ROW, STUDIES_TITLE, checksum
from clinical_scd2.readers.workbook.row_reader import CLEAR
from clinical_scd2.readers.workbook.schema import WorkbookSchema

_GUIDE = (
    GUIDE_TITLE,
    "Give each study a row, and fill in only what changes. An empty cell changes nothing.",
    "A column marked (add) adds to the current amount. Type a negative number to subtract.",
    "To replace the amount instead, change (add) in the header to (set).",
    f"The other columns replace the current value. Type {CLEAR} to empty it.",
    f"Fill in {EFFECTIVE_DATE} only for a change that took effect before the workbook's date.",
    "The reason, who asked, the reference and who approved go to the audit log.",
    "Give each sum of money its own reference, such as an order number, so that it is never counted twice.",
    "To move an amount to another study, type it as a positive number, and that study under transfer_to.",
    "If the master does not have a study yet, choose yes under new_study. The row then waits for it.",
    "Extra columns are kept as notes. If one holds numbers, put (note) after its header.",
    "Do not hide, filter or merge rows that hold changes.",
    "Save the file with its date in the name, such as finance_2026-04-11.xlsx.",
    "To correct it later, save it again under the same name. A copy under a new name is refused.",
)


MAX_STUDIES_LISTED = 5_000


class StudyList(NamedTuple):
    """The keys and compared values in force on a `day`. One row more than is listed shows that there are more."""

    day: date
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


def template_bytes(schema: WorkbookSchema, studies: StudyList | None = None) -> bytes:
    """Return an .xlsx file with the sheets Changes and Guide, and Studies and Choices where there are any."""
    output = BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        changes, guide = book.add_worksheet("Changes"), book.add_worksheet("Guide")
        heading = book.add_format({"bold": True, "font_color": "white", "bg_color": "#1F3864", "num_format": "@"})
        if studies:
            _write_studies(book, heading, schema, studies)
        sources: dict[str, str | list[str]] = {**_write_choices(book, schema)}
        unused = (*schema.keys, *schema.compare_cols, *([] if schema.additive_cols else [TRANSFER_TO]))
        details = [name for name in DETAILS if name not in unused]
        sources |= {NEW_STUDY: ["yes"]} if NEW_STUDY in details else {}
        for at, name in enumerate([*schema.keys, *schema.compare_cols, *details]):
            type_ = "date" if name == EFFECTIVE_DATE and name in details else schema.types.get(name, "string")
            type_ = "string" if name in schema.keys else type_
            label = f"{name} (add)" if name in schema.additive_cols else name
            changes.set_column(at, at, max(len(label) + 4, 22), book.add_format({"num_format": _format_code(type_)}))
            changes.write_string(0, at, label, heading)
            if rule := _validation(f"{column_letters(at)}2", type_, sources.get(name), may_clear=name not in details):
                changes.data_validation(1, at, MAX_ROWS, at, rule)
        changes.freeze_panes(1, len(schema.keys))
        guide.hide_gridlines(2)
        guide.set_column(0, 0, 100)
        for row, line in enumerate([*_GUIDE, *_own_lines(schema)]):
            guide.write_string(row, 0, line, None if row else heading)
    return output.getvalue()


def _own_lines(schema: WorkbookSchema) -> Iterator[str]:
    """Yield the guide's lines that come from the configuration."""
    if schema.required:
        yield f"Every row needs: {', '.join(schema.required)}."
    if schema.currency:
        yield f"All amounts are in {schema.currency.upper()}."
    if schema.approval_above is not None:
        yield f"If a study's changes in a week exceed {schema.approval_above:,f}, the workbook waits for approval."


def _write_studies(book: xlsxwriter.Workbook, heading: Any, schema: WorkbookSchema, studies: StudyList) -> None:
    """List the studies. The headers differ from those of Changes, so that a copy is refused and doubles nothing."""
    sheet = book.add_worksheet("Studies")
    rows = [list(map(_listed, row)) for row in studies.rows[:MAX_STUDIES_LISTED]]
    sheet.write_string(0, 0, f"{STUDIES_TITLE} on {studies.day} {checksum(rows)}", book.add_format({"bold": True}))
    extent = f"Only the first {len(rows):,} are listed. " if len(studies.rows) > len(rows) else ""
    sheet.write_string(1, 0, f"{extent}This list is for looking up. Type changes on the sheet Changes.")
    for at, name in enumerate(studies.columns):
        code = "General" if name in schema.keys else _format_code(schema.types.get(name, "string"))
        sheet.set_column(at, at, max(len(name) + 10, 22), book.add_format({"num_format": code}))
        sheet.write_string(STUDIES_HEADER_ROW - 1, at, name if name in schema.keys else f"{name} (now)", heading)
    for number, row in enumerate(rows, STUDIES_HEADER_ROW):
        for at, value in ((at, value) for at, value in enumerate(row) if value != ""):
            (sheet.write_string if isinstance(value, str) else sheet.write_number)(number, at, value)
    sheet.freeze_panes(STUDIES_HEADER_ROW, len(schema.keys))
    sheet.autofilter(STUDIES_HEADER_ROW - 1, 0, STUDIES_HEADER_ROW - 1 + len(rows), len(studies.columns) - 1)
    sheet.protect(options={"autofilter": True, "format_columns": True})


def _listed(value: Any) -> str | float:
    """Return a value as a number where Excel holds it exactly, else as text."""
    if (
        type(value) in (int, float, Decimal)
        and abs(float(value)) < 1e15
        and Decimal(f"{float(value):.15g}") == Decimal(str(value))
    ):
        return float(value) + 0.0
    return "" if value is None else printable(str(value)[:250])


def _write_choices(book: xlsxwriter.Workbook, schema: WorkbookSchema) -> dict[str, str]:
    """Write each column's choices as a range of cells, which, unlike a typed list, may be long and hold commas."""
    listed = {name: choices for name, choices in schema.choices.items() if choices and name not in schema.additive_cols}
    if not listed:
        return {}
    sheet = book.add_worksheet(CHOICES)
    sheet.hide()
    for at, choices in enumerate(listed.values()):
        for row, choice in enumerate([*choices, CLEAR]):
            sheet.write_string(row, at, choice)
    return {name: f"={CHOICES}!{xl_range_abs(0, at, len(listed[name]), at)}" for at, name in enumerate(listed)}


def _format_code(type_: str) -> str:
    if type_ in DATE_TYPES:
        return "yyyy-mm-dd" if type_ == "date" else "yyyy-mm-dd hh:mm:ss"
    if not is_numeric(type_):
        return "@"
    scale = bounds(type_)[2]
    return "General" if scale is None or scale > 4 else f"#,##0.{'0' * scale}".rstrip(".")


def _validation(cell: str, type_: str, choices: str | list[str] | None, *, may_clear: bool) -> dict[str, Any] | None:
    if choices or type_ == "boolean":
        source = choices or ["TRUE", "FALSE", CLEAR]
        return {"validate": "list", "source": source, "error_message": "Choose a value from the list."}
    if type_ in DATE_TYPES:
        message = "Type a date, such as 2026-04-11."
        if not may_clear:
            return {"validate": "date", "criteria": ">=", "value": "=DATE(1990,1,1)", "error_message": message}
        test = "TRUE"
    elif not is_numeric(type_):
        return None
    elif (scale := bounds(type_)[2]) is None:
        test, message = "TRUE", "Type a number."
    else:
        test, message = f"ROUND({cell},{scale})={cell}", f"Type a number with at most {scale} decimals."
    return {"validate": "custom", "value": f'=IF(ISNUMBER({cell}),{test},{cell}="{CLEAR}")', "error_message": message}
