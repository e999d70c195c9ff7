"""The real DAG on the samples, with no server."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TextIO

import typer

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.runtime.jars import require_java
from clinical_scd2.shipped import DEFAULT_CONFIG
from clinical_scd2_airflow.dimensions import main_dag_id
from tools.laptop.environment import AIRFLOW, DAGS, SEED_SAMPLES, airflow_environment, run_quietly
from tools.laptop.redirect import output_to


def demo(home: Annotated[Path, typer.Option(help="The demo's own folder, made afresh.")] = Path("scd2-demo")) -> None:
    """Run the DAG on the samples and show the history."""
    require_java()
    with TemporaryDirectory() as airflow_home:
        env = airflow_environment(Path(airflow_home), DEFAULT_CONFIG, home)
        print("Preparing the sample master, its workbook and Airflow", file=sys.stderr)
        with ThreadPoolExecutor() as pool:
            list(pool.map(run_quietly, [[*SEED_SAMPLES, str(home)], [*AIRFLOW, "db", "migrate"]], [env, env]))
        os.environ.clear()
        os.environ.update(env)
        log = home / "airflow.log"
        with output_to(log) as terminal:
            failures = _run_dag(terminal)
    if failures:
        raise Scd2Error("\n".join([*failures, f"The whole log is in {log}."]))
    scd2 = Path(sys.executable).with_name("scd2")
    raise typer.Exit(subprocess.run([scd2, "--home", home, "demo", "--show-only"]).returncode)


def _run_dag(terminal: TextIO) -> list[str]:
    """Runs the DAG's tasks one by one, and returns what went wrong."""
    from airflow.dag_processing.dagbag import DagBag  # reads its settings on import

    bag = DagBag(DAGS)
    if bag.import_errors:
        return list(bag.import_errors.values())
    dag = bag.dags[main_dag_id(Config.read(DEFAULT_CONFIG))]
    started: list[str] = []
    failures: list[str] = []

    def on_start(context: Any) -> None:
        started.append(context["ti"].task_id)
        print(f"  [{len(started)}/{len(dag.tasks)}] {started[-1]}", file=terminal, flush=True)

    def on_failure(context: Any) -> None:
        if isinstance(context["exception"], KeyboardInterrupt):  # Airflow takes Ctrl-C for a task's failure
            raise KeyboardInterrupt
        failures.append(f"{context['ti'].task_id} failed: {context['exception']}")

    for task in dag.tasks:
        task.retries = 0  # somebody is waiting
        task.on_execute_callback = [on_start]
        task.on_failure_callback = [on_failure]
    print(f"Running the DAG {dag.dag_id}, one spark-submit a stage", file=terminal, flush=True)
    state = dag.test().state
    return [] if state == "success" else failures or [f"The run ended as {state}."]
