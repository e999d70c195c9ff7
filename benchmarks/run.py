"""`make bench`: runs the benchmark's parts, one process at a time, and prints the figures against their goals."""

import argparse
from collections.abc import Callable

from benchmarks import ourselves, peers
from benchmarks.dimension import WORK
from benchmarks.goals import LARGE, MILLION, SIZES, SMALL, goal_lines
from benchmarks.measuring import RESULTS, in_own_process, results


def _dag_on_both_engines(rows: int) -> None:
    for engine in ("spark-submit", "sail"):
        in_own_process("dag", rows, engine)


# Each part, and the numbers of rows at which it runs by default. The parts with 0 have a size of their own.
PARTS: dict[str, tuple[Callable[[int], object], tuple[int, ...]]] = {
    "parquet": (lambda rows: peers.compare(rows, "parquet"), SIZES),
    "csv": (lambda rows: peers.compare(rows, "csv"), SIZES[1:]),
    "year": (ourselves.year, (MILLION,)),
    "age": (lambda _: ourselves.age(), (0,)),
    "columns": (lambda _: ourselves.columns(), (0,)),
    "commands": (ourselves.commands, (SMALL, MILLION)),
    "shapes": (ourselves.shapes, (MILLION,)),
    "spark": (lambda rows: in_own_process("on_spark", rows), (LARGE,)),
    "dag": (_dag_on_both_engines, (SMALL, MILLION)),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench BENCH=", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}. The default is all")
    parser.add_argument("--rows", type=int, nargs="+", help="the masters' sizes, in place of each part's own")
    parser.add_argument("--rounds", type=int, default=1, help="the median counts")
    parser.add_argument("--keep", action="store_true", help="add to the figures of the last run")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    WORK.mkdir(exist_ok=True)
    if not options.keep:
        RESULTS.write_text("")
    for name in (options.parts or list(PARTS)) * options.rounds:
        part, sizes = PARTS[name]
        for rows in options.rows if options.rows and any(sizes) else sizes:
            part(rows)
    print("", *goal_lines(results()), sep="\n")


if __name__ == "__main__":
    main()
