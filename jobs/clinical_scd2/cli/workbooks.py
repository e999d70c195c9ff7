"""The commands for whoever fills in a workbook. Neither needs Java or Spark."""

import sys
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clinical_scd2.cli.options import FormatOption
from clinical_scd2.cli.output import Format, Record, write_records
from clinical_scd2.core.errors import InputError, refusal
from clinical_scd2.core.text import counted, printable

if TYPE_CHECKING:
    from clinical_scd2.readers.workbook import Change, Shape

MAX_REMARKS_SHOWN = 20


def check(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="An .xlsx, .xlsm or .csv workbook.")],
    form: FormatOption = Format.TABLE,
) -> None:
    """Show how a workbook is read, one line a change. Nothing is applied."""
    from clinical_scd2.readers.files import date_in_name, read_bytes
    from clinical_scd2.readers.workbook import Shape, read_workbook

    shape = Shape.of(context.obj.spec())
    data = read_bytes(file)
    on = date_in_name(file.name, shape.date_order)
    workbook = read_workbook(file.name, data, shape, on)
    if workbook.problems:
        raise refusal(file.name, workbook.problems)
    columns = [*shape.keys, "column", "op", "value", "effective_date"]
    if form is Format.TABLE:
        columns += ["cell", "reason"]
    write_records(columns, (_record(change, shape, form) for change in workbook.changes), form)
    remarks = workbook.remarks[:MAX_REMARKS_SHOWN]
    if on is None:
        remarks.append(
            "The name has no date, so `run --workbook` gives it the run's date. The inbox needs a dated name."
        )
    studies = len({tuple(map(str.casefold, change.keys)) for change in workbook.changes})
    summary = f"{file.name}: {counted(len(workbook.changes), 'change')} to {counted(studies, 'study', 'studies')}."
    for line in (*remarks, f"{summary} `run` also checks that each study exists."):
        print(printable(line), file=sys.stderr)


def template(context: typer.Context, file: Annotated[Path, typer.Argument(help="The .xlsx file to write.")]) -> None:
    """Write a workbook to fill in."""
    from clinical_scd2.readers.shape import Shape
    from clinical_scd2.readers.template import template_bytes

    if file.suffix.lower() != ".xlsx":
        raise InputError(f"A template is an Excel workbook, so {file} must end in .xlsx. Rename it.")
    content = template_bytes(Shape.of(context.obj.spec()))
    try:
        with file.open("xb") as stream:
            stream.write(content)
    except FileExistsError:
        raise InputError(f"{file} exists, and may hold someone's changes. Choose another name, or delete it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Check the path.") from None
    print(printable(f"Wrote {file}. Fill in the sheet Changes, then try it with `scd2 check`."), file=sys.stderr)


def _record(change: "Change", shape: "Shape", form: Format) -> Record:
    from clinical_scd2.readers.change_table import CLEAR
    from clinical_scd2.readers.numeric import is_numeric

    if form is Format.TABLE:
        shown = CLEAR if change.value is None else change.value
        return [*change.keys, change.column, change.op, shown, change.effective_date, change.cell, change.reason]
    is_amount = change.value is not None and is_numeric(shape.types.get(change.column, "string"))
    value = Decimal(str(change.value)) if is_amount else change.value
    return [*change.keys, change.column, change.op, value, change.effective_date]
