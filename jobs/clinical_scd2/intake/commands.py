"""What each command takes in."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import replace

from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.columns import default_baseline
from clinical_scd2.intake.adopt.past import adopt
from clinical_scd2.intake.decisions.answers import answer, take_answer_files
from clinical_scd2.intake.decisions.closes import close, reopen
from clinical_scd2.intake.decisions.retract import retract
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.take import take_exports, take_master
from clinical_scd2.intake.recovery import accept_clock, accept_older_ledger, upgrade
from clinical_scd2.intake.refusals import with_changed_refusals
from clinical_scd2.intake.settings import changed_settings, rebuilt_baseline, require_signed_columns
from clinical_scd2.intake.workbooks.inbox import new_files
from clinical_scd2.intake.workbooks.take import take_workbooks
from clinical_scd2.ledger.records import Commit
from clinical_scd2.wording.findings import sentence


def take_in(intake: Intake) -> tuple[Commit | None, IntakeResult]:
    """The commit to make, unless nothing is new, and what goes with it."""
    config, base, command = intake.config, intake.base, intake.request.command
    if command not in ("run", "load", "adopt") and not base.commits:
        raise InputError(
            f"There is no ledger {config.ledger} yet. Start with `scd2 run` or `scd2 load`, or check --home."
        )
    changed = changed_settings(config, base)
    if changed and command == "reopen":  # a rebuild may be waiting for this, so it is made under the old settings
        intake, changed = intake.with_header(config=base.commits[-1].config), []
    if changed and command != "rebuild":
        raise InputError(
            f"{' and '.join(changed)} changed since the history was built; nothing changed. "
            "Run `scd2 rebuild` (first with --dry-run) to apply that to the whole past, or undo the edit."
        )
    upgraded = upgrade(intake)
    intake = intake.after(upgraded)
    intake = _COMMANDS[command](intake)
    taken = with_changed_refusals(intake, has_news=bool(changed or upgraded.findings))
    intake = replace(intake, taken=taken)
    if (taken.inputs.is_empty and not changed and not upgraded.findings) or not intake.index.states:
        return None, taken
    return _with_baseline(intake).commit, taken


def _run(intake: Intake) -> Intake:
    """A Delta master is read back to the earliest addition, whose date the names of the files let us guess."""
    intake = _with_run_date(intake)
    run_date = intake.request.date or intake.today
    files, unread = new_files(intake, run_date)
    sheets = [file for file in files if file.answers]
    intake = intake.after(unread).after(take_answer_files(intake, sheets))
    workbooks = [file for file in files if not file.answers]

    def read_back_to(days: Iterable[dt.date]) -> Intake:
        return intake.with_header(first_run=min([intake.header.first_run or run_date, *days]))

    def taken_with(start: Intake) -> tuple[Intake, dt.date | None]:
        start = start.after(take_master(start, run_date))
        if not start.index.states:
            return start, None
        taken, first_addition = take_workbooks(start, workbooks)
        return start.after(taken), first_addition

    if not intake.config.master:
        return taken_with(intake)[0]
    guess = read_back_to(file.date for file in workbooks if not intake.date_findings(file.date))
    result, first_addition = taken_with(guess)
    known = read_back_to([first_addition] if first_addition else [])
    is_right = known.header.first_run == guess.header.first_run
    return result if is_right or not intake.store.tables.exists(intake.config.master) else taken_with(known)[0]


def _rebuild(intake: Intake) -> Intake:
    if intake.request.older_ledger:
        intake = intake.after(accept_older_ledger(intake))
    if intake.request.clock_was_ahead:
        intake = intake.after(accept_clock(intake))
    require_signed_columns(intake.config, intake.base)
    return intake.with_header(baseline=rebuilt_baseline(intake.config, intake.base))


def _taking(take: Callable[[Intake], IntakeResult]) -> Callable[[Intake], Intake]:
    return lambda intake: intake.after(take(intake))


def _with_run_date(intake: Intake) -> Intake:
    day, header = intake.request.date or intake.today, intake.header
    for finding in intake.date_findings(day):
        raise InputError(f"Nothing was run: {sentence(finding)}")
    return intake.with_header(first_run=min(day, header.first_run or day), last_run=max(day, header.last_run or day))


def _with_baseline(intake: Intake) -> Intake:
    commit = intake.commit
    if commit.baseline:
        return intake
    dates = [state.date for state in commit.states] + [workbook.first_day for workbook in commit.workbooks]
    return intake.with_header(baseline=default_baseline(min(*dates, commit.first_run or dt.date.max)))


_COMMANDS: dict[str, Callable[[Intake], Intake]] = {
    "run": _run,
    "load": _taking(take_exports),
    "adopt": lambda intake: _taking(adopt)(_with_run_date(intake)),
    "retract": _taking(retract),
    "answer": _taking(answer),
    "close": _taking(close),
    "reopen": _taking(reopen),
    "rebuild": _rebuild,
}
