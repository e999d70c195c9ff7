"""One task of the DAG, as spark-submit, `python -m` or a Databricks wheel task runs it."""

import argparse
import logging
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.location import located
from clinical_scd2.core.text import printable
from clinical_scd2.intake.request import (
    AnswerCommand,
    ApprovalCommand,
    CloseCommand,
    Command,
    RebuildCommand,
    RekeyCommand,
    ReopenCommand,
    Request,
    RetractCommand,
    RunCommand,
)
from clinical_scd2.job.protocol import (
    ALL_TASKS,
    FIRST_TASK,
    LAST_TASK,
    NEEDS_ATTENTION,
    Reply,
    Task,
)
from clinical_scd2.job.replies import final_reply, idle_reply, todays_reply
from clinical_scd2.ledger.store import Store
from clinical_scd2.run.runner import Run
from clinical_scd2.runtime.process import keep_lean, show_progress
from clinical_scd2.runtime.session import silence_query_logs
from clinical_scd2.storage.engines.choose import open_session
from clinical_scd2.wording.findings import error_text

log = logging.getLogger(__name__)


def main() -> int:
    """Exits with 0 whenever it has replied, also with a refusal. Any other end is worth a retry."""
    keep_lean()
    try:
        _run_from_arguments()
    except Scd2Error as error:
        print(printable(str(error), keep="\n"), file=sys.stderr)
        return 1
    return 0


def wheel_task() -> None:
    """Databricks does not promise a run's stdout, so a reply that must not be lost also travels as an error."""
    reply = _run_from_arguments()
    if message := reply.refusal or reply.attention:
        raise InputError(f"{message.splitlines()[0]} Airflow's log has the rest.\n{reply.line()}")


def _run_from_arguments() -> Reply:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", required=True, type=Task.decode, help="what the DAG's operator encodes")
    parser.add_argument("--reply", type=Path, help="the file for the reply")
    arguments = parser.parse_known_args()[0]
    show_progress()
    reply = _run(arguments.task)
    if arguments.reply:
        arguments.reply.write_text(reply.line())
    else:
        print(reply.line(), flush=True)
    return reply


def _run(task: Task) -> Reply:
    try:
        spark = _sail(task) if task.config.airflow.engine == "sail" else SparkSession.builder.getOrCreate()
        silence_query_logs()
        return run_task(Store(spark, task.config, located(task.home)), task)
    except InputError as error:
        return Reply(refusal=printable(error_text(error, commands=False), keep="\n"))


def _sail(task: Task) -> SparkSession:
    try:
        return open_session(task.config, task.home, "sail")
    except InputError as error:
        raise InputError(f'{error} For the DAG, that is engine = "spark-submit" under [airflow].') from None


def run_task(store: Store, task: Task) -> Reply:
    if task.name == NEEDS_ATTENTION:
        return todays_reply(store, task)
    _refuse_outdated_decision(store, task)
    run = Run(store, Request(_command(task), task.form.dry_run, task.by, task.run_id))
    if task.name == FIRST_TASK:
        summary = run.snapshot_historical()
        return idle_reply(store, task, summary) if summary else Reply()
    if task.name in (ALL_TASKS, LAST_TASK):
        summary = run.whole() if task.name == ALL_TASKS else run.publish()
        return final_reply(store, task, summary)
    if not run.middle_task(task.name):
        log.info("This run is over, or its inputs are out of date. `publish` does whatever is missing.")
    return Reply()


def _command(task: Task) -> Command:
    form = task.form
    match form.action:
        case "run":
            return RunCommand(task.date, allow_removals=form.allow_removals, until=task.at)
        case "answer":
            return AnswerCommand(
                dict.fromkeys(form.question_ids, form.verdict) or form.verdict, form.reason, form.target
            )
        case "retract":
            return RetractCommand(form.target, form.reason)
        case "approve" | "reject":
            # Airflow's users have no groups, and are not this machine's logins.
            return ApprovalCommand(tuple(form.approval_ids), form.reason, form.action == "approve", groups=())
        case "rekey":
            assert form.day
            return RekeyCommand(form.target, form.new_key, form.day, form.reason)
        case "close" | "reopen":
            assert form.day
            return (CloseCommand if form.action == "close" else ReopenCommand)(form.day, form.reason)
        case "rebuild":
            return RebuildCommand()


def _refuse_outdated_decision(store: Store, task: Task) -> None:
    """A decision that did nothing at the time must not act, once cleared, on inputs that its author never saw."""
    if task.first_asked is None or task.form.action in ("run", "rebuild"):
        return
    commits = store.ledger.records().index.commits
    if commits and commits[-1].at > task.first_asked and all(commit.run_id != task.run_id for commit in commits):
        raise InputError(
            f"This run was cleared, and the ledger has changed since somebody asked it to {task.form.action}; "
            "nothing changed. If that is still wanted, trigger a new run."
        )


if __name__ == "__main__":
    sys.exit(main())
