"""Whole processes, from a cold start: `python -m benchmarks.processes commands|dbt|dag`."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from openpyxl import Workbook

from benchmarks import data, dbt_project
from benchmarks.daily import DAYS, SMALL, fresh_home, nights
from benchmarks.timing import WORK, record, timed
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.shipped import DEFAULT_CONFIG
from tools.laptop.environment import AIRFLOW, SEED_SAMPLES, airflow_environment, run_quietly
from tools.laptop.services import Services

SCD2 = str(Path(sys.executable).with_name("scd2"))


def _prepared(name: str, engine: str) -> list[str]:
    """The command for a home that has had its first run and one day."""
    home = fresh_home(name)
    command = [SCD2, f"--engine={engine}", f"--home={home}"]
    for version, day in enumerate(DAYS):
        data.deliver(nights(SMALL), home, version, day)
        subprocess.run([*command, "run", f"--date={day}"], check=True, capture_output=True)
    return command


def _measured(name: str, command: list[str]) -> None:
    with timed(name):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    record(f"{name} mb", usage.ru_maxrss >> 10)


def commands() -> None:
    """A run with a workbook of 20 rows on each engine, and the other commands on Sail."""
    for engine in ("spark", "sail"):
        command = _prepared(f"process-{engine}", engine)
        rows = data.workbook(WORK / "rows.csv", range(0, SMALL, SMALL // 20)).read_text().splitlines()
        book = Workbook()
        for row in rows:
            key, amount = row.split(",")
            book.worksheets[0].append([key, int(amount) if amount.isdigit() else amount])
        book.save(WORK / f"process-{engine}" / data.INBOX / f"finance_{data.TODAY}.xlsx")
        _measured(f"process {engine} workbook", [*command, "run"])
    for name in ("run", "show", "log", "questions"):
        _measured(f"process sail {'idle' if name == 'run' else name}", [*command, name])


def dbt() -> None:
    """dbt gets our Spark settings, but Java's defaults and the metastore that it needs between processes."""
    launch, home = local_launch(), fresh_home("process-dbt")
    own = ("spark.driver.extraJavaOptions", "spark.sql.catalogImplementation")
    conf = {name: value for name, value in launch.conf.items() if name not in own}
    conf["spark.sql.shuffle.partitions"] = "1"
    command = [str(dbt_project.environment(WORK) / "dbt"), *dbt_project.write_project(home, "bench", conf)]
    for version, day in enumerate(DAYS):
        data.deliver(nights(SMALL), home, version, day)
        with timed(f"process dbt {'day' if version else 'first'}"):
            subprocess.run(command, cwd=home, env=os.environ | launch.env, check=True, capture_output=True)


def dag() -> None:
    """`airflow dags test` runs one task at a time, and includes Airflow's own start."""
    home, airflow_home = fresh_home("dag"), fresh_home("dag-airflow")
    env = airflow_environment(airflow_home, DEFAULT_CONFIG, home)
    run_quietly([*AIRFLOW, "db", "migrate"], env)
    test = [*AIRFLOW, "dags", "test", "scd2_clinical_study"]

    def on_samples(name: str, command: list[str], more: Mapping[str, str]) -> None:
        run_quietly([*SEED_SAMPLES, str(home)], env)
        with timed(name):
            run_quietly(command, env | dict(more))

    on_samples("samples scd2 run", [SCD2, "--engine=spark", "run"], {})
    on_samples("samples dag", test, {})
    config = airflow_home / "connect.toml"
    config.write_text(f'{DEFAULT_CONFIG.read_text()}\n[airflow]\nengine = "connect"\n')
    with _connect_server(home, airflow_home) as port:
        connection = f'{{"conn_type": "spark_connect", "host": "127.0.0.1", "port": {port}}}'
        settings = {"SCD2_CONFIG": str(config), "AIRFLOW_CONN_SPARK_CONNECT_DEFAULT": connection}
        warm = fresh_home("dag-warm")
        run_quietly([*SEED_SAMPLES, str(warm)], env)
        run_quietly([SCD2, "--home", str(warm), "run"], env | {"SPARK_REMOTE": f"sc://127.0.0.1:{port}"})
        on_samples("samples dag connect", test, settings)


@contextmanager
def _connect_server(home: Path, logs: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    launch = local_launch(home)
    binding = zip(("spark.connect.grpc.binding.address", "spark.connect.grpc.binding.port"), address, strict=True)
    settings = [f"--conf={name}={value}" for name, value in (*launch.conf.items(), *binding)]
    server = "--class=org.apache.spark.sql.connect.service.SparkConnectServer"
    command = [str(launch.spark_submit), server, *settings, "spark-internal"]
    with Services({"connect": command}, os.environ | launch.env, logs) as services, socket.socket() as probe:
        while probe.connect_ex(address):
            services.check()
            time.sleep(0.5)
        yield address[1]


if __name__ == "__main__":
    {"commands": commands, "dbt": dbt, "dag": dag}[sys.argv[1]]()
