"""Whole processes, from a cold start: `python -m benchmarks.processes commands|dag`."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks import data, dbt_project
from benchmarks.daily import DAYS, fresh_home, nights
from benchmarks.timing import WORK, timed
from clinical_scd2.runtime.launch import local_launch
from clinical_scd2.shipped import DEFAULT_CONFIG
from tools.laptop.environment import AIRFLOW, SEED_SAMPLES, airflow_environment, run_quietly
from tools.laptop.services import Services

SMALL = 3000
SCD2 = str(Path(sys.executable).with_name("scd2"))


def commands() -> None:
    """dbt gets our Spark settings, but Java's defaults and the metastore that it needs between processes."""
    launch, ours, theirs = local_launch(), fresh_home("process-scd2"), fresh_home("process-dbt")
    own = ("spark.driver.extraJavaOptions", "spark.sql.catalogImplementation")
    conf = {name: value for name, value in launch.conf.items() if name not in own}
    conf["spark.sql.shuffle.partitions"] = "1"
    dbt = [str(dbt_project.environment(WORK) / "dbt"), *dbt_project.write_project(theirs, "bench", conf)]
    for version, day in enumerate(DAYS):
        for name, home, command in (
            ("scd2", ours, [SCD2, "--home", ".", "run", f"--date={day}"]),
            ("dbt", theirs, dbt),
        ):
            data.deliver(nights(SMALL), home, version, day)
            with timed(f"process {name} {'day' if version else 'first'}"):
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

    on_samples("samples scd2 run", [SCD2, "run"], {})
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
    {"commands": commands, "dag": dag}[sys.argv[1]]()
