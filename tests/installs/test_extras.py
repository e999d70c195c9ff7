"""Each extra resolves where its users are. These tests ask the package index."""

import pytest

from installs.environments import AIRFLOW_3_2, AIRFLOW_3_3, EXTRAS, constraints, uv
from tools.laptop.environment import CLONE

pytestmark = pytest.mark.slow


def resolved(folder, pins, *extras):
    options = ["--no-header", "--no-annotate", "--python-version=3.12", *(f"--extra={extra}" for extra in extras)]
    return dict(
        line.split("==") for line in uv("pip", "compile", *options, constraints(folder, pins), "pyproject.toml").split()
    )


@pytest.mark.parametrize("extra", sorted(EXTRAS))
def test_under_the_constraints_of_airflow_3_3(tmp_path, extra):
    assert resolved(tmp_path, AIRFLOW_3_3, extra, "airflow")["apache-airflow"] == "3.3.1"


@pytest.mark.parametrize("extra", ["databricks", "connect", "s3"])
def test_under_the_constraints_of_airflow_3_2(tmp_path, extra):
    pins = f"{AIRFLOW_3_2} pyspark-client==4.1.1"

    assert resolved(tmp_path, pins, extra, "airflow")["apache-airflow"] == "3.2.1"


def test_a_cluster_keeps_its_own_spark(tmp_path):
    assert {"pyspark", "pyspark-client"}.isdisjoint(resolved(tmp_path, "", "s3", "databricks"))


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_requirements_txt_holds_for_each_python(version):
    options = ["--no-header", "--no-annotate", "--extra=dev", "--constraints=requirements.txt"]
    needed = uv("pip", "compile", f"--python-version={version}", *options, "pyproject.toml").split()

    assert set(needed) <= set((CLONE / "requirements.txt").read_text().split())
