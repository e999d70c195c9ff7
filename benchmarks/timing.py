"""Wall times, gathered in one JSON file by all the benchmark's processes."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

WORK = Path(__file__).parent / "work"
RESULTS = WORK / "results.json"


def measurements() -> dict[str, list[Any]]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def results() -> dict[str, Any]:
    """The median of each number, and the last of anything else."""
    return {
        name: median(values) if isinstance(values[0], int | float) else values[-1]
        for name, values in measurements().items()
    }


def record(name: str, value: object) -> None:
    known = measurements()
    RESULTS.write_text(json.dumps(known | {name: [*known.get(name, []), value]}, indent=1))
    print(f"{name}: {value}", flush=True)


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    record(name, round(time.perf_counter() - started, 2))


@contextmanager
def uncounted() -> Iterator[None]:
    known = measurements()
    yield
    RESULTS.write_text(json.dumps(known, indent=1))
