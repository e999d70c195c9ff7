"""The real job under the real scheduler of `make airflow`, over a real Spark Connect server."""

import shutil
from contextlib import suppress
from datetime import date, timedelta

import psutil
import pytest

from airflow_dag.plain_airflow import connection
from clinical_scd2.job.protocol import STAGES, Task
from clusters.laptop_server import laptop_airflow
from clusters.small_dimension import SmallDimension
from clusters.spark_servers import remote, wait_for

pytestmark = pytest.mark.slow

DAG = "scd2_study"
WEEK = [date(2026, 4, 11) + timedelta(days) for days in range(7)]


def kill_a_job(launcher, stage):
    for process in psutil.Process(launcher.pid).children(recursive=True):
        with suppress(psutil.Error, IndexError):
            option, _, word = process.cmdline()[-1].partition("=")
            if option == "--task" and Task.decode(word).stage == stage:
                process.kill()
                return True
    return False


def test_a_backfill_a_retraction_and_clears_end_in_the_history_of_scd2_run(connect, tmp_path):
    ours = SmallDimension(tmp_path / "dag", 'engine = "connect"\nretry_delay_seconds = 1', remote(connect))
    reference = SmallDimension(tmp_path / "command", "", remote(connect))
    for number, day in enumerate(WEEK[1:], start=1):
        reference.send(f"finance_{day}.csv", f"S-1,{number},\nS-{2 + number % 2},,Phase {number}\n")
    reference.scd2("run", "--date", str(WEEK[-1]))
    shutil.rmtree(ours.inbox)
    env = {"SCD2_CONFIG": ours.config, "SCD2_HOME": ours.home}
    env |= connection("spark_connect_default", conn_type="spark_connect", host="127.0.0.1", port=connect)

    with laptop_airflow(tmp_path, env) as (launcher, api):
        api.unpause(DAG)
        today = api.trigger(DAG)
        assert sorted(task["state"] for task in api.tasks(DAG, today["dag_run_id"])) == ["skipped"] * 6 + ["success"]

        shutil.copytree(reference.inbox, ours.inbox)
        dates = {"from_date": f"{WEEK[0]}T00:00:00Z", "to_date": f"{WEEK[-1]}T00:00:00Z"}
        api.call("POST", "backfills", dag_id=DAG, run_backwards=True, max_active_runs=3, **dates)
        wait_for(lambda: kill_a_job(launcher, "detect_changes"))
        runs = api.finished_runs(DAG, at_least=8)
        assert {run["state"] for run in runs} == {"success"}
        assert [task["task_id"] for task in api.tasks(DAG) if task["try_number"] > 1] == ["detect_changes"]
        assert len(reference.history()) == 17
        assert ours.history() == reference.history()
        newest, next_newest = runs[1:3]
        assert newest["logical_date"] > next_newest["logical_date"]
        assert next_newest["start_date"] < newest["end_date"]

        api.trigger(DAG, action="retract", target=f"finance_{WEEK[2]}.csv", reason="sent twice")
        reference.scd2("retract", f"finance_{WEEK[2]}.csv", "--reason", "sent twice")
        runs = api.clear(DAG, newest["dag_run_id"], *STAGES[1:])
        assert {run["state"] for run in runs} == {"success"}
        assert ours.history() == reference.history()
        actions = [event["extra"]["action"] for event in api.call("GET", "assets/events")["asset_events"]]
        assert {"run", "retract"} == set(actions)
    ours.scd2("verify")
