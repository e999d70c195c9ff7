"""Defines the commands for whoever fills in a workbook. Only the template's list of studies needs an engine."""

import datetime as dt
import sys
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clinical_scd2.cli.options import FormatOption, ObjectFormatOption
from clinical_scd2.cli.output import Format, ObjectFormat, Record, write_result, write_rows
from clinical_scd2.core.edit import Edit
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refusals
from clinical_scd2.core.text import counted, printable
from clinical_scd2.core.types import is_numeric
from clinical_scd2.wording.findings import refusal, sentence

if TYPE_CHECKING:
    from clinical_scd2.readers.workbook.schema import WorkbookSchema
    from clinical_scd2.readers.workbook.template import StudyList

MAX_REMARKS_SHOWN = 20


def check(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="An .xlsx, .xlsm or .csv workbook.")],
    form: FormatOption = Format.TABLE,
) -> None:
    """Show how a workbook is read, one line a change. Nothing is applied."""
    from clinical_scd2.readers.files import read_bytes
    from clinical_scd2.readers.names import date_in_name
    from clinical_scd2.readers.workbook.read import read_workbook
    from clinical_scd2.readers.workbook.schema import WorkbookSchema

    schema = WorkbookSchema.of(context.obj.config())
    data = read_bytes(file)
    on = date_in_name(file.name, schema.date_order)
    parsed = read_workbook(file.name, data, schema, on)
    if faults := refusals(parsed.findings):
        raise refusal(file.name, faults)
    columns = [*schema.keys, "column", "op", "value", "effective_date"]
    if form is Format.TABLE:
        columns += ["cell", "reason"]
    write_rows(columns, (_record(edit, schema, form) for edit in parsed.edits), form)
    remarks = [sentence(each) for each in parsed.findings[:MAX_REMARKS_SHOWN]]
    if len(parsed.findings) > MAX_REMARKS_SHOWN:
        remarks.append(f"... and {counted(len(parsed.findings) - MAX_REMARKS_SHOWN, 'more remark')}.")
    if on is None:
        remarks.append(
            "The name has no date, so `run --workbook` gives it the run's date. The inbox needs a dated name."
        )
    studies = len({tuple(map(str.casefold, edit.keys)) for edit in parsed.edits})
    summary = f"{file.name}: {counted(len(parsed.edits), 'change')} to {counted(studies, 'study', 'studies')}."
    for line in (*remarks, f"{summary} `run` also checks that each study exists."):
        print(printable(line), file=sys.stderr)


def template(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The .xlsx file to write.")],
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Write a workbook to fill in. Once there is a history, it lists the studies with their present values."""
    from clinical_scd2.readers.workbook.schema import WorkbookSchema
    from clinical_scd2.readers.workbook.template import template_bytes

    if file.suffix.lower() != ".xlsx":
        raise InputError(f"A template is an Excel workbook, so {file} must end in .xlsx. Rename it.")
    schema, studies = (
        _with_studies(context) if context.obj.has_history() else (WorkbookSchema.of(context.obj.config()), None)
    )
    content = template_bytes(schema, studies)
    try:
        with file.open("xb") as stream:
            stream.write(content)
    except FileExistsError:
        raise InputError(f"{file} exists, and may hold someone's changes. Choose another name, or delete it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Check the path.") from None
    print(printable(f"Wrote {file}. Fill in the sheet Changes, then try it with `scd2 check`."), file=sys.stderr)
    if form is ObjectFormat.JSON:
        write_result("", {"file": file.absolute()}, form)


def _with_studies(context: typer.Context) -> tuple["WorkbookSchema", "StudyList"]:
    """Return the schema with the history's own columns and types, and the studies in force today."""
    from clinical_scd2.frames.columns import cols, master_columns, type_of
    from clinical_scd2.readers.workbook.schema import WorkbookSchema
    from clinical_scd2.readers.workbook.template import MAX_STUDIES_LISTED, StudyList

    config = context.obj.config()
    today = config.day_of(dt.datetime.now(dt.UTC))
    history_df = context.obj.dimension().history(as_of=today)
    schema = WorkbookSchema.of(config, {name: type_of(history_df, name) for name in master_columns(history_df)})
    columns = [*schema.keys, *schema.compare_cols]
    listed_df = history_df.select(*cols(columns)).orderBy(*cols(schema.keys)).limit(MAX_STUDIES_LISTED + 1)
    return schema, StudyList(today, columns, listed_df.collect())


def _record(edit: Edit, schema: "WorkbookSchema", form: Format) -> Record:
    from clinical_scd2.readers.workbook.row_reader import CLEAR

    if form is Format.TABLE:
        shown = CLEAR if edit.value is None else edit.value
        return [*edit.keys, edit.column_name, edit.op, shown, edit.effective_date, edit.cell, edit.reason]
    is_amount = edit.value is not None and is_numeric(schema.types.get(edit.column_name, "string"))
    value = Decimal(str(edit.value)) if is_amount else edit.value
    return [*edit.keys, edit.column_name, edit.op, value, edit.effective_date]
