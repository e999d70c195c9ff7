"""`make airflow`, started and stopped."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from clusters.airflow_api import AirflowApi
from clusters.spark_servers import free_port
from tools.laptop.environment import python_path


@contextmanager
def laptop_airflow(folder, env):
    """Yields the launcher's process and the API."""
    port = free_port()
    command = [sys.executable, "-m", "tools.laptop", "serve", "--port", str(port)]
    env = os.environ | {"PYTHONPATH": python_path()} | {name: str(value) for name, value in env.items()}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            assert f"http://127.0.0.1:{port}" in launcher.stdout.readline()
            passwords = json.loads((folder / "airflow-home" / "passwords.json").read_text())
            yield launcher, AirflowApi(f"http://127.0.0.1:{port}", passwords["admin"])
        finally:
            launcher.terminate()
            launcher.communicate()
