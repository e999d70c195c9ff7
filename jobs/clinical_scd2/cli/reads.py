"""Defines the commands that only read."""

import datetime as dt
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import StrEnum
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from clinical_scd2.cli.options import FormatOption, KnownAt, date_option, point_option
from clinical_scd2.cli.output import Format, quiet_on_closed_pipe, write_rows
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import counted, did_you_mean, printable
from clinical_scd2.core.times import as_moment
from clinical_scd2.wording.amounts import amount_text

if TYPE_CHECKING:
    from clinical_scd2.ledger.batches import Batches
    from clinical_scd2.ledger.index import LedgerIndex
    from clinical_scd2.queries.inputs import OfferedInput

_SHA_DIGITS = 12
_WIDEST_PARAGRAPH = 110
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="COL", help="Only this column. Repeat it for several.")
]
Keys = Annotated[
    list[str] | None,
    typer.Option("--key", metavar="K", help="Only this study. Join a compound key's parts with commas."),
]


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"


def show(
    context: typer.Context,
    as_of: Annotated[str | None, point_option("--as-of", "What was true on this day, or at this moment.")] = None,
    known_at: KnownAt = None,
    key: Keys = None,
    gold: Annotated[bool, typer.Option("--gold", help="With surrogate keys and the unknown record.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the history, sorted by key and start."""
    moment = known_at and as_moment(known_at, context.obj.config().timezone)
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import of_studies, require_studies, with_linked_keys, write_frame
    from clinical_scd2.frames.columns import START, START_AT

    keys, versions = dimension.config.keys, dimension.gold if gold else dimension.history
    if moment or key:
        replay = dimension.replay(moment or None)  # refuses a time before the first commit
    if key:
        require_studies(replay.every_study(), keys, key)
        key = with_linked_keys(key, replay.index.key_changes)
    start = START_AT if dimension.config.grain == "timestamp" else START
    write_frame(of_studies(versions(as_of, moment or None), keys, key), [*keys, start], form)


def log(
    context: typer.Context,
    key: Keys = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only what was recorded, replaced or retracted from this time on."),
    ] = None,
    column: Columns = None,
    start: Annotated[dt.date | None, date_option("--from", "Only what counts from this day or later.")] = None,
    end: Annotated[dt.date | None, date_option("--to", "Only what counts from this day or earlier.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print each change: old and new value, file, cell, reason and who."""
    moment = since and as_moment(since, context.obj.config().timezone, bare_day_at=dt.time.min)
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import (
        LOG_COLUMNS,
        of_studies,
        require_studies,
        short_entries,
        with_linked_keys,
        write_frame,
    )
    from clinical_scd2.frames.columns import own_name
    from clinical_scd2.replay.log import chosen_entries
    from clinical_scd2.replay.replay import Replay

    config, replay = dimension.config, dimension.replay()
    linked = with_linked_keys(key, replay.index.key_changes)
    own_replay = Replay(replay.index, replay.batches, lambda df: of_studies(df, config.keys, linked))
    entries = of_studies(chosen_entries(own_replay, moment or None, column or (), start, end), config.keys, linked)
    if key:
        require_studies(replay.every_study(), config.keys, key)
    when = "effective_timestamp" if replay.index.grain.has_times else "effective_date"
    order = [
        *config.keys,
        *(own_name(name, config.keys) for name in (when, "position", "column", "recorded_at", "status")),
    ]
    if form is not Format.TABLE:
        write_frame(entries, order, form)
    else:
        write_rows(
            LOG_COLUMNS,
            short_entries(
                entries, order, config.keys, replay.index.columns, replay.index.grain._replace(timezone=config.timezone)
            ),
            form,
        )


def questions(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also those answered, settled or matched.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the open questions, with the total that each answer gives."""
    replay = context.obj.dimension().replay()

    from clinical_scd2.queries import cells

    listed = cells.questions(replay, everything=everything)
    if form is not Format.TABLE:
        fields = cells.ALL_QUESTION_FIELDS if everything else cells.OPEN_QUESTION_FIELDS
        _write_records(replay.index, listed, fields, form)
        return
    width = min(shutil.get_terminal_size().columns, _WIDEST_PARAGRAPH)
    paragraph = textwrap.TextWrapper(width, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    with quiet_on_closed_pipe():
        for question in listed:
            amount = amount_text(question.amount, replay.index.columns[question.column], signed=True)
            print(question.id, question.date, amount, *([question.status] if everything else []), sep="  ")
            print(paragraph.fill(printable(question.question)), end="\n\n")
    count = sum(question.status == "open" for question in listed)
    how = " Answer with: scd2 answer ID yes|no|AMOUNT --reason WHY" if count else ""
    print(f"{counted(count, 'question is', 'questions are')} open.{how}", file=sys.stderr)


def unbooked(
    context: typer.Context,
    as_of: Annotated[dt.date | None, date_option("--as-of", "At the end of this day. Default: today.")] = None,
    older_than: Annotated[int | None, typer.Option(metavar="DAYS", min=0, help="Only those older than this.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the additions that the master has not booked."""
    dimension = context.obj.dimension()

    from clinical_scd2.queries.cells import UNBOOKED_FIELDS, unbooked_additions

    replay = dimension.replay()
    additions = unbooked_additions(replay, as_of or dimension.config.day_of(dt.datetime.now(dt.UTC)))
    listed = [addition for addition in additions if older_than is None or addition.days > older_than]
    _write_records(replay.index, listed, UNBOOKED_FIELDS, form)


def approvals(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also what was approved, rejected or replaced.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List what waits for a second person, with its effect."""
    from clinical_scd2.queries import approvals

    index = context.obj.dimension().replay().index
    _write_records(index, approvals.approvals(index, everything=everything), approvals.APPROVAL_FIELDS, form)


def bridge(
    context: typer.Context,
    start: Annotated[dt.date, date_option("--from", "From the end of this day.")],
    end: Annotated[dt.date, date_option("--to", "The second day.")],
    by: Annotated[str | None, typer.Option(metavar="COL", help="One row for each value of this column.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Explain why the total on one day differs from that on another."""
    from clinical_scd2.cli.frames import write_frame

    df = context.obj.dimension().bridge(start, end, by)
    write_frame(df, df.columns[: 2 if by else 1], form, separators=True)


def diff(
    context: typer.Context,
    start: Annotated[str, point_option("--from", "From the end of this day, or from this moment.")],
    end: Annotated[str, point_option("--to", "The second day or moment.")],
    column: Columns = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List each cell that differs between two days, with the change of an amount, or of a date in days."""
    dimension = context.obj.dimension()

    from clinical_scd2.cli.frames import streamed_rows
    from clinical_scd2.queries.diff import diff

    published = dimension.published()
    df, types = diff(published, dimension.point(start), dimension.point(end), column), published.replay.index.columns

    def with_own_decimals(row: Sequence[Any]) -> Sequence[Any]:
        """Give the change the decimals of its own column, so that days have none."""
        *key, name, old, new, change, kind = row
        if change is not None:
            change = Decimal(amount_text(change, types[name]).replace(",", ""))
        return *key, name, old, new, change, kind

    write_rows(df.columns, map(with_own_decimals, streamed_rows(df)), form, separators=True)


def totals(
    context: typer.Context,
    start: Annotated[dt.date, date_option("--from", "The first day.")],
    end: Annotated[dt.date, date_option("--to", "The last day.")],
    every: Annotated[Period, typer.Option(case_sensitive=False, help="A week ends on Sunday.")] = Period.MONTH,
    by: Annotated[str | None, typer.Option(metavar="COL", help="One row for each value of this column.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Give the totals at the end of each day, week, month or quarter."""
    from clinical_scd2.cli.frames import streamed_rows

    df = context.obj.dimension().totals(start, end, every.value, by)
    write_rows(df.columns, streamed_rows(df), form, separators=True)


def inputs(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Only the files of this name.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write the workbooks back as sent.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List each file and state of the master that was ever offered, refused ones too."""
    from clinical_scd2.queries.inputs import INPUT_FIELDS, offered

    dimension = context.obj.dimension()
    replay, zone = dimension.replay(), ZoneInfo(dimension.config.timezone)
    everything = offered(replay)
    listed = [each for each in everything if name in (None, each.name, each.name.partition(" version ")[0])]
    if name and not listed:
        hint = did_you_mean(name, [each.name for each in everything]) or " `scd2 inputs` lists what was."
        raise InputError(f'No input "{name}" was ever offered.{hint}')
    if form is Format.TABLE:
        columns = ("date", "name", "status", "net", "sha256", "recorded", "by", "reason")
        write_rows(columns, (_short(each, zone) for each in listed), form)
    else:
        _write_records(replay.index, listed, INPUT_FIELDS, form)
    if save:
        _save([each for each in listed if each.batch], replay.batches, save)


def _write_records(index: "LedgerIndex", records: Iterable[Any], fields: Sequence[str], form: Format) -> None:
    """Print a query's records, with their keys spelled as `show` spells them."""
    from clinical_scd2.cli.frames import printed_key
    from clinical_scd2.queries.records import column_types, table_rows

    if "key" in fields:
        records = (record._replace(key=printed_key(record.key)) for record in records)
    write_rows(list(column_types(index, fields)), table_rows(index, records, fields), form, separators=True)


def _short(each: "OfferedInput", zone: ZoneInfo) -> tuple[object, ...]:
    sha256, recorded = (each.sha256 or "")[:_SHA_DIGITS], f"{each.recorded_at.astimezone(zone):%Y-%m-%d %H:%M}"
    return each.date, each.name, each.status, each.net, sha256, recorded, each.recorded_by, each.reason


def _save(files: list["OfferedInput"], batches: "Batches", folder: Path) -> None:
    """Write workbooks back as they were sent.

    Of a name's saves, the one that counts, or else the last, goes in `folder`. The others go in folders named by hash.
    """
    from clinical_scd2.queries.inputs import sent_bytes

    if not files:
        raise InputError("Nothing was saved: the ledger keeps the bytes of workbooks only.")
    chosen = {each.name: each for each in sorted(files, key=lambda each: each.status == "accepted")}
    for each in files:
        below = folder if each is chosen[each.name] else folder / (each.sha256 or "")[:_SHA_DIGITS]
        path, data = below / PurePath(each.name).name, sent_bytes(batches, each.batch or "")
        if path.exists() and path.read_bytes() != data:
            raise InputError(f"{path} exists with another content, so it is left alone. Name another folder.")
        below.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        print(printable(f"Wrote {path}"), file=sys.stderr)
