"""The commands that ask about money: questions, unbooked additions and the bridge."""

import datetime as dt
import shutil
import sys
import textwrap
from typing import Annotated

import typer

from clinical_scd2.cli.options import FormatOption, date_option
from clinical_scd2.cli.output import Format, quiet_on_closed_pipe
from clinical_scd2.core.text import counted, printable

_WIDEST_PARAGRAPH = 110


def questions(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also those answered, settled or matched.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the open questions, with the total that each answer gives."""
    from clinical_scd2.cli.frames import write_frame

    dimension = context.obj.dimension()
    df = dimension.questions(all=everything)
    if form is not Format.TABLE:
        write_frame(df, _oldest_first(dimension.config.keys), form)
        return
    width, count, first = min(shutil.get_terminal_size().columns, _WIDEST_PARAGRAPH), 0, len(dimension.config.keys) + 1
    with quiet_on_closed_pipe():
        for row in df.toLocalIterator():
            _, day, amount, text, *answer = row[first:]
            print(f"{row[0]}  {day}  {amount:+,f}  {answer[0] if answer else ''}".rstrip())
            print(
                textwrap.fill(
                    printable(text), width, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
                )
            )
            print()
            count += not answer or answer[0] == "open"
    how = " Answer with: scd2 answer ID yes|no|AMOUNT --reason WHY" if count else ""
    print(f"{counted(count, 'question is', 'questions are')} open.{how}", file=sys.stderr)


def unbooked(
    context: typer.Context,
    as_of: Annotated[dt.date | None, date_option("--as-of", "At the end of this day. Default: today.")] = None,
    older_than: Annotated[int | None, typer.Option(metavar="DAYS", min=0, help="Only those older than this.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the additions that the master has not booked."""
    from clinical_scd2.cli.frames import write_frame
    from clinical_scd2.frames.columns import own_name

    dimension = context.obj.dimension()
    df, keys = dimension.unbooked(as_of), dimension.config.keys
    if older_than is not None:
        df = df.where(df[own_name("days", keys)] > older_than)
    write_frame(df, _oldest_first(keys), form, separators=True)


def bridge(
    context: typer.Context,
    start: Annotated[dt.date, date_option("--from", "The first day.")],
    end: Annotated[dt.date, date_option("--to", "The second day.")],
    by: Annotated[str | None, typer.Option(metavar="COL", help="One row for each value of this column.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Explain why the total on one day differs from that on another."""
    from clinical_scd2.cli.frames import write_frame

    df = context.obj.dimension().bridge(start, end, by)
    write_frame(df, df.columns[: 2 if by else 1], form, separators=True)


def _oldest_first(keys: list[str]) -> list[str]:
    from clinical_scd2.frames.columns import own_name

    return [own_name("date", keys), *keys, own_name("column", keys), own_name("id", keys)]
