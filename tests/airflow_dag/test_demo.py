"""`make demo`: the DAG on the samples, each stage a real spark-submit."""

import os
import subprocess
import sys

from clinical_scd2.job.protocol import TASKS
from tools.laptop.environment import python_path


def demo(folder, **env):
    command = [sys.executable, "-m", "tools.laptop", "demo"]
    env = os.environ | {"PYTHONPATH": python_path()} | env
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_the_demo_names_each_task_shows_the_history_and_leaves_a_real_airflow_alone(tmp_path):
    database = tmp_path / "production.db"

    done = demo(tmp_path, AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{database}")

    assert done.returncode == 0, done.stderr
    started = [line.split()[-1] for line in done.stderr.splitlines() if line.startswith("  [")]
    assert sorted(started) == sorted([*TASKS, "needs_attention"])
    versions = [line.replace(",", "").split() for line in done.stdout.splitlines() if "SRN-1003" in line]
    assert [(*version[:4], version[-1]) for version in versions] == [
        ("*", "SRN-1003", "12660000.00", "Planned", "0"),
        ("*", "SRN-1003", "12910000.00", "Active", "1"),
    ]
    assert not any(noise in done.stdout + done.stderr for noise in ("WARN", "[info", "Traceback"))
    assert not database.exists()


def test_a_demo_that_cannot_run_says_why(tmp_path):
    done = demo(tmp_path, JAVA_HOME=str(tmp_path))

    assert done.returncode == 1
    assert "Java" in done.stderr.splitlines()[-1]
