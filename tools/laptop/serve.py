"""Airflow's UI, scheduler and DAG processor, on loopback only."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Location
from clinical_scd2.runtime.launch import CLASS_ARCHIVE
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2_airflow.dimensions import actions_dag_id, job_home, main_dag_id, make_input_folders, read_dimensions
from tools.laptop.environment import AIRFLOW, DAGS, SEED_SAMPLES, airflow_environment, run_quietly
from tools.laptop.services import ALL_PARTS, Services, is_healthy

_LOOPBACK = "127.0.0.1"
# `airflow standalone` cannot do: its scheduler serves logs on every interface, and SIGTERM leaves its children.
_API_SERVER = {"api-server": [*AIRFLOW, "api-server"]}
_ITS_CLIENTS = {"scheduler": [*AIRFLOW, "scheduler", "--skip-serve-logs"], "dag-processor": [*AIRFLOW, "dag-processor"]}


def serve(
    port: Annotated[int, typer.Option(envvar="SCD2_PORT", min=1, max=65535)] = 8080,
    airflow_home: Annotated[Path, typer.Option(envvar="SCD2_AIRFLOW_HOME")] = Path("airflow-home"),
    config: Annotated[Path, typer.Option(envvar="SCD2_CONFIG")] = DEFAULT_CONFIG,
    home: Annotated[str, typer.Option(envvar="SCD2_HOME")] = str(DEFAULT_HOME),
    dags: Annotated[Path, typer.Option(envvar="SCD2_DAGS_FOLDER")] = DAGS,
) -> None:
    """Start Airflow with its UI, until Ctrl-C."""
    specs = read_dimensions(config)
    _require_free(port)
    if any(config.airflow.engine == "spark-submit" for config in specs):
        _prepare_spark()
    os.umask(0o077)
    airflow_home.mkdir(parents=True, exist_ok=True)
    on_samples = (config, home) == (DEFAULT_CONFIG, str(DEFAULT_HOME)) and not DEFAULT_HOME.exists()
    if on_samples:
        home = str(airflow_home / "samples")
    url = f"http://{_LOOPBACK}:{port}"
    passwords = _password_file(airflow_home)
    env = airflow_environment(airflow_home, config, home) | {
        "AIRFLOW__API__HOST": _LOOPBACK,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags.absolute()),
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": f"{__name__}.hostname",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords.absolute()),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONNECT_ARGS": f"{__package__}.sqlite.CONNECT_ARGS",
        "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "15",  # so that a restart soon resumes a run
        "SCD2_WEB": os.environ.get("SCD2_WEB", "1"),
    }

    typer.echo("Starting Airflow", err=True)
    if on_samples and not Path(home, "warehouse").exists():
        run_quietly([*SEED_SAMPLES, home], env)
    for each in (each for each in specs if each.airflow.engine != "databricks"):
        make_input_folders(each, job_home(each, home))
    run_quietly([*AIRFLOW, "db", "migrate"], env)
    run_quietly([*AIRFLOW, "dags", "reserialize"], env)

    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with Services(_API_SERVER, env, logs=airflow_home) as services:

        def wait_until_healthy(*parts: str) -> bool:
            while not (stop.wait(1) or is_healthy(url, parts)):
                services.check()
            return not stop.is_set()

        # A task that the scheduler starts before the API server answers fails with an empty log.
        if wait_until_healthy("metadatabase"):
            services.start(_ITS_CLIENTS)
        if wait_until_healthy(*ALL_PARTS):
            typer.echo(f"Airflow is at {url}. Log in as admin, with the password in {passwords}.")
            typer.echo("  The web app is in its menu, as Finance.")
            for each in specs:
                _show_dags(each, job_home(each, home))
            if on_samples:
                typer.echo(f"  It runs on the samples, as there is no {DEFAULT_HOME}. SCD2_HOME names your own data.")
            typer.echo("No schedule runs until you switch its DAG on or trigger it. Ctrl-C stops Airflow.")
        while not stop.wait(1):
            services.check()


def _prepare_spark() -> None:
    """Gets Java, Delta's jars and the JVM's class archive, unless `make spark` or an earlier start did."""
    if not CLASS_ARCHIVE.exists() and subprocess.run([sys.executable, "-m", "clinical_scd2.runtime"]).returncode:
        raise typer.Exit(1)  # it has said why


def _show_dags(config: Config, home: Location) -> None:
    typer.echo(f"  {main_dag_id(config)} takes its workbooks from {config.inbox_folder(home)}")
    typer.echo(f"    and exports of the master from {config.exports_folder(home)}")
    typer.echo(f"    and puts receipts and questions in {config.outbox_folder(home)}")
    typer.echo(f"  {actions_dag_id(config)} is for dry runs, answers, retractions and closes")


def hostname() -> str:
    """Where the UI asks for a running task's log, before it reads the file. The machine's name may lead elsewhere."""
    return _LOOPBACK


def _require_free(port: int) -> None:
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise Scd2Error(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Set SCD2_PORT.") from None


def _password_file(airflow_home: Path) -> Path:
    """Written here, because Airflow would also print a password of its own making into its log."""
    file = airflow_home / "passwords.json"
    if not file.exists():
        file.write_text(json.dumps({"admin": secrets.token_urlsafe(18)}) + "\n")
    return file
