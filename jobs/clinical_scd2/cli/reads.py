"""The commands that only read."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli.options import FormatOption, date_option
from clinical_scd2.cli.output import Format
from clinical_scd2.core.text import printable
from clinical_scd2.core.times import as_moment

AsOf = Annotated[dt.date | None, date_option("--as-of", "What was true on this day.")]
Keys = Annotated[
    list[str] | None,
    typer.Option("--key", metavar="K", help="Only this study. Join a compound key's parts with commas."),
]


def show(
    context: typer.Context,
    as_of: AsOf = None,
    known_at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="As it stood at this time; a bare date means the end of that day."),
    ] = None,
    key: Keys = None,
    gold: Annotated[bool, typer.Option("--gold", help="With surrogate keys and the unknown record.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the history, sorted by key and start date."""
    moment = known_at and as_moment(known_at, context.obj.spec().timezone)
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import of_studies, write_frame
    from clinical_scd2.frames.columns import START

    versions = (dimension.gold if gold else dimension.history)(as_of, moment or None)
    write_frame(of_studies(versions, dimension.spec.keys, key), [*dimension.spec.keys, START], form)


def log(
    context: typer.Context,
    key: Keys = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only what was recorded, replaced or retracted from this time on."),
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print each change: old and new value, file, cell, reason and who."""
    moment = since and as_moment(since, context.obj.spec().timezone, bare_day_at=dt.time.min)
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import of_studies, write_frame
    from clinical_scd2.replay.log_entries import own_name

    keys, entries = dimension.spec.keys, dimension.log(moment or None)
    order = [*keys, *(own_name(name, keys) for name in ("effective_date", "position", "column", "recorded_at"))]
    write_frame(of_studies(entries, keys, key), order, form)


def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE.html|FILE.xlsx")],
    as_of: AsOf = None,
) -> None:
    """Write the history as a page or a workbook."""
    from clinical_scd2.report.target import check_target

    check_target(file)
    context.obj.dimension().report(file, as_of)
    print(printable(f"The report is at {file.absolute()}"))


def verify(context: typer.Context) -> None:
    """Compare the history with a replay of the whole ledger."""
    dimension = context.obj.dimension()
    dimension.verify()
    print(f"{dimension.spec.history} equals a replay of its ledger.")
