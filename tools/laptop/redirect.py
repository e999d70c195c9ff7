"""Keeps Airflow's and Spark's noise off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def output_to(log: Path) -> Iterator[TextIO]:
    """Sends all that this process and its children print to `log`, and yields the real stderr."""
    stdout, stderr = os.dup(1), os.dup(2)
    with log.open("w") as file, os.fdopen(os.dup(stderr), "w") as terminal:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        try:
            yield terminal
        finally:
            sys.stdout.flush()
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
