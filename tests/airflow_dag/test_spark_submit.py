"""What the job is told, and which of its failures are retried."""

from datetime import UTC, date, datetime

import pytest

from airflow_dag.scripted_job import crashes, replies
from clinical_scd2.config.dimension import Config
from clinical_scd2.job.protocol import TASKS, Change, Reply


def test_each_stage_is_one_submit_and_the_publish_emits_the_asset_with_its_counts(job):
    published = replies("2 studies changed", change=Change(version=3, counts={"inserted": 2}))

    run = job.run(published, one_task=False, logical_date=datetime(2026, 4, 11, tzinfo=UTC))

    assert run.states == dict.fromkeys([*TASKS, "needs_attention"], "success")
    assert sorted(task.name for task in job.tasks) == sorted(TASKS)
    assert len({task.run_id for task in job.tasks}) == 1
    assert job.tasks[0].config == Config.read(job.config)
    assert {"local[1]", "client", "spark.jars=ours.jar", "spark.executor.cores=2"} <= set(job.calls[0])
    assert "2 studies changed" in run.log
    assert run.asset_events == [
        ("purgo_playground.clinical_study_scd2", {"date": "2026-04-11", "action": "run", "version": 3, "inserted": 2})
    ]


def test_the_date_is_that_of_the_dimensions_time_zone_with_or_without_a_logical_date(job):
    evening = datetime(2026, 4, 11, 23, tzinfo=UTC)
    tasks = []

    for zone, moment in [
        ("Asia/Tokyo", {"logical_date": evening}),
        ("America/New_York", {"logical_date": evening}),
        ("Asia/Tokyo", {"logical_date": None, "run_after": evening}),
    ]:
        job.run(top=f'timezone = "{zone}"', **moment)
        tasks += job.tasks

    assert [task.date for task in tasks] == [date(2026, 4, 12), date(2026, 4, 11), date(2026, 4, 12)]
    assert len({task.run_id for task in tasks}) == 3


def test_a_run_that_can_do_nothing_fails_once_with_the_whole_message_and_no_traceback(job):
    message = "\n".join(["study.toml was not applied; nothing changed.", *(f"  setting {n}  no" for n in range(99))])

    run = job.run(replies(refusal=message))

    assert (run.states["run"], run.tries["run"], run.errors) == ("failed", 1, [message])
    assert message in run.log
    assert "Traceback" not in run.log


@pytest.mark.parametrize(
    "failure",
    [crashes("OutOfMemoryError", 1), crashes("python: can't open file", 2), crashes(Reply(refusal="a cell").line(), 0)],
    ids=["a crash", "exit 2", "exit 0 with a reply only in the output"],
)
def test_anything_else_is_retried_as_the_same_run(job, failure):
    run = job.run(failure, replies())

    assert (run.state, run.tries["run"]) == ("success", 2)
    assert failure[0] in run.log
    assert job.tasks[0] == job.tasks[1]


@pytest.mark.parametrize("env", [{}, {"AIRFLOW_CONN_CLUSTER": "spark://local[*]"}], ids=["missing", "unencoded URI"])
def test_a_connection_that_cannot_be_read_does_not_become_yarn(job, env):
    run = job.run(env=env)

    assert (run.state, job.calls) == ("failed", [])
    assert "cluster" in run.errors[-1]


def test_a_real_run_makes_the_default_folders_for_inputs_and_none_that_is_set(job):
    def made():
        return {name for name in ("inbox/clinical_study", "exports/clinical_study", "share") if (home / name).is_dir()}

    home = job.folder

    job.run(run_conf={"dry_run": True})
    assert made() == set()
    job.run(top='inbox = "share"')
    assert made() == {"exports/clinical_study"}
    job.run()
    assert made() == {"exports/clinical_study", "inbox/clinical_study"}
