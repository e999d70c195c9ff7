"""One task of the DAG, as spark-submit, `python -m` or a Databricks wheel task runs it."""

import argparse
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.location import located
from clinical_scd2.core.text import printable
from clinical_scd2.engine import open_session
from clinical_scd2.job.protocol import Reply, Task
from clinical_scd2.job.stage import run_stage
from clinical_scd2.ledger.store import Store
from clinical_scd2.runtime.lean import keep_lean
from clinical_scd2.runtime.progress import show_progress
from clinical_scd2.runtime.session import silence_query_logs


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
        return run_stage(Store(spark, task.config, located(task.home)), task)
    except InputError as error:
        return Reply(refusal=printable(str(error), keep="\n"))


def _sail(task: Task) -> SparkSession:
    try:
        return open_session(task.config, task.home, "sail")
    except InputError as error:
        raise InputError(f'{error} For the DAG, that is engine = "spark-submit" under [airflow].') from None


if __name__ == "__main__":
    sys.exit(main())
