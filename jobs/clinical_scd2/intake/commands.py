"""What each command takes in."""

import datetime as dt
from collections.abc import Callable

from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.metadata import default_baseline
from clinical_scd2.intake.adopt.past import adopt
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.decisions.retract import retract
from clinical_scd2.intake.master.take import take_exports, take_master
from clinical_scd2.intake.settings import changed_settings, rebuilt_baseline
from clinical_scd2.intake.workbooks.take import take_workbooks
from clinical_scd2.ledger.records import Commit
from clinical_scd2.wording.findings import sentence


def take_in(context: Context) -> tuple[Commit | None, Taken]:
    """The commit to make, unless nothing is new, and what goes with it."""
    spec, base, command = context.spec, context.base, context.request.command
    changed = changed_settings(spec, base)
    if command == "rebuild":
        if not base.commits:
            raise InputError(f"There is no ledger {spec.ledger} to rebuild from. Start with `scd2 run` or `scd2 load`.")
        context = context.with_header(baseline=rebuilt_baseline(spec, base))
        return context.commit if changed else None, context.taken
    if changed:
        raise InputError(
            f"{' and '.join(changed)} changed since the history was built; nothing changed. "
            "Run `scd2 rebuild` (first with --dry-run) to apply that to the whole past, or undo the edit."
        )
    if command in ("run", "adopt"):
        context = _with_run_date(context)
    context = context.after(_COMMANDS[command](context))
    if context.taken.inputs.is_empty or not context.manifest.states:
        return None, context.taken
    return _with_baseline(context).commit, context.taken


def _run(context: Context) -> Taken:
    run_date = context.request.date or context.today
    master = take_master(context, run_date)
    context = context.after(master)
    return master + take_workbooks(context, run_date) if context.manifest.states else master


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


_COMMANDS: dict[str, Callable[[Context], Taken]] = {
    "run": _run,
    "load": take_exports,
    "retract": retract,
    "adopt": adopt,
}
