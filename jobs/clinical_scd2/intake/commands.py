"""Decides what each command takes in, and so what the next commit holds."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

from clinical_scd2.core.findings import refused
from clinical_scd2.intake.adopt.past import adopt
from clinical_scd2.intake.approval.decide import as_counting, decide
from clinical_scd2.intake.approval.hold import held_if_large
from clinical_scd2.intake.decisions.answers import answer, take_answer_files
from clinical_scd2.intake.decisions.closes import close, reopen
from clinical_scd2.intake.decisions.rekey import rekey
from clinical_scd2.intake.decisions.retract import retract
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.form import has_table
from clinical_scd2.intake.master.take import take_loaded_exports, take_master
from clinical_scd2.intake.rates import revaluations
from clinical_scd2.intake.recovery import accept_clock, accept_older_ledger, upgrade
from clinical_scd2.intake.refusals import with_changed_refusals
from clinical_scd2.intake.request import (
    AdoptCommand,
    AnswerCommand,
    ApprovalCommand,
    AsIfApprovedCommand,
    CloseCommand,
    Command,
    LoadCommand,
    RebuildCommand,
    RekeyCommand,
    ReopenCommand,
    RetractCommand,
    RunCommand,
    SendCommand,
)
from clinical_scd2.intake.settings import changed_settings, rebuilt_baseline, require_signed_columns
from clinical_scd2.intake.workbooks.inbox import new_files, sent_file
from clinical_scd2.intake.workbooks.keys import arrivals
from clinical_scd2.intake.workbooks.take import take_workbooks
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import PublishedFrom
from clinical_scd2.rules.cell import RULES
from clinical_scd2.wording.findings import DeclinedError, RefusalError

PAST_TENSES = {
    "answer": "answered",
    "retract": "retracted",
    "rekey": "re-keyed",
    "close": "closed",
    "reopen": "reopened",
    "approve": "approved",
    "reject": "rejected",
    "rebuild": "rebuilt",
}


def take_in(intake: Intake, command: Command, lost: PublishedFrom | None = None) -> tuple[Commit | None, IntakeResult]:
    """Return the commit to make, unless nothing is new, with its rows and findings.

    `lost` is the commit that the history was published from, if a rebuild is to accept that the ledger lacks it.
    """
    config, base = intake.config, intake.base
    if not base.commits and not isinstance(command, RunCommand | LoadCommand | AdoptCommand):
        raise RefusalError([refused("no_ledger", ledger=config.ledger)])
    changed = changed_settings(config, base)
    if changed and _only_reopens(intake, command):  # a rebuild may wait for this, so it keeps the old settings
        intake, changed = intake.with_header(config=base.commits[-1].config), []
    if changed and not isinstance(command, RebuildCommand):
        raise RefusalError([refused("settings_changed", settings=changed)])
    if not getattr(command, "reason", "none is needed").strip():
        raise DeclinedError(PAST_TENSES[command.name], refused("reason_needed"))
    intake = intake if base.rules == RULES else intake.after(revaluations(intake))
    upgraded = upgrade(intake)
    intake = intake.after(upgraded)
    intake = _after(intake.after(accept_older_ledger(intake, lost)) if lost else intake, command)
    has_news = bool(changed or upgraded.findings or (base.commits and base.renamed_before != config.renamed))
    taken = with_changed_refusals(intake, command if isinstance(command, RunCommand) else None, has_news=has_news)
    intake = replace(intake, taken=taken)
    if (taken.inputs.is_empty and not has_news) or not intake.index.states:
        return None, taken
    intake = intake.with_baseline()
    intake = intake.after(arrivals(intake))
    return intake.after(revaluations(intake)).commit, taken


def _only_reopens(intake: Intake, command: Command) -> bool:
    if isinstance(command, ApprovalCommand):
        reopenings = {each.submission.id for each in intake.base.waiting if each.submission.kind == "reopening"}
        return not command.approves or reopenings.issuperset(command.spelled_ids)
    if isinstance(command, AsIfApprovedCommand):
        return intake.base.submissions[command.id].submission.kind == "reopening"
    return isinstance(command, ReopenCommand)


def _after(intake: Intake, command: Command) -> Intake:
    def decided(taken: IntakeResult) -> Intake:
        return intake.after(held_if_large(intake, taken, intake.header.by))

    match command:
        case RunCommand():
            return _after_run(replace(intake, allow_removals=command.allow_removals), command)
        case SendCommand():
            return _after_send(intake, command)
        case LoadCommand():
            return intake.after(take_loaded_exports(replace(intake, allow_removals=command.allow_removals), command))
        case AdoptCommand():
            intake = _with_run_date(intake, intake.today)
            return intake.after(adopt(intake, command))
        case AnswerCommand():
            return decided(answer(intake, command))
        case RetractCommand(target, reason):
            return decided(retract(intake, target, reason))
        case RekeyCommand():
            return decided(rekey(intake, command))
        case CloseCommand(day, reason):
            return intake.after(close(intake, day, reason))
        case ReopenCommand(day, reason):
            return decided(reopen(intake, day, reason))
        case ApprovalCommand():
            return intake.after(decide(intake, command))
        case AsIfApprovedCommand(id):
            return intake.after(as_counting(intake, intake.base.submissions[id].submission))
        case RebuildCommand():
            require_signed_columns(intake.config, intake.base)
            intake = intake.after(accept_clock(intake)) if command.clock_was_ahead else intake
            return intake.with_header(baseline=rebuilt_baseline(intake.config, intake.base))


def _after_run(intake: Intake, command: RunCommand) -> Intake:
    """Take in sheets of answers, then the master, and then workbooks, whose keys and types come from the master."""
    run_date = command.date or intake.today
    intake = _with_run_date(intake, run_date)
    until = min(intake.now, intake.grain.last_point(command.until or run_date))
    files, unread = new_files(intake, run_date, command.workbooks)
    if files:
        intake.tables.require_engine()
    intake = intake.after(unread).after(take_answer_files(intake, [file for file in files if file.answers]))
    workbooks = [file for file in files if not file.answers]

    def read_back_to(days: Iterable[dt.date]) -> Intake:
        return intake.with_header(first_run=min([intake.header.first_run or run_date, *_sent_alone(intake), *days]))

    def with_master_and_workbooks(start: Intake) -> tuple[Intake, dt.date | None]:
        start = start.after(take_master(start, until))
        if not start.index.states:
            return start, None
        if workbooks:  # they are checked against earlier ones, whose new studies may have come just now
            start = start.after(arrivals(start))
        taken, first_addition = take_workbooks(start, workbooks, command.replaces)
        return start.after(taken), first_addition

    if not intake.config.master:
        return with_master_and_workbooks(intake)[0]
    # A master table is read back to the earliest addition. The files' names tell its date, unless a row has its own.
    named = read_back_to(file.date for file in workbooks if not intake.date_findings(file.date))
    result, first_addition = with_master_and_workbooks(named)
    dated = read_back_to([first_addition] if first_addition else [])
    is_right = dated.header.first_run == named.header.first_run
    return result if is_right or not has_table(intake) else with_master_and_workbooks(dated)[0]


def _after_send(intake: Intake, command: SendCommand) -> Intake:
    if intake.is_repeat:
        return intake
    file = sent_file(intake, command)
    if isinstance(file, IntakeResult):
        return intake.after(file)
    if file.answers:
        return intake.after(take_answer_files(intake, [file]))
    return intake.after(take_workbooks(intake, [file], [file.name] * command.corrects)[0])


def _sent_alone(intake: Intake) -> list[dt.date]:
    """Return the first day of each workbook with additions that came in without a look at the master."""
    commits = [commit for commit in intake.base.commits if commit.command == SendCommand.name]
    inputs = [*commits, *(submission.inputs for commit in commits for submission in commit.submissions)]
    return [save.first_day for each in inputs for save in each.workbooks if save.net]


def _with_run_date(intake: Intake, day: dt.date) -> Intake:
    if faults := intake.date_findings(day):
        raise DeclinedError("run", faults[0])
    header = intake.header
    return intake.with_header(first_run=min(day, header.first_run or day), last_run=max(day, header.last_run or day))
