"""Real DAG runs around a scripted spark-submit: what the job is told, and what Airflow makes of its answer."""

import json
import os
import sys
from datetime import UTC, date, datetime
from importlib.metadata import version

import pytest

from airflow_dag.plain_airflow import connection, write_config
from clinical_scd2.config.spec import Spec
from clinical_scd2.job.protocol import STAGES, Reply, Task

SCRIPT = """\
import json, pathlib, sys
folder = pathlib.Path(__file__).parent
with open(folder / "calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
answers = json.loads((folder / "answers").read_text())
output, code = answers[min(len((folder / "calls").read_text().splitlines()), len(answers)) - 1]
print(output)
sys.exit(code)
"""
CLUSTER = connection("cluster", conn_type="spark", host="local[1]")
DONE = (Reply().line(), 0)


class ScriptedJob:
    def __init__(self, airflow, folder):
        self.airflow, self.folder = airflow, folder
        self.config = folder / "study.toml"
        (folder / "spark-submit").write_text(f"#!{sys.executable}\n{SCRIPT}")
        (folder / "spark-submit").chmod(0o755)
        (folder / "calls").touch()

    def run(self, *answers, one_task=True, top="", env=CLUSTER, **options):
        """Each call gets the next of `answers`, and the last one stays."""
        (self.folder / "answers").write_text(json.dumps(answers))
        table = f"""
            connection = "cluster"
            one_task = {json.dumps(one_task)}
            retries = 1
            retry_delay_seconds = 1
            spark_conf = {{"spark.jars" = "ours.jar", "spark.executor.cores" = 2}}
        """
        path = {"PATH": f"{self.folder}{os.pathsep}{os.defpath}"}
        return self.airflow.run(write_config(self.config, table, top), self.folder, env | path, **options)

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    @property
    def tasks(self):
        return [Task.decode(call[-1].removeprefix("--task=")) for call in self.calls]


@pytest.fixture
def job(airflow, tmp_path):
    return ScriptedJob(airflow, tmp_path)


def test_each_stage_is_one_submit_and_the_publish_emits_the_asset_with_its_counts(job):
    published = ("2 studies changed\n" + Reply(published=True, counts={"inserted": 2}).line(), 0)

    run = job.run(published, one_task=False, logical_date=datetime(2026, 4, 11, tzinfo=UTC))

    assert run.states == dict.fromkeys(STAGES, "success")
    assert sorted(task.stage for task in job.tasks) == sorted(STAGES)
    assert len({task.run_id for task in job.tasks}) == 1
    assert job.tasks[0].spec == Spec.read(job.config)
    assert {"local[1]", "client", "spark.jars=ours.jar", "spark.executor.cores=2"} <= set(job.calls[0])
    assert "2 studies changed" in run.log
    assert run.asset_events == [
        ("purgo_playground.clinical_study_scd2", {"date": "2026-04-11", "action": "run", "inserted": 2})
    ]


def test_a_day_with_nothing_new_ends_green_after_the_first_task(job):
    run = job.run((Reply(idle=True).line(), 0), one_task=False)

    assert run.state == "success"
    assert run.states == dict.fromkeys(STAGES, "skipped") | {"snapshot_historical": "success"}


def test_a_run_that_publishes_nothing_wakes_no_downstream_dag(job):
    run = job.run(DONE, run_conf={"dry_run": True})

    assert (run.state, run.asset_events, job.tasks[0].dry_run) == ("success", [], True)


def test_the_date_is_that_of_the_dimensions_time_zone_with_or_without_a_logical_date(job):
    evening = datetime(2026, 4, 11, 23, tzinfo=UTC)

    job.run(DONE, top='timezone = "Asia/Tokyo"', logical_date=evening)
    job.run(DONE, top='timezone = "America/New_York"', logical_date=evening)
    job.run(DONE, top='timezone = "Asia/Tokyo"', logical_date=None, run_after=evening)

    assert [task.date for task in job.tasks] == [date(2026, 4, 12), date(2026, 4, 11), date(2026, 4, 12)]
    assert len({task.run_id for task in job.tasks}) == 3


def test_a_refusal_fails_once_with_the_whole_message(job):
    message = "\n".join(["finance.xlsx was not applied; nothing changed.", *(f"  Changes!B{n}  no" for n in range(99))])

    run = job.run((Reply(refusal=message).line() + "\nthe JVM's last words", 2))

    assert (run.state, run.tries, run.errors) == ("failed", {"run": 1}, [message])


@pytest.mark.parametrize(
    "failure",
    [("OutOfMemoryError", 1), ("python: can't open file", 2), (f"  {Reply(refusal='a cell').line()}", 1), ("", 0)],
    ids=["a crash", "exit 2 with no reply", "a reply quoted in a cell", "exit 0 with no reply"],
)
def test_anything_else_is_retried_as_the_same_run(job, failure):
    run = job.run(failure, DONE)

    assert (run.state, run.tries) == ("success", {"run": 2})
    assert failure[0] in run.errors[0]
    assert job.tasks[0] == job.tasks[1]


@pytest.mark.parametrize("env", [{}, {"AIRFLOW_CONN_CLUSTER": "spark://local[*]"}], ids=["missing", "unencoded URI"])
def test_a_connection_that_cannot_be_read_does_not_become_yarn(job, env):
    run = job.run(DONE, env=env)

    assert (run.state, job.calls) == ("failed", [])
    assert "cluster" in run.errors[-1]


def test_the_form_reaches_the_job_as_typed(job):
    typed = {"action": "retract", "target": "{{ ds }}; $(id).xlsx", "reason": "{% sent %} 'twice'\n100%s"}

    job.run(DONE, run_conf=typed, top='unknown_text = "{{ 1 / 0 }}"')

    (task,) = job.tasks
    assert task.model_dump(include=set(typed)) == typed
    assert (task.spec.unknown_text, task.by) == ("{{ 1 / 0 }}", "dag_test")


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"dryrun": True}, 'Did you mean "dry_run"?'),
        ({"action": "retract", "target": "a.xlsx", "reason": " "}, "say what and why"),
        ({"target": "a.xlsx", "reason": "sent twice"}, 'Trigger again with "retract"'),
    ],
)
def test_a_slip_in_the_form_starts_no_job(job, conf, message):
    run = job.run(DONE, run_conf=conf)

    assert (run.state, run.tries, job.calls) == ("failed", {"run": 1}, [])
    assert message in run.errors[0]


def test_the_spark_providers_client_is_the_same_code_as_pyspark():
    assert version("pyspark-client") == version("pyspark")
