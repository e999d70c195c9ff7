"""Defines the commands that back up, restore and vacuum a dimension's tables."""

import sys
from typing import Annotated

import typer

from clinical_scd2.cli.options import FormatOption, ObjectFormatOption
from clinical_scd2.cli.output import Format, ObjectFormat, write_rows
from clinical_scd2.cli.writes import print_summary
from clinical_scd2.core.text import printable

Folder = Annotated[str, typer.Argument(metavar="FOLDER", help="A path, or a bucket's URL.")]


def backup(context: typer.Context, folder: Folder, form: FormatOption = Format.TABLE) -> None:
    """Copy the ledger as of its newest commit, or add to an earlier copy. Runs may go on meanwhile."""
    made = context.obj.dimension().backup(folder)
    if form is Format.TABLE:
        print(printable(str(made)))
    else:
        row = made.place, made.last.sequence, made.last.sha256, made.copied
        write_rows(("folder", "commit", "sha256", "copied"), [row], form)


def restore(
    context: typer.Context,
    folder: Folder,
    yes: Annotated[bool, typer.Option("--yes", help="Go on although newer commits are lost.")] = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Put back a backup of the ledger, and make the other tables from it."""
    dimension = context.obj.dimension()

    from clinical_scd2.ledger.backup import WouldLoseError

    try:
        print_summary(form, lambda: dimension.restore(folder, confirm=yes))
    except WouldLoseError as error:
        if not sys.stdin.isatty():
            raise
        print(printable(str(error), keep="\n"), file=sys.stderr)
        typer.confirm("Restore it all the same", abort=True, err=True)
        print_summary(form, lambda: dimension.restore(folder, confirm=True))


def vacuum(
    context: typer.Context,
    older_than: Annotated[
        int | None, typer.Option(metavar="DAYS", min=0, help="Default: each table's retention, usually 7 days.")
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Free the files that the tables have replaced. No row and no answer changes."""
    write_rows(("table", "bytes_freed"), context.obj.dimension().vacuum(older_than).items(), form)
