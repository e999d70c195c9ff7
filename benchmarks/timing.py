"""Wall times, gathered in one JSON file by all the benchmark's processes."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

WORK = Path(__file__).parent / "work"
RESULTS = WORK / "results.json"


def results() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def record(name: str, value: object) -> None:
    RESULTS.write_text(json.dumps(results() | {name: value}, indent=1))
    print(f"{name}: {value}", flush=True)


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    record(name, round(time.perf_counter() - started, 1))
