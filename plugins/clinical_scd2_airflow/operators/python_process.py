"""A task as a plain Python process: no JVM starts on the worker."""

import os
import subprocess
import sys
from collections import deque

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2_airflow.operators.worker import WorkerJobOperator

_LINES_IN_ERROR = 20


class PythonJobOperator(WorkerJobOperator):
    _process: "subprocess.Popen[str] | None" = None

    def environment(self) -> dict[str, str]:
        raise NotImplementedError

    def run_process(self, arguments: list[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-m", "clinical_scd2.job.task", *arguments],
            env=self.environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        last_lines: deque[str] = deque(maxlen=_LINES_IN_ERROR)
        for line in self._process.stdout or ():
            last_lines.append(line.rstrip())
            self.log.info("%s", last_lines[-1])
        if code := self._process.wait():
            raise Scd2Error("\n".join([f"The job did not finish (exit code {code}). It ended:", *last_lines]))

    def on_kill(self) -> None:
        if self._process:
            self._process.kill()


class SailJobOperator(PythonJobOperator):
    """The process embeds Sail."""

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name != "SPARK_REMOTE"}
