"""The commands that read the history, the log and the chain."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from clinical_scd2.cli.options import FormatOption, date_option
from clinical_scd2.cli.output import Format, quiet_on_closed_pipe, write_records
from clinical_scd2.core.text import printable
from clinical_scd2.core.times import as_moment

AsOf = Annotated[dt.date | None, date_option("--as-of", "What was true on this day.")]
KnownAt = Annotated[
    str | None, typer.Option(metavar="TIME", help="As it stood at this time; a bare date means the end of that day.")
]
Keys = Annotated[
    list[str] | None,
    typer.Option("--key", metavar="K", help="Only this study. Join a compound key's parts with commas."),
]


def show(
    context: typer.Context,
    as_of: AsOf = None,
    known_at: KnownAt = None,
    key: Keys = None,
    gold: Annotated[bool, typer.Option("--gold", help="With surrogate keys and the unknown record.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the history, sorted by key and start date."""
    moment = known_at and as_moment(known_at, context.obj.config().timezone)
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import of_studies, require_studies, write_frame
    from clinical_scd2.frames.columns import START

    keys, versions = dimension.config.keys, dimension.gold if gold else dimension.history
    if moment:
        dimension.replay(moment)  # refuses a time before the first commit
    if key:
        require_studies(versions(None, moment or None), keys, key)
    write_frame(of_studies(versions(as_of, moment or None), keys, key), [*keys, START], form)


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
    moment = since and as_moment(since, context.obj.config().timezone, bare_day_at=dt.time.min)
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import of_studies, require_studies, write_frame
    from clinical_scd2.cli.log_table import COLUMNS, short_entries
    from clinical_scd2.replay.log import change_log
    from clinical_scd2.replay.log_entries import entries_since, own_name

    config, replay = dimension.config, dimension.replay()
    entries = of_studies(change_log(replay), config.keys, key)
    if moment:
        entries = entries_since(entries, config.keys, moment)
    if key:
        require_studies(replay.every_study(), config.keys, key)
    order = [
        *config.keys,
        *(own_name(name, config.keys) for name in ("effective_date", "position", "column", "recorded_at", "status")),
    ]
    if form is not Format.TABLE:
        write_frame(entries, order, form)
        return
    with quiet_on_closed_pipe():
        write_records(COLUMNS, short_entries(entries, order, config.keys, replay.index.columns, config.timezone), form)


def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE.html|FILE.xlsx")],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    start: Annotated[dt.date | None, date_option("--from", "The bridge's first day. Default: the last close.")] = None,
) -> None:
    """Write the history as a page or a workbook."""
    from clinical_scd2.report.target import check_target

    check_target(file)
    context.obj.dimension().report(file, as_of, known_at, start)
    print(printable(f"The report is at {file.absolute()}"))


def verify(
    context: typer.Context,
    seal: Annotated[str | None, typer.Option(metavar="S", help="Also check that the ledger holds this close.")] = None,
) -> None:
    """Check the ledger's chain, and compare the history with a replay of the whole ledger."""
    dimension = context.obj.dimension()
    remarks = dimension.late_changes(seal)
    index = dimension.replay().index
    print(f"{dimension.config.history} equals a replay of its ledger.")
    if index.format > 1:
        print(f"The ledger's chain is whole, up to commit {index.sequence}.")
    for remark in remarks:
        print(printable(remark))
    if seal:
        from clinical_scd2.ask.verify import sealed_commit

        commit = sealed_commit(index, seal)
        what = f"the close of {commit.closes[0].day}" if commit.closes else f"a {commit.command}"
        print(printable(f"The seal is that of commit {commit.sequence}: {what}, by {commit.by}."))
        for close in (close for each, close, is_reopened in index.closes if each is commit and is_reopened):
            print(f"{close.day} has been reopened since, so its figures may have changed.")
