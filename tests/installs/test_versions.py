"""The installed wheel on other releases of Airflow and Python. These tests download them."""

import os
import shutil

import pytest

from installs.environments import AIRFLOW_3_2, install, python, run
from tools.laptop.environment import CLONE

pytestmark = pytest.mark.slow

DAG_TESTS = [
    *(f"tests/airflow_dag/test_{name}.py" for name in ("endings", "form", "sail", "spark_submit")),
    "tests/clusters/test_databricks_requests.py",
]


@pytest.mark.parametrize(("version", "pins"), [("3.12", AIRFLOW_3_2), ("3.13", "")], ids=["3.2", "newest"])
def test_the_dag_runs_on_this_airflow(tmp_path, version, pins):
    programs = install(tmp_path, version, "connect,databricks,sail", "pytest", "psutil", "databricks-sdk", pins=pins)

    done = run(programs / "pytest", "-p", "no:cacheprovider", "--confcutdir=tests/airflow_dag", *DAG_TESTS)

    assert " passed" in done.stdout.splitlines()[-1]


def test_a_clone_installs_and_runs_the_demo_with_no_java(tmp_path):
    clone, cache = tmp_path / "clone", tmp_path / "cache"
    for file in run("git", "ls-files").stdout.splitlines():
        (clone / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CLONE / file, clone / file)
    path = f"{python('3.13', tmp_path).parent}{os.pathsep}{os.defpath}"
    no_java = {"JAVA_HOME": str(tmp_path), "SCD2_CACHE": str(cache)}

    run("make", "install", cwd=clone, PATH=path, **no_java)
    demo = run(clone / ".venv" / "bin" / "scd2", "demo", cwd=clone, **no_java)

    assert "SRN-1003" in demo.stdout
    assert (clone / ".venv" / "lib" / "python3.13").is_dir()
    assert not cache.exists()
