"""Defines the commands that write, and what they print."""

import datetime as dt
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from clinical_scd2.cli.objects import NEEDS_A_PERSON, summary_object
from clinical_scd2.cli.options import DryRun, ObjectFormatOption, date_argument, date_option, point_option
from clinical_scd2.cli.output import ObjectFormat, write_result
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Severity
from clinical_scd2.core.text import printable

if TYPE_CHECKING:
    from clinical_scd2.dimension import Dimension
    from clinical_scd2.run.summary import Summary

Reason = Annotated[str, typer.Option(help="Why, for the ledger.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="As `scd2 approvals` lists them.")]
AllowRemovals = Annotated[
    bool, typer.Option("--allow-removals", help="Accept a master that has lost many studies or values.")
]


class Side(StrEnum):
    MASTER = "master"
    TABLE = "table"


def run(
    context: typer.Context,
    date: Annotated[
        str | None, point_option("--date", "Take in inputs up to this day or moment. Default: now.")
    ] = None,
    workbook: Annotated[list[str] | None, typer.Option(metavar="FILE", help="A workbook beside the inbox's.")] = None,
    dry_run: DryRun = False,
    allow_removals: AllowRemovals = False,
    replace: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This workbook replaces its earlier save, however unlike.")
    ] = None,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Take in what is new in the master, the exports folder and the inbox, and publish."""
    dimension = context.obj.dimension()
    print_summary(
        form,
        lambda: dimension.run(date, workbook or (), dry_run, allow_removals=allow_removals, replace=replace or ()),
        partial(_where_workbooks_go, dimension),
    )


def load(
    context: typer.Context,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="CSV, Excel or Parquet exports.")],
    date: Annotated[dt.date | None, date_option("--date", "Default: the date in the file's name, else today.")] = None,
    dry_run: DryRun = False,
    allow_removals: AllowRemovals = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Take in exports as the master's state on their dates, and publish."""
    dimension = context.obj.dimension()
    print_summary(
        form,
        lambda: dimension.load(files, date, dry_run, allow_removals=allow_removals),
        partial(_where_workbooks_go, dimension),
    )


def rebuild(
    context: typer.Context,
    dry_run: DryRun = False,
    older_ledger: Annotated[
        bool, typer.Option("--older-ledger", help="Accept a ledger that has lost its newest commits.")
    ] = False,
    clock_was_ahead: Annotated[
        bool, typer.Option("--clock-was-ahead", help="Go on after a run whose clock was ahead.")
    ] = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Replace the history by a replay of the whole ledger."""
    dimension = context.obj.dimension()
    print_summary(form, lambda: dimension.rebuild(dry_run, older_ledger=older_ledger, clock_was_ahead=clock_was_ahead))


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
    deleted: Annotated[str | None, typer.Option(metavar="COL", help="The column that flags a deleted study.")] = None,
    master: Annotated[str | None, typer.Option(metavar="EXPORT", help="Today's master, if it is no table.")] = None,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Take in another tool's Type 2 table as the past."""
    dimension = context.obj.dimension()

    from clinical_scd2.intake.adopt.today import UndecidedError

    def adopted(side: str | None) -> "Summary":
        return dimension.adopt(
            table,
            start,
            end,
            keep=side,
            drop=drop or (),
            end_inclusive=end_inclusive,
            deleted=deleted,
            master=master,
            dry_run=dry_run,
        )

    try:
        print_summary(form, lambda: adopted(keep))
    except UndecidedError as error:
        if not sys.stdin.isatty():
            raise
        print(printable(str(error), keep="\n"), file=sys.stderr)
        side = typer.prompt("Keep which side (master or table)", value_proc=_side, err=True)
        print_summary(form, lambda: adopted(side))


def _side(answer: str) -> Side:
    if answer.strip().lower() not in tuple(Side):
        raise typer.BadParameter("type master or table")
    return Side(answer.strip().lower())


def _where_workbooks_go(dimension: "Dimension", summary: "Summary") -> str:
    """Name the inbox, after a dimension's first run."""
    is_first = summary.commit is not None and summary.commit.sequence == 1 and not summary.dry_run
    return "\n" + printable(f"Put workbooks in {dimension.config.inbox_folder(dimension.home)}") if is_first else ""


def answer(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="[ID...] yes|no|AMOUNT", help="The ids, then the answer.")],
    reason: Reason,
    everything: Annotated[bool, typer.Option("--all", help="Answer all open questions.")] = False,
    file: Annotated[str, typer.Option(metavar="NAME", help="Answer the open questions about this file.")] = "",
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Answer questions, and publish: yes (the money is included), no (it is separate), or the amount included."""
    *ids, verdict = words
    if options := [word for word in words if word.startswith("--")]:
        raise InputError(f"There is no option {options[0]}. See `scd2 answer --help`.")
    if bool(ids) == (everything or bool(file)):
        raise InputError("Name the questions either by their ids, or with --all or --file NAME. The answer comes last.")
    dimension, answers = context.obj.dimension(), dict.fromkeys(ids, verdict) or verdict
    print_summary(form, lambda: dimension.answer(answers, reason, dry_run, file=file))


def retract(
    context: typer.Context,
    target: Annotated[
        str, typer.Argument(metavar="NAME|DATE", help="A file's name, or a master state's date or time.")
    ],
    reason: Reason,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Withdraw a file, a re-key ("rekey OLD"), or the master's state of a date, and publish."""
    print_summary(form, lambda: context.obj.dimension().retract(target, reason, dry_run))


def rekey(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="The key until then. Join a compound key's parts with commas.")],
    new: Annotated[str, typer.Argument(help="The key from then on. If it exists, the two studies are merged.")],
    date: Annotated[dt.date, date_option("--date", "The first day of the new key.")],
    reason: Reason,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Record that a study has a new key, so that its open additions follow it, and publish."""
    print_summary(form, lambda: context.obj.dimension().rekey(old, new, on=date, reason=reason, dry_run=dry_run))


def approve(
    context: typer.Context,
    ids: Ids,
    reason: Reason,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Let what waits for a second person count, and publish."""
    print_summary(form, lambda: context.obj.dimension().approve(ids, reason=reason, dry_run=dry_run))


def reject(
    context: typer.Context,
    ids: Ids,
    reason: Reason,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Turn down what waits for a second person."""
    print_summary(form, lambda: context.obj.dimension().reject(ids, reason=reason, dry_run=dry_run))


def close(
    context: typer.Context,
    day: Annotated[dt.date, date_argument("The last day to close.")],
    reason: Reason,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Close the days up to one against any change, and print the seal."""
    print_summary(form, lambda: context.obj.dimension().close(day, reason, dry_run))


def reopen(
    context: typer.Context,
    day: Annotated[dt.date, date_argument("The first day to open again.")],
    reason: Reason,
    dry_run: DryRun = False,
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Open a closed day, and those after it, again."""
    print_summary(form, lambda: context.obj.dimension().reopen(day, reason, dry_run))


def print_summary(
    form: ObjectFormat, write: Callable[[], "Summary"], ending: Callable[["Summary"], str] = lambda _: ""
) -> None:
    """Call `write` and print its summary. What became of the good inputs is printed even if others were refused."""
    from clinical_scd2.run.summary import PartlyRefusedError

    try:
        summary = write()
    except PartlyRefusedError as error:
        good = error.summary.taken.model_copy(update={"refusals": []})
        warns = any(finding.severity is Severity.WARNING for finding in error.summary.findings)
        has_news = not good.is_empty or error.summary.published or error.summary.open_questions or warns
        if has_news and form is ObjectFormat.TABLE:  # in JSON, the error's object holds the summary
            print(error.summary)
        raise
    write_result(f"{summary}{ending(summary)}", summary_object(summary), form)
    if summary.needs_a_person:
        raise typer.Exit(NEEDS_A_PERSON)
