"""Airflow's long-running processes, started and ended together."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx
import psutil

from clinical_scd2.core.errors import Scd2Error

ALL_PARTS = ("metadatabase", "scheduler", "dag_processor")
_GRACE_SECONDS = 5


class Services:
    def __init__(self, commands: Mapping[str, list[str]], env: dict[str, str], logs: Path) -> None:
        self._commands = commands
        self._env = env
        self._logs = logs
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self.start(self._commands)
        return self

    def start(self, commands: Mapping[str, list[str]]) -> None:
        for name, command in commands.items():
            with (self._logs / f"{name}.log").open("w") as log:
                # In a session of its own, so that Ctrl-C reaches only us and no child is orphaned unseen.
                self._processes[name] = subprocess.Popen(
                    command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )

    def __exit__(self, *_: object) -> None:
        """Asks, then forces: a scheduler that is signalled together with its API server can hang."""
        family = self._family()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        _, alive = psutil.wait_procs(family, timeout=_GRACE_SECONDS)
        for process in {*alive, *self._family()}:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(alive, timeout=_GRACE_SECONDS)

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise Scd2Error(f"Airflow's {name} stopped. Its log is {self._logs / name}.log.")

    def _family(self) -> list[psutil.Process]:
        """The services and all that they started, also what outlived its parent."""
        sessions = {process.pid for process in self._processes.values()}
        family: set[psutil.Process] = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in sessions:
                    family.update([process, *process.children(recursive=True)])
        return list(family)


def is_healthy(url: str, parts: Iterable[str] = ALL_PARTS) -> bool:
    try:
        health = httpx.get(f"{url}/api/v2/monitor/health", trust_env=False).raise_for_status().json()
    except httpx.HTTPError:
        return False
    return all(health[part]["status"] == "healthy" for part in parts)
