"""The commands that record a person's decision: answers, retractions, closing and reopening."""

import datetime as dt
from typing import Annotated

import typer

from clinical_scd2.cli.options import DryRun, date_argument
from clinical_scd2.cli.results import print_summary
from clinical_scd2.core.errors import InputError

Reason = Annotated[str, typer.Option(help="Why, for the ledger.")]


def answer(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="[ID...] yes|no|AMOUNT", help="The ids, then the answer.")],
    reason: Reason,
    everything: Annotated[bool, typer.Option("--all", help="Answer all open questions.")] = False,
    file: Annotated[str, typer.Option(metavar="NAME", help="Answer the open questions about this file.")] = "",
    dry_run: DryRun = False,
) -> None:
    """Answer questions, and publish: yes (the money is included), no (it is separate), or the amount included."""
    *ids, verdict = words
    for option in (word for word in words if word.startswith("--")):
        raise InputError(f"There is no option {option}. See `scd2 answer --help`.")
    if bool(ids) == (everything or bool(file)):
        raise InputError("Name the questions either by their ids, or with --all or --file NAME. The answer comes last.")
    dimension, answers = context.obj.dimension(), dict.fromkeys(ids, verdict) or verdict
    print_summary(lambda: dimension.answer(answers, reason, dry_run, file=file))


def retract(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="NAME|DATE", help="A file's name, or the date of a master state.")],
    reason: Reason,
    dry_run: DryRun = False,
) -> None:
    """Withdraw a file, or the master's state of a date, and publish."""
    print_summary(lambda: context.obj.dimension().retract(target, reason, dry_run))


def close(
    context: typer.Context,
    day: Annotated[dt.date, date_argument("The last day to close.")],
    reason: Reason,
    dry_run: DryRun = False,
) -> None:
    """Close the days up to one against any change, and print the seal."""
    print_summary(lambda: context.obj.dimension().close(day, reason, dry_run))


def reopen(
    context: typer.Context,
    day: Annotated[dt.date, date_argument("The first day to open again.")],
    reason: Reason,
    dry_run: DryRun = False,
) -> None:
    """Open a closed day, and those after it, again."""
    print_summary(lambda: context.obj.dimension().reopen(day, reason, dry_run))
