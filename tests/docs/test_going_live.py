"""The snippets of the pages on Airflow and Databricks, as far as they run without Docker or a workspace."""

import json
import re
import stat
import subprocess

import pytest

from airflow_dag.plain_airflow import write_config
from clinical_scd2.shipped import DEFAULT_CONFIG
from support.manual import ROOT, shell, snippets
from tools.laptop.environment import airflow_environment


def script_with(page, words):
    (script,) = (text for text in snippets(page, "sh") if words in text)
    return script


def test_the_dag_files_load(airflow, tmp_path):
    write_config(tmp_path / "study.toml")
    for number, text in enumerate(snippets("airflow.md", "python")):
        (tmp_path / f"dag_{number}.py").write_text(text)

    dags, errors = airflow.load({}, folder=tmp_path)

    assert (sorted(dags), errors) == (["scd2_clinical_study", "scd2_clinical_study.actions", "study_dashboard"], "")


def test_the_secrets_for_compose_are_all_that_it_requires_and_are_private(tmp_path):
    shell(script_with("airflow.md", "docker compose").partition("docker compose")[0], tmp_path)

    written = dict(line.split("=", 1) for line in (tmp_path / ".env").read_text().splitlines())
    assert set(written) == set(re.findall(r"\$\{(\w+):\?", (ROOT / "docker-compose.yaml").read_text()))
    assert all(written.values())
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600


@pytest.mark.slow
def test_the_backfill_makes_a_run_for_each_of_its_days(tmp_path):
    env = airflow_environment(tmp_path / "airflow", DEFAULT_CONFIG, tmp_path / "home")
    shell("airflow db migrate; airflow dags reserialize", tmp_path, env)

    shell(script_with("airflow.md", "backfill"), tmp_path, env)

    listed = shell("airflow dags list-runs scd2_clinical_study --output plain", tmp_path, env)
    days = re.findall(r"backfill__(\d{4}-\d\d-\d\d)", "\n".join(listed))
    assert sorted(days) == [f"2026-04-{day}" for day in range(11, 18)]


@pytest.mark.slow
def test_the_trigger_makes_a_dry_run_of_the_actions_dag(tmp_path):
    env = airflow_environment(tmp_path / "airflow", DEFAULT_CONFIG, tmp_path / "home")
    shell("airflow db migrate; airflow dags reserialize", tmp_path, env)

    listed = shell(script_with("airflow.md", "dags trigger").strip() + " --output json", tmp_path, env)

    (run,) = json.loads(next(line for line in listed if line.startswith("[{")))
    assert (run["dag_id"], run["conf"]["dry_run"]) == ("scd2_clinical_study.actions", "True")


@pytest.mark.slow
def test_the_wheel_for_databricks_is_built_under_the_name_that_is_uploaded(tmp_path):
    build, upload, _ = script_with("databricks.md", "pip wheel").splitlines()
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path], check=True)

    shell(build, tmp_path)

    assert (tmp_path / upload.split()[3]).is_file()
