"""Defines the commands that tell how a dimension stands, and that prove it."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli.objects import NEEDS_A_PERSON
from clinical_scd2.cli.options import AsOf, KnownAt, ObjectFormatOption, date_argument, date_option
from clinical_scd2.cli.output import ObjectFormat, write_result
from clinical_scd2.report.write import check_target


def status(context: typer.Context, form: ObjectFormatOption = ObjectFormat.TABLE) -> None:
    """Tell the master's last day, the last run and close, and all that waits. Exit with 3 while anything does."""
    found = context.obj.dimension().status()
    facts = vars(found) | {
        "last_run": found.last_run.isoformat(),
        "waiting_approvals": [each._asdict() for each in found.waiting_approvals],
        "needs_a_person": found.needs_a_person,
    }
    write_result(str(found), facts, form)
    if found.needs_a_person:
        raise typer.Exit(NEEDS_A_PERSON)


def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE.html|FILE.xlsx")],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    start: Annotated[dt.date | None, date_option("--from", "The bridge's first day. Default: the last close.")] = None,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Write the history as a page or a workbook."""
    check_target(file)
    context.obj.dimension().report(file, as_of, known_at, start)
    write_result(f"The report is at {file.absolute()}", {"file": file.absolute()}, form)


def verify(
    context: typer.Context,
    seal: Annotated[str | None, typer.Option(metavar="S", help="Also check that the ledger holds this close.")] = None,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Check the ledger's chain, and compare the history with a replay of the whole ledger."""
    dimension = context.obj.dimension()

    from clinical_scd2.queries.verify import verdict_lines

    remarks, index = dimension.late_changes(seal), dimension.replay().index
    lines = verdict_lines(index, dimension.config.history, remarks, seal)
    facts = {"verified": True, "commit": index.sequence, "late_changes": remarks, "sentences": lines}
    write_result("\n".join(lines), facts, form)


def evidence(
    context: typer.Context,
    day: Annotated[dt.date, date_argument("A closed day.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.zip")],
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Verify, and pack a closed day's report, its seal, the workbooks as sent, and all answers and approvals."""
    check_target(file, is_evidence=True)
    context.obj.dimension().evidence(day, file)
    write_result(f"The evidence for {day} is at {file.absolute()}", {"file": file.absolute(), "day": day}, form)
