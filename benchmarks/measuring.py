"""Measures whole processes, and gathers the figures of all the benchmark's parts in one file."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from statistics import median

from benchmarks.dimension import ROOT, WORK

RESULTS = WORK / "results.jsonl"
Figures = dict[str, float]  # `wall` and `cpu` in seconds, and `mb`
_NEEDS_A_PERSON = 3  # an exit code of scd2 that is no failure


def record(name: str, **figures: float) -> None:
    with RESULTS.open("a") as stream:
        print(json.dumps([name, figures]), file=stream)
    print(f"{name:44}", *(f"{unit} {value:8.2f}" for unit, value in figures.items()), sep="   ", flush=True)


def results() -> dict[str, Figures]:
    """Return the median of each figure over the rounds."""
    rounds: dict[str, list[Figures]] = {}
    for name, figures in map(json.loads, RESULTS.read_text().splitlines()):
        rounds.setdefault(name, []).append(figures)
    return {name: {unit: median(each[unit] for each in own) for unit in own[0]} for name, own in rounds.items()}


def run(command: Sequence[object], name: str = "", variables: Mapping[str, str] | None = None) -> str:
    """Run a command and return what it prints. With a `name`, record its times and its peak memory."""
    with tempfile.TemporaryFile("w+") as output:
        started, env = time.perf_counter(), {**os.environ, **(variables or {})}
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, cwd=ROOT, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    if process.returncode not in (0, _NEEDS_A_PERSON):
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{printed[-3000:]}")
    if name:
        record(name, wall=wall, cpu=usage.ru_utime + usage.ru_stime, mb=usage.ru_maxrss / 1024)
    return printed


def in_own_process(module: str, *arguments: object) -> None:
    """Run one of the benchmark's modules, which records its own figures, and show what it prints."""
    print(run([sys.executable, "-m", f"benchmarks.{module}", *arguments]), end="")
