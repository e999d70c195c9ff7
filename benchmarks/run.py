"""`make bench`: every benchmark, one process at a time. `make bench BENCH="scd2 merge"` repeats only some."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks import dbt_project
from benchmarks.daily import SMALL, is_prepared
from benchmarks.goals import LARGE, MEDIUM, TOOLS, goal_lines, plot, require_equal_versions
from benchmarks.timing import RESULTS, WORK, results

ROOT = Path(__file__).parents[1]
ROUNDS = int(os.environ.get("ROUNDS", "3"))  # the benchmarks take turns, and the median counts
SIZES = [str(rows) for rows in (SMALL, MEDIUM, LARGE)]
BENCHMARKS = {
    # Only we are also measured at a tenth of the size.
    **{tool: ["benchmarks.daily", tool, *(SIZES if tool == "scd2" else SIZES[::2])] for tool in TOOLS},
    **{name: ["benchmarks.long_runs", name] for name in ("exports", "year", "lookup")},
    **{name: ["benchmarks.many_inputs", name] for name in ("workbooks", "sixty")},
    **{name: ["benchmarks.processes", name] for name in ("commands", "dag")},
    "in-place": ["benchmarks.in_place", *SIZES[::2]],
    "dbt-process": ["benchmarks.processes", "dbt"],
}


def _run(python: str | Path, arguments: list[str]) -> None:
    paths = os.pathsep.join([str(ROOT), str(ROOT / "jobs")])
    subprocess.run([python, "-m", *arguments], cwd=WORK, env=os.environ | {"PYTHONPATH": paths}, check=True)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        raise SystemExit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
    WORK.mkdir(exist_ok=True)
    if not names:
        RESULTS.unlink(missing_ok=True)
    needed = SIZES if not names or set(names) & set(TOOLS) else SIZES[:1]
    if not all(is_prepared(int(rows)) for rows in needed):
        _run(sys.executable, ["benchmarks.daily", "prepare", *needed])
    for name in (names or list(BENCHMARKS)) * ROUNDS:
        _run(dbt_project.environment(WORK) / "python" if name == "dbt" else sys.executable, BENCHMARKS[name])
    require_equal_versions(results())
    print("", *goal_lines(results()), sep="\n")
    plot(results(), WORK / "speed.png")


if __name__ == "__main__":
    main(sys.argv[1:])
