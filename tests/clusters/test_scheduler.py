"""The real job, on Sail, under the real scheduler of `make airflow`."""

import shutil
import signal
from contextlib import suppress
from datetime import date, timedelta

import psutil
import pytest

from airflow_dag.small_dimension import AFTER_FIRST_WORKBOOK, SmallDimension
from clinical_scd2.job.protocol import TASKS, Task
from clusters.laptop_server import laptop_airflow
from clusters.spark_servers import wait_for
from tools.laptop.environment import DAGS

pytestmark = pytest.mark.slow

DAG, ACTIONS = "scd2_study", "scd2_study.actions"
ON_SAIL = 'engine = "sail"\nretry_delay_seconds = 1\n'
DAYS = [date(2026, 4, 11) + timedelta(days) for days in range(3)]
DOWNSTREAM = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("dashboard", schedule=[Asset("lab.study_scd2")]):
    EmptyOperator(task_id="refresh")
"""


def settings(dimension):
    return {"SCD2_CONFIG": dimension.config, "SCD2_HOME": dimension.home}


def job_of(launcher, stage):
    for process in psutil.Process(launcher.pid).children(recursive=True):
        with suppress(psutil.Error, IndexError):
            option, _, word = process.cmdline()[-1].partition("=")
            if option == "--task" and Task.decode(word).name == stage:
                return process
    return None


def test_a_backfill_a_killed_job_and_clears_end_in_the_history_of_scd2_run(tmp_path):
    ours, reference = SmallDimension(tmp_path / "dag", ON_SAIL), SmallDimension(tmp_path / "command", "")
    for number, day in enumerate(DAYS[1:], start=1):
        for dimension in (ours, reference):
            dimension.send(f"finance_{day}.csv", f"S-1,{number},\nS-{2 + number % 2},,Phase {number}\n")
    reference.scd2("run", "--date", str(DAYS[-1]))

    with laptop_airflow(tmp_path, settings(ours)) as (launcher, api):
        api.unpause(DAG)
        dates = {"from_date": f"{DAYS[0]}T00:00:00Z", "to_date": f"{DAYS[-1]}T00:00:00Z"}
        api.call("POST", "backfills", dag_id=DAG, run_backwards=True, max_active_runs=3, **dates)
        wait_for(lambda: job_of(launcher, "detect_changes")).kill()
        runs = api.finished_runs(DAG, at_least=3)  # once it has run, the DAG may also catch up on today
        newest, next_newest, _ = (run for run in runs if run["run_type"] == "backfill")
        assert {run["state"] for run in runs} == {"success"}
        assert [task["task_id"] for task in api.tasks(DAG) if task["try_number"] > 1] == ["detect_changes"]
        assert newest["logical_date"] > next_newest["logical_date"]
        assert next_newest["start_date"] < newest["end_date"]
        assert {run["state"] for run in api.clear(DAG, newest["dag_run_id"], *TASKS[3:])} == {"success"}

    assert len(reference.history()) == 9
    assert ours.history() == reference.history()
    ours.scd2("verify")


def test_a_downstream_dag_is_woken_once_for_each_change_of_either_dag(tmp_path):
    dimension = SmallDimension(tmp_path, ON_SAIL + "one_task = true")
    dags = shutil.copytree(DAGS, tmp_path / "dags")
    (dags / "dashboard.py").write_text(DOWNSTREAM)

    with laptop_airflow(tmp_path, settings(dimension) | {"SCD2_DAGS_FOLDER": dags}) as (_, api):
        api.unpause(DAG)
        api.unpause("dashboard")
        first = api.trigger(DAG)
        api.finished_runs("dashboard", at_least=1)
        api.clear(DAG, first["dag_run_id"], "run")
        dimension.send("sites_2026-04-12.csv", "S-3,12k,\n")
        assert api.trigger(DAG)["state"] == "failed"
        dimension.send("finance_2026-04-13.csv", "S-3,5,\n")
        second = api.trigger(DAG)
        api.finished_runs("dashboard", at_least=2)
        retraction = {"action": "retract", "target": "finance_2026-04-13.csv", "reason": "sent in error"}
        assert api.trigger(ACTIONS, dry_run=True, **retraction)["state"] == "success"
        third = api.trigger(ACTIONS, **retraction)
        api.clear(ACTIONS, third["dag_run_id"], "run")
        assert api.trigger(ACTIONS, action="close", day="2026-04-11", reason="signed")["state"] == "success"
        (asset,) = api.call("GET", "assets")["assets"]
        api.finished_run(DAG, api.call("POST", f"assets/{asset['id']}/materialize")["dag_run_id"])
        woken = api.finished_runs("dashboard", at_least=3)
        events = api.call("GET", "assets/events?order_by=timestamp")["asset_events"]

    assert [event["source_run_id"] for event in events] == [run["dag_run_id"] for run in (first, second, third)]
    assert [run["state"] for run in woken] == ["success"] * 3


def outliving(launcher, number):
    """Send a signal to the launcher, and return those of its processes that are left once it has ended."""
    family = psutil.Process(launcher.pid).children(recursive=True)
    launcher.send_signal(number)
    assert (launcher.wait(), len(family) >= 3) == (0, True)
    return [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def test_a_signal_ends_every_process_and_a_run_goes_on_after_a_restart_with_no_try_lost(tmp_path):
    dimension = SmallDimension(tmp_path, ON_SAIL)

    with laptop_airflow(tmp_path, settings(dimension)) as (launcher, api):
        api.unpause(DAG)
        api.call("POST", f"dags/{DAG}/dagRuns", logical_date=None)
        wait_for(lambda: job_of(launcher, "build_source"))
        assert outliving(launcher, signal.SIGTERM) == []
    with laptop_airflow(tmp_path, settings(dimension)) as (launcher, api):
        (run,) = api.finished_runs(DAG)
        tries = {task["task_id"]: task["try_number"] for task in api.tasks(DAG)}
        assert outliving(launcher, signal.SIGINT) == []

    assert run["state"] == "success"
    assert sum(tries.values()) <= len(tries) + 1  # the one that was stopped
    assert dimension.history() == AFTER_FIRST_WORKBOOK
