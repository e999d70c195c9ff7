"""A command lives for seconds, and would spend a third of them on Python's housekeeping."""

import atexit
import gc
import os


def keep_lean() -> None:
    """For the start of a process that is ours alone."""
    gc.set_threshold(500_000, 10, 100)  # imports and plans make many objects and little garbage
    atexit.register(gc.freeze)  # the last collection frees nothing that the exit does not
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy comes with pyspark, and starts threads that spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search for them opens every installed package
