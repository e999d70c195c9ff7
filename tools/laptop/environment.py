"""The settings and the one-off commands of the private Airflow."""

import os
import subprocess
import sys
from pathlib import Path

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import located

CLONE = Path(__file__).parents[2]
DAGS = CLONE / "dags"
AIRFLOW = [sys.executable, "-m", "airflow"]
SEED_SAMPLES = [sys.executable, "-m", "clinical_scd2.samples"]


def airflow_environment(airflow_home: Path, config: Path, home: str | Path) -> dict[str, str]:
    """The shell's own Airflow settings are left out: they may name a real Airflow's database."""
    foreign = ("AIRFLOW__", "AIRFLOW_CONFIG", "SPARK_REMOTE")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
        "AIRFLOW_HOME": str(airflow_home.absolute()),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "3",  # JVMs at once, however many runs a backfill starts
        "PYTHONPATH": python_path(),
        "SCD2_CONFIG": str(config.absolute()),
        "SCD2_HOME": str(located(home)),
    }


def python_path() -> str:
    """Lets a process import this package, which is not installed, from any folder."""
    return os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(CLONE)]))


def run_quietly(command: list[str], env: dict[str, str]) -> None:
    """Shows the command's output only if it fails."""
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise Scd2Error(done.stdout.strip())
