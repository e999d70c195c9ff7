"""The built wheel and the notebook on a real Spark Connect server with catalog tables, behind the stand-in."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

import pytest
from databricks.sdk.service.jobs import RunOutput

from airflow_dag.plain_airflow import write_config
from clinical_scd2.job.protocol import TASKS
from clinical_scd2.shipped import SAMPLES
from clusters.jobs_api import JobsApi
from clusters.spark_servers import remote
from tools.laptop.environment import DAGS

pytestmark = pytest.mark.slow

NOTEBOOK = DAGS.parent / "notebooks" / "scd2_step_by_step.py"
MAKE_MASTER = f"""
spark.sql("CREATE SCHEMA purgo_playground")
master = spark.read.csv({str(SAMPLES / "clinical_study.csv")!r}, header=True, escape='"')
master = master.withColumn("budget_latest_estimate_amt", master.budget_latest_estimate_amt.cast("decimal(18,2)"))
master.write.format("delta").saveAsTable("purgo_playground.clinical_study")
"""
READ_HISTORY = """
display(spark.table("purgo_playground.clinical_study_scd2").orderBy("study_roll_number", "effective_start_date"))
"""


class Workspace:
    def __init__(self, folder, port):
        self.volume = folder
        self.env = os.environ | remote(port) | {"DATABRICKS_RUNTIME_VERSION": "client.4.0"}
        build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
        subprocess.run(build, cwd=DAGS.parent, check=True, capture_output=True)
        (self.wheel,) = folder.glob("*.whl")

    def run_wheel_task(self, request):
        (wheel,) = request["environments"][0]["spec"]["dependencies"]
        task = request["tasks"][0]["python_wheel_task"]
        arguments = [f"--{name}={value}" for name, value in task["named_parameters"].items()]
        done = self._serverless(wheel, "wheel", task["package_name"], task["entry_point"], *arguments)
        if done.returncode == 0:
            return RunOutput(logs=done.stdout)
        trace, _, error = done.stderr.rstrip().rpartition("\n")
        return RunOutput(logs=done.stdout, error=json.loads(error) if error[:1] == '"' else error, error_trace=trace)

    def run_notebook(self, source):
        """The DataFrames that it displays."""
        (self.volume / "notebook.py").write_text(source)
        done = self._serverless(self.wheel, "notebook", self.volume / "notebook.py")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def _serverless(self, wheel, *arguments):
        installed = self.volume / "installed"
        if not installed.exists():
            ZipFile(wheel).extractall(installed)
        command = [sys.executable, Path(__file__).with_name("serverless.py"), *arguments]
        env = self.env | {"PYTHONPATH": str(installed)}
        return subprocess.run(command, cwd=self.volume, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def workspace(connect, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("volume"), connect)
    workspace.run_notebook(MAKE_MASTER)
    return workspace


@pytest.fixture(scope="module")
def displayed(workspace):
    return workspace.run_notebook(NOTEBOOK.read_text())


def unstamped(versions):
    return [version | {"etl_updated_timestamp": None} for version in versions]


def test_the_notebook_displays_each_step_and_the_sorted_history(displayed):
    historical, _, changed, expired, new, unchanged, final = displayed

    assert len(changed) == len(expired) == len(new) == len(historical) - len(unchanged) > 0
    in_order = sorted(
        expired + new + unchanged, key=lambda row: (row["study_roll_number"], row["effective_start_date"])
    )
    assert unstamped(final) == unstamped(in_order)


def test_seven_wheel_runs_publish_what_the_notebook_shows_and_refuse_bad_input(airflow, workspace, displayed, tmp_path):
    inbox, home = workspace.volume / "inbox", tmp_path / "on the worker"
    inbox.mkdir()
    today = datetime.now(UTC).date()
    shutil.copy(SAMPLES / "finance_changes.xlsx", inbox / f"finance_{today}.xlsx")
    config = write_config(
        tmp_path / "study.toml",
        f'engine = "databricks"\nwheel = "{workspace.wheel}"\npoll_seconds = 1\nretries = 1\nretry_delay_seconds = 1',
        top=f'inbox = "{inbox}"\nruns = "{workspace.volume / "runs"}"',
    )

    with JobsApi(workspace.run_wheel_task) as api:
        first = airflow.run(config, home, api.connection)
        assert (first.errors, first.states) == ([], dict.fromkeys([*TASKS, "needs_attention"], "success"))
        idle = airflow.run(config, home, api.connection)
        (inbox / f"late_{today}.csv").write_text("study_roll_number,budget_latest_estimate_amt\nnone,12k\n")
        refused = airflow.run(config, home, api.connection)

    assert f"running {workspace.volume / 'installed'}" in first.log
    assert unstamped(*workspace.run_notebook(READ_HISTORY)) == unstamped(displayed[-1])
    assert (idle.state, idle.states["publish"]) == ("success", "skipped")
    assert [task for task, state in refused.states.items() if state == "failed"] == ["needs_attention"]
    assert f"late_{today}.csv was not applied" in refused.errors[0]
    assert len(list((workspace.volume / "outbox" / "clinical_study").iterdir())) == 2
    assert not home.exists()
