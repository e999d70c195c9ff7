"""Real DAG runs through the Databricks provider, against the stand-in with scripted outcomes."""

import os
import signal
from importlib.metadata import version

import pytest
from databricks.sdk.service.jobs import RunOutput

from airflow_dag.plain_airflow import write_config
from clinical_scd2.job.protocol import Change, Reply, Task
from clusters.jobs_api import JobsApi

WHEEL = "/Volumes/main/scd2/files/clinical_scd2.whl"
DONE = RunOutput(logs=f"1 study changed\n{Reply(change=Change(version=1, counts={'inserted': 1})).line()}\n")


@pytest.fixture
def api():
    with JobsApi(lambda _: DONE) as api:
        yield api


@pytest.fixture
def start(airflow, api, tmp_path):
    def start(more="", retries=1):
        table = f"""
            engine = "databricks"
            wheel = "{WHEEL}"
            one_task = true
            poll_seconds = 1
            timeout_minutes = 1
            retries = {retries}
            retry_delay_seconds = 1
            {more}
        """
        folders = 'inbox = "/Volumes/main/scd2/files/inbox"\nruns = "/Volumes/main/scd2/files/runs"'
        return airflow.start(write_config(tmp_path / "study.toml", table, folders), tmp_path, api.connection)

    return start


@pytest.mark.parametrize(
    ("setting", "compute"),
    [
        ("", {"environment_key": "scd2"}),
        ('cluster_id = "0411-x"', {"existing_cluster_id": "0411-x", "libraries": [{"whl": WHEEL}]}),
        (
            'new_cluster = {spark_version = "17.3.x-scala2.13", num_workers = 2, cluster_name = "{{ ds }}"}',
            {
                "new_cluster": {"spark_version": "17.3.x-scala2.13", "num_workers": "2", "cluster_name": "{{ ds }}"},
                "libraries": [{"whl": WHEEL}],
            },
        ),
    ],
    ids=["serverless", "existing cluster", "new cluster"],
)
def test_a_task_is_one_wheel_run_with_its_link_and_its_output(start, api, setting, compute):
    run = start(setting).result()

    (submitted,) = api.runs
    (task,) = submitted.request["tasks"]
    (word,) = task.pop("python_wheel_task")["named_parameters"].values()
    assert task == {"task_key": "all", **compute}
    assert Task.decode(word).config.airflow.wheel == WHEEL
    assert (run.state, run.links) == ("success", {"run": f"{api.url}/run/1"})
    assert "1 study changed" in run.log
    assert run.asset_events[0][1]["inserted"] == 1


def test_further_fields_and_wheels_reach_the_request(start, api):
    readers = '[{group_name = "finance", permission_level = "CAN_VIEW"}]'

    start(f'more_wheels = ["/Volumes/a/b/c/x.whl"]\nrun = {{access_control_list = {readers}}}').result()

    request = api.runs[0].request
    assert request["access_control_list"] == [{"group_name": "finance", "permission_level": "CAN_VIEW"}]
    assert request["environments"][0]["spec"]["dependencies"] == ["/Volumes/a/b/c/x.whl", WHEEL]


@pytest.mark.slow
def test_a_short_outage_of_the_api_fails_no_try(start, api):
    api.lose_answers["get"] = 4

    run = start(retries=0).result()

    assert (run.state, len(api.runs)) == ("success", 1)


def test_a_retry_submits_again_and_a_repeated_request_does_not(start, api):
    outcomes = [RunOutput(error="The cluster was lost"), DONE]
    api.execute = lambda _: outcomes.pop(0)
    api.lose_answers["submit"] = 1

    run = start().result()

    assert (run.state, run.tries["run"], len(api.runs)) == ("success", 2, 2)
    assert "The cluster was lost" in run.errors[0]


@pytest.mark.skipif(version("apache-airflow") < "3.3", reason="Airflow keeps a task's state from 3.3 on")
def test_a_retry_waits_for_the_run_that_the_last_try_lost_sight_of(start, api):
    api.execute = lambda _: None
    api.lose_answers["get"] = 6  # three attempts each, for the state and for the output
    answer = api.get

    def finish_once_seen_again(run_id):
        seen = answer(run_id)
        if not api.lose_answers["get"]:
            api.runs[0].output = DONE
        return seen

    api.get = finish_once_seen_again
    run = start("api_tries = 3").result()

    assert (run.state, run.tries["run"], len(api.runs)) == ("success", 2, 1)


def test_a_refusal_fails_once_and_keeps_its_link(start, api):
    message = 'finance.xlsx was not applied; nothing changed.\n  Changes!B9  "12k" is not an amount.'
    api.execute = lambda _: RunOutput(error=f"InputError: {message}\n{Reply(refusal=message).line()}")

    run = start().result()

    assert (run.state, run.tries["run"], run.errors) == ("failed", 1, [message])
    assert run.links == {"run": f"{api.url}/run/1"}


def test_questions_come_through_the_error_of_a_run_whose_output_is_withheld(start, api):
    reply = Reply(change=Change(version=1), attention="Does the move include the 100?")
    api.execute = lambda _: RunOutput(error=f"InputError: Does the move ...\n{reply.line()}")

    run = start().result()

    assert run.states == {"run": "success", "needs_attention": "failed"}
    assert (run.errors, len(run.asset_events)) == ([reply.attention], 1)


def test_a_reply_that_is_cut_short_does_not_hide_the_failure(start, api):
    api.execute = lambda _: RunOutput(logs=Reply(refusal="no").line()[:-5], error="The driver ran out of memory")

    run = start(retries=0).result()

    assert "The driver ran out of memory" in run.errors[0]


def test_a_success_whose_output_is_withheld_counts_as_a_change(start, api):
    api.execute = lambda _: RunOutput()

    run = start().result()

    assert (run.state, len(run.asset_events)) == ("success", 1)


def test_a_killed_task_cancels_its_run(start, api, airflow):
    api.execute = lambda _: None
    running = start(retries=0)

    assert api.polled.wait(120)
    os.kill(airflow.pid, signal.SIGTERM)

    assert running.result().state == "failed"
    assert [run.cancelled for run in api.runs] == [True]
