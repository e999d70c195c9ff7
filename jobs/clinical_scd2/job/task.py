"""One task of the DAG, as spark-submit, `python -m` or a Databricks wheel task runs it."""

import argparse
import logging
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.text import printable
from clinical_scd2.intake.request import Request
from clinical_scd2.job.protocol import ALL_STAGES, STAGES, Reply, Task
from clinical_scd2.ledger.store import Store
from clinical_scd2.publish.summary import Summary
from clinical_scd2.runner import Run
from clinical_scd2.runtime.progress import show_progress
from clinical_scd2.runtime.session import silence_query_logs

log = logging.getLogger("clinical_scd2")


def run_task(spark: SparkSession, task: Task) -> Reply:
    request = Request(
        task.action,
        task.date if task.action == "run" else None,
        dry_run=task.dry_run,
        target=task.target,
        reason=task.reason,
        by=task.by,
        run_id=task.run_id,
    )
    store = Store(spark, task.spec, Path(task.home))
    run = Run(store, request)
    try:
        if task.stage == STAGES[0]:
            summary = run.snapshot_historical()
            return _reply(store, task, summary) if summary else Reply()
        if task.stage in (ALL_STAGES, STAGES[-1]):
            return _reply(store, task, run.whole() if task.stage == ALL_STAGES else run.publish())
        if not run.middle_stage(task.stage):
            log.info("This run is over, or its inputs are out of date. `publish` does whatever is missing.")
        return Reply()
    except InputError as error:
        return Reply(refusal=printable(str(error), keep="\n"))


def _reply(store: Store, task: Task, summary: Summary) -> Reply:
    print("\n".join(f"| {line}" for line in str(summary).split("\n")))  # so that no users' text starts a line
    counts = summary.counts if summary.published else {}
    if not counts and task.stage != STAGES[0]:  # an earlier try may have published and then died
        own = [receipt.counts for receipt in store.ledger.records().receipts if receipt.run_id == task.run_id]
        counts = next(filter(None, own), {})
    return Reply(
        idle=task.stage == STAGES[0], published=bool(counts), counts=counts, refusal="\n".join(summary.refusals)
    )


def _run_from_arguments() -> Reply:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", required=True, type=Task.decode, help="what the DAG's operator encodes")
    task = parser.parse_known_args()[0].task
    show_progress()
    silence_query_logs()
    reply = run_task(SparkSession.builder.getOrCreate(), task)
    print(reply.line(), flush=True)
    return reply


def main() -> int:
    try:
        return 2 if _run_from_arguments().refusal else 0
    except Scd2Error as error:
        print(printable(str(error), keep="\n"), file=sys.stderr)
        return 1


def wheel_task() -> None:
    """Databricks fails a task on any SystemExit, and reports only an exception's text."""
    reply = _run_from_arguments()
    if reply.refusal:
        raise InputError(f"{reply.refusal}\n{reply.line()}")


if __name__ == "__main__":
    sys.exit(main())
