"""Airflow's UI, scheduler and DAG processor, on loopback only."""

import json
import os
import secrets
import signal
import socket
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2_airflow.dimensions import read_dimensions
from tools.laptop.environment import AIRFLOW, SEED_SAMPLES, airflow_environment, run_quietly
from tools.laptop.services import Services, is_healthy

_LOOPBACK = "127.0.0.1"
# `airflow standalone` cannot do: its scheduler serves logs on every interface, and SIGTERM leaves its children.
_COMMANDS = {
    "api-server": [*AIRFLOW, "api-server"],
    "scheduler": [*AIRFLOW, "scheduler", "--skip-serve-logs"],
    "dag-processor": [*AIRFLOW, "dag-processor"],
}


def serve(
    port: Annotated[int, typer.Option(envvar="SCD2_PORT", min=1, max=65535)] = 8080,
    airflow_home: Annotated[Path, typer.Option(envvar="SCD2_AIRFLOW_HOME")] = Path("airflow-home"),
    config: Annotated[Path, typer.Option(envvar="SCD2_CONFIG")] = DEFAULT_CONFIG,
    home: Annotated[Path, typer.Option(envvar="SCD2_HOME")] = DEFAULT_HOME,
) -> None:
    """Start Airflow with its UI, until Ctrl-C."""
    specs = read_dimensions(config)
    _require_free(port)
    os.umask(0o077)
    airflow_home.mkdir(parents=True, exist_ok=True)
    on_samples = (config, home) == (DEFAULT_CONFIG, DEFAULT_HOME) and not home.exists()
    if on_samples:
        home = airflow_home / "samples"
    url = f"http://{_LOOPBACK}:{port}"
    passwords = _password_file(airflow_home)
    env = airflow_environment(airflow_home, config, home) | {
        "AIRFLOW__API__HOST": _LOOPBACK,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": f"{__name__}.hostname",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords.absolute()),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONNECT_ARGS": f"{__package__}.sqlite.CONNECT_ARGS",
    }

    typer.echo("Starting Airflow", err=True)
    if on_samples and not (home / "warehouse").exists():
        run_quietly([*SEED_SAMPLES, str(home)], env)
    run_quietly([*AIRFLOW, "db", "migrate"], env)
    run_quietly([*AIRFLOW, "dags", "reserialize"], env)

    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with Services(_COMMANDS, env, logs=airflow_home) as services:
        while not (stop.wait(1) or is_healthy(url)):
            services.check()
        if not stop.is_set():
            typer.echo(f"Airflow is at {url}. Log in as admin, with the password in {passwords}.")
            for spec in specs:
                typer.echo(f"  scd2_{spec.name} takes its workbooks from {spec.inbox_folder(home)}")
            if on_samples:
                typer.echo(f"  It runs on the samples, as there is no {DEFAULT_HOME}. SCD2_HOME names your own data.")
            typer.echo("A new DAG is paused until you switch it on or trigger it. Ctrl-C stops Airflow.")
        while not stop.wait(1):
            services.check()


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
