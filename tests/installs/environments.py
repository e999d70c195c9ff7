"""Other Pythons and other pins than those of requirements.txt."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tools.laptop.environment import CLONE

EXTRAS = set(tomllib.loads((CLONE / "pyproject.toml").read_text())["project"]["optional-dependencies"]) - {"dev"}
# From the constraints that Airflow publishes for each release, which managed services apply.
AIRFLOW_3_2 = """
apache-airflow==3.2.1 apache-airflow-providers-apache-spark==6.0.1 apache-airflow-providers-databricks==7.12.1
apache-airflow-providers-common-compat==1.14.3 cadwyn==6.2.0 fastapi==0.136.0 pandas==2.3.3 pydantic==2.13.1
sqlalchemy<2.1 structlog==25.5.0 rich==13.9.4 typer==0.24.1 universal-pathlib==0.3.10
"""
AIRFLOW_3_3 = """
apache-airflow==3.3.1 apache-airflow-providers-apache-spark==6.3.1 apache-airflow-providers-databricks==7.18.1
babel==2.18.0 filelock==3.32.2 fsspec==2026.7.0 grpcio==1.78.0 openpyxl==3.1.5 pandas==3.0.5 pyarrow==25.0.0
pydantic==2.13.4 pyspark-client==4.2.0 rich==14.3.4 s3fs==2026.7.0 typer==0.27.1 universal-pathlib==0.3.10
"""


def outside(**env):
    """Return an environment with nothing of this one or of this clone on its path."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "PYTEST"))} | env


def run(*command, cwd=CLONE, **env):
    done = subprocess.run(command, cwd=cwd, env=outside(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--quiet", *arguments).stdout


def constraints(folder, pins):
    (folder / "constraints.txt").write_text("\n".join(pins.split()))
    return f"--constraints={folder / 'constraints.txt'}"


def python(version, folder):
    """One that is installed, or else conda-forge's."""
    find = [sys.executable, "-m", "uv", "python", "find", "--no-python-downloads", "--no-project", version]
    if found := subprocess.run(find, capture_output=True, text=True).stdout.strip():
        return Path(found)
    conda = shutil.which("micromamba") or shutil.which("conda") or pytest.skip(f"needs Python {version}, or conda")
    run(
        conda, "create", "-qy", "-p", folder / "python", "--override-channels", "-c", "conda-forge", f"python={version}"
    )
    return folder / "python" / "bin" / "python"


def install(folder, version, extras, *more, pins=""):
    """The `bin` of a new environment that has the wheel, as a user would install it."""
    uv("venv", "--python", python(version, folder), folder / "venv")
    uv("pip", "install", "--python", folder / "venv", constraints(folder, pins), f"{CLONE}[{extras}]", *more)
    return folder / "venv" / "bin"
