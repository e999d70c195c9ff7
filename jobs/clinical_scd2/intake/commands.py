"""What each command takes in."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import replace

from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.metadata import default_baseline
from clinical_scd2.intake.adopt.past import adopt
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.decisions.answer import answer
from clinical_scd2.intake.decisions.close import close, reopen
from clinical_scd2.intake.decisions.retract import retract
from clinical_scd2.intake.decisions.sheets import take_answer_files
from clinical_scd2.intake.master.take import take_exports, take_master
from clinical_scd2.intake.refusals import with_changed_refusals
from clinical_scd2.intake.repairs import accept_clock, accept_older_ledger
from clinical_scd2.intake.settings import changed_settings, rebuilt_baseline, require_signed_columns
from clinical_scd2.intake.upgrade import upgrade
from clinical_scd2.intake.workbooks.inbox import new_files
from clinical_scd2.intake.workbooks.take import take_workbooks
from clinical_scd2.ledger.records import Commit
from clinical_scd2.wording.findings import sentence


def take_in(context: Context) -> tuple[Commit | None, Taken]:
    """The commit to make, unless nothing is new, and what goes with it."""
    spec, base, command = context.spec, context.base, context.request.command
    if command not in ("run", "load", "adopt") and not base.commits:
        raise InputError(
            f"There is no ledger {spec.ledger} yet. Start with `scd2 run` or `scd2 load`, or check --home."
        )
    changed = changed_settings(spec, base)
    if changed and command == "reopen":  # a rebuild may be waiting for this, so it is made under the old settings
        context, changed = context.with_header(config=base.commits[-1].config), []
    if changed and command != "rebuild":
        raise InputError(
            f"{' and '.join(changed)} changed since the history was built; nothing changed. "
            "Run `scd2 rebuild` (first with --dry-run) to apply that to the whole past, or undo the edit."
        )
    upgraded = upgrade(context)
    context = context.after(upgraded)
    context = _COMMANDS[command](context)
    taken = with_changed_refusals(context, has_news=bool(changed or upgraded.findings))
    context = replace(context, taken=taken)
    if (taken.inputs.is_empty and not changed and not upgraded.findings) or not context.manifest.states:
        return None, taken
    return _with_baseline(context).commit, taken


def _run(context: Context) -> Context:
    """A Delta master is read back to the earliest addition, whose date the names of the files let us guess."""
    context = _with_run_date(context)
    run_date = context.request.date or context.today
    files, unread = new_files(context, run_date)
    sheets = [file for file in files if file.answers]
    context = context.after(unread).after(take_answer_files(context, sheets))
    workbooks = [file for file in files if not file.answers]

    def read_back_to(days: Iterable[dt.date]) -> Context:
        return context.with_header(first_run=min([context.header.first_run or run_date, *days]))

    def taken_with(start: Context) -> tuple[Context, dt.date | None]:
        start = start.after(take_master(start, run_date))
        if not start.manifest.states:
            return start, None
        taken, first_addition = take_workbooks(start, workbooks)
        return start.after(taken), first_addition

    if not context.spec.master:
        return taken_with(context)[0]
    guess = read_back_to(file.date for file in workbooks if not context.date_findings(file.date))
    result, first_addition = taken_with(guess)
    known = read_back_to([first_addition] if first_addition else [])
    is_right = known.header.first_run == guess.header.first_run
    return result if is_right or not context.store.tables.exists(context.spec.master) else taken_with(known)[0]


def _rebuild(context: Context) -> Context:
    if context.request.older_ledger:
        context = context.after(accept_older_ledger(context))
    if context.request.clock_was_ahead:
        context = context.after(accept_clock(context))
    require_signed_columns(context.spec, context.base)
    return context.with_header(baseline=rebuilt_baseline(context.spec, context.base))


def _taking(take: Callable[[Context], Taken]) -> Callable[[Context], Context]:
    return lambda context: context.after(take(context))


def _with_run_date(context: Context) -> Context:
    day, header = context.request.date or context.today, context.header
    for finding in context.date_findings(day):
        raise InputError(f"Nothing was run: {sentence(finding)}")
    return context.with_header(first_run=min(day, header.first_run or day), last_run=max(day, header.last_run or day))


def _with_baseline(context: Context) -> Context:
    commit = context.commit
    if commit.baseline:
        return context
    dates = [state.date for state in commit.states] + [workbook.first_day for workbook in commit.workbooks]
    return context.with_header(baseline=default_baseline(min(*dates, commit.first_run or dt.date.max)))


_COMMANDS: dict[str, Callable[[Context], Context]] = {
    "run": _run,
    "load": _taking(take_exports),
    "adopt": lambda context: _taking(adopt)(_with_run_date(context)),
    "retract": _taking(retract),
    "answer": _taking(answer),
    "close": _taking(close),
    "reopen": _taking(reopen),
    "rebuild": _rebuild,
}
