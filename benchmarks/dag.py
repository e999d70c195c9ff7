"""Times each task of the DAG in a real Airflow: `python -m benchmarks.dag ROWS ENGINE`.

The runs take in a first export, then the next day's with a workbook, and then nothing. Tasks run one after another.
"""

import datetime as dt
import os
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.dimension import Home, Master, date_of
from benchmarks.measuring import record
from tools.laptop.environment import AIRFLOW, DAGS, airflow_environment, run_quietly
from tools.laptop.redirect import output_to


def _clocks() -> tuple[float, float]:
    """Return the wall time, and the CPU time of this process and of the jobs that have ended."""
    return time.perf_counter(), sum(os.times()[:4])


def _timed_run(day: int, log: Path) -> dict[str, tuple[float, float]]:
    """Run the main DAG for a day, and return the wall and CPU seconds of each task that ran."""
    from airflow.dag_processing.dagbag import DagBag  # It reads its settings on import.

    dag, seconds = DagBag(DAGS).dags["scd2_study"], {}
    started: list[tuple[float, float]] = []

    def on_success(context: Any) -> None:
        wall, cpu = (now - before for now, before in zip(_clocks(), started[-1], strict=True))
        seconds[context["ti"].task_id] = (wall, cpu)

    for task in dag.tasks:
        task.retries = 0
        task.on_execute_callback = [lambda _: started.append(_clocks())]
        task.on_success_callback = [on_success]
    if dag.test(logical_date=dt.datetime.combine(date_of(day), dt.time(12), dt.UTC)).state != "success":
        raise SystemExit(f"The run failed. Its log is {log}.")
    return seconds


def main(rows: int, engine: str) -> None:
    master = Master(rows)
    home = Home.fresh("dag", master, f'airflow = {{engine = "{engine}"}}')
    exports, inbox, log = home.folder / "exports" / "study", home.folder / "inbox" / "study", home.folder / "dag.log"
    for folder in (exports, inbox):
        folder.mkdir(parents=True)
    for export in master.exports([0, 1]):
        (exports / export.name).hardlink_to(export)
    master.workbook(inbox, 1)
    env = airflow_environment(home.folder / "airflow", home.config, home.folder)
    run_quietly([*AIRFLOW, "db", "migrate"], env)
    os.environ.clear()
    os.environ.update(env)
    for day, work in enumerate(("first", "day", "idle")):
        with output_to(log):
            seconds = _timed_run(day, log)
        for task, (wall, cpu) in seconds.items():
            record(f"dag {engine} {rows} {work} {task}", wall=wall, cpu=cpu)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
