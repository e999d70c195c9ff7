"""The commands that change the history."""

import datetime as dt
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli.options import date_option
from clinical_scd2.core.text import printable

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and commit nothing.")]


class Side(StrEnum):
    MASTER = "master"
    TABLE = "table"


def run(
    context: typer.Context,
    date: Annotated[dt.date | None, date_option("--date", "Take in inputs up to this date. Default: today.")] = None,
    workbook: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A workbook beside the inbox's.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Take in what is new in the master and the inbox, and publish."""
    dimension = context.obj.dimension(workbook or ())
    _print_summary(lambda: dimension.run(date, workbook or (), dry_run))


def load(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, Excel or Parquet exports.")],
    date: Annotated[dt.date | None, date_option("--date", "Default: the date in the file's name, else today.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Take in exports as the master's state on their dates, and publish."""
    dimension = context.obj.dimension(files)
    _print_summary(lambda: dimension.load(files, date, dry_run))


def retract(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="NAME|DATE", help="A file's name, or the date of a master state.")],
    reason: Annotated[str, typer.Option(help="Why, for the log.")],
    dry_run: DryRun = False,
) -> None:
    """Withdraw a file, or the master's state of a date, and publish."""
    dimension = context.obj.dimension()
    _print_summary(lambda: dimension.retract(target, reason, dry_run))


def rebuild(context: typer.Context, dry_run: DryRun = False) -> None:
    """Replace the history by a replay of the whole ledger."""
    dimension = context.obj.dimension()
    _print_summary(lambda: dimension.rebuild(dry_run))


def adopt(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help="The other tool's table. It is only read.")],
    start: Annotated[str, typer.Option(metavar="COL", help="The column in which a version starts.")],
    end: Annotated[str, typer.Option(metavar="COL", help="The column in which it ends.")],
    keep: Annotated[Side | None, typer.Option(help="Whose values stand where the two differ today.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="COL", help="A further column to leave out.")] = None,
    end_inclusive: Annotated[
        bool | None, typer.Option("--end-inclusive/--end-exclusive", help="Whether a version holds on its end date.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Take in another tool's Type 2 table as the past."""
    dimension = context.obj.dimension()

    from clinical_scd2.intake.adopt.today import UndecidedError

    def adopted(side: str | None) -> object:
        return dimension.adopt(
            table, start, end, keep=side, drop=drop or (), end_inclusive=end_inclusive, dry_run=dry_run
        )

    try:
        _print_summary(lambda: adopted(keep))
    except UndecidedError as error:
        if not sys.stdin.isatty():
            raise
        print(printable(str(error), keep="\n"), file=sys.stderr)
        side = typer.prompt("Keep which side (master or table)", value_proc=_side, err=True)
        _print_summary(lambda: adopted(side))


def _side(answer: str) -> Side:
    if answer.strip().lower() not in tuple(Side):
        raise typer.BadParameter("type master or table")
    return Side(answer.strip().lower())


def _print_summary(write: Callable[[], object]) -> None:
    """The good inputs' summary is printed even when others were refused."""
    from clinical_scd2.publish.summary import PartlyRefusedError

    try:
        print(write())
    except PartlyRefusedError as error:
        if not error.summary.taken.is_empty or error.summary.published:
            print(error.summary)
        raise
