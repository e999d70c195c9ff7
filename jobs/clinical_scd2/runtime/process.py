"""Prepares a process that is ours alone: less housekeeping, and progress lines on stderr."""

import atexit
import gc
import logging
import os
import sys

from clinical_scd2.core.text import printable


def keep_lean() -> None:
    """Turn off housekeeping that a short process does not need. Call it before the heavy imports."""
    gc.set_threshold(500_000, 10, 100)  # imports and plans make many objects and little garbage
    atexit.register(gc.freeze)  # the last collection frees nothing that the exit does not
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy comes with pyspark, and starts threads that spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search for them opens every installed package


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


def show_progress() -> None:
    """Print the package's log lines on stderr."""
    logger = logging.getLogger("clinical_scd2")
    logger.handlers = [_Progress()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
