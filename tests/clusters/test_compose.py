"""docker-compose.yaml. No container is started: its Airflow settings and commands run here, on a real Postgres."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from base64 import urlsafe_b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml

from airflow_dag.small_dimension import AFTER_FIRST_WORKBOOK, SmallDimension
from clusters.airflow_api import AirflowApi
from clusters.spark_servers import free_port, wait_for
from tools.laptop.environment import DAGS, airflow_environment
from tools.laptop.services import Services, is_healthy

COMPOSE_FILE = DAGS.parent / "docker-compose.yaml"
REQUIRED = {
    "SCD2_UID": "1000",
    "SCD2_API_SECRET": secrets.token_hex(32),
    "SCD2_JWT_SECRET": secrets.token_hex(64),
    "SCD2_POSTGRES_PASSWORD": secrets.token_hex(32),
    "SCD2_FERNET_KEY": urlsafe_b64encode(secrets.token_bytes(32)).decode(),
}


@pytest.fixture
def compose_config():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            command += ["--file", COMPOSE_FILE, "--env-file", os.devnull, "config", "--format", "json"]
            break
    else:
        pytest.skip("Docker Compose is not installed")
    shell = {name: value for name, value in os.environ.items() if not name.startswith("SCD2_")}
    return lambda env: subprocess.run(command, env=shell | env, capture_output=True, text=True)


def test_only_the_ui_is_published_and_only_on_loopback(compose_config):
    services = json.loads(compose_config(REQUIRED).stdout)["services"]

    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("api-server", "127.0.0.1")]


@pytest.mark.parametrize("name", REQUIRED)
def test_no_secret_has_a_default(compose_config, name):
    done = compose_config(REQUIRED | {name: ""})

    assert done.returncode != 0
    assert name in done.stderr


@pytest.fixture
def postgres():
    """The port of a server that has the compose file's user and database."""
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def run(program, *arguments):
            env = os.environ | {"PGDATA": f"{folder}/data", "PGPASSWORD": REQUIRED["SCD2_POSTGRES_PASSWORD"]}
            command = [Path(found).resolve().with_name(program), *arguments]
            subprocess.run(command, user=user, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(REQUIRED["SCD2_POSTGRES_PASSWORD"])
        run("initdb", "--username=airflow", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8")
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k {folder}")
        try:
            run("createdb", "--host=127.0.0.1", f"--port={port}", "--username=airflow", "airflow")
            yield port
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.mark.slow
def test_its_airflow_settings_run_the_dag_on_postgres(postgres, tmp_path):
    dimension = SmallDimension(tmp_path, 'engine = "sail"\nschedule = "manual"\none_task = true')
    port = free_port()
    variables = REQUIRED | {"SCD2_PORT": str(port), "SCD2_NOTIFY": ""}
    text = re.sub(r"\$\{(\w+):[^}]*\}", lambda found: variables[found[1]], COMPOSE_FILE.read_text())
    text = text.replace("postgres:5432", f"127.0.0.1:{postgres}").replace("api-server:8080", f"127.0.0.1:{port}")
    services = yaml.safe_load(text)["services"]
    paths = airflow_environment(tmp_path / "airflow", dimension.config.parent, dimension.home)
    env = (
        services["scheduler"]["environment"]
        | paths
        | {"AIRFLOW__API__HOST": "127.0.0.1", "AIRFLOW__API__PORT": str(port)}
    )
    commands = {name: [sys.executable, "-m", *each["command"]] for name, each in services.items() if "command" in each}
    commands["scheduler"].append("--skip-serve-logs")  # here no container keeps that port private

    subprocess.run(commands.pop("migrate"), env=env, check=True, capture_output=True)
    with Services(commands, env, tmp_path) as running:
        wait_for(lambda: is_healthy(f"http://127.0.0.1:{port}"), running)
        passwords = json.loads((tmp_path / "airflow" / "simple_auth_manager_passwords.json.generated").read_text())
        api = AirflowApi(f"http://127.0.0.1:{port}", passwords["admin"])
        api.unpause("scd2_study")
        run = api.trigger("scd2_study")
        menu = [view["name"] for plugin in api.call("GET", "plugins")["plugins"] for view in plugin["external_views"]]

    assert (run["state"], menu) == ("success", ["Finance"])
    assert dimension.history() == AFTER_FIRST_WORKBOOK
    assert not (tmp_path / "airflow" / "airflow.db").exists()
