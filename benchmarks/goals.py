"""Holds the measured figures against their goals, as the tables of docs/performance.md."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchmarks.measuring import Figures
from benchmarks.ourselves import RUNS, WIDTHS, YEAR, YOUNG
from benchmarks.peers import PEERS

SMALL, MILLION, LARGE = 3000, 1_000_000, 10_000_000
SIZES = (SMALL, 100_000, MILLION, LARGE)
_FORMATS = {"parquet": "Parquet", "csv": "CSV"}
_MOST_MB = 4096


class Goal(NamedTuple):
    work: str
    ours: str
    others: list[str]  # the least of them counts
    most: float  # the highest ratio that meets the goal
    unit: str = "wall"


def _theirs(work: str, rows: int, suffix: str = "parquet") -> list[str]:
    return [f"{peer} {work} {rows} {suffix}" for peer in PEERS]


def _goals() -> Iterator[Goal]:
    yield Goal("a day, 3,000 rows, Parquet", f"scd2 day {SMALL} parquet", _theirs("day", SMALL), 0.75)
    for work, title, most in (("day", "a day", 0.5), ("first", "the first load", 1.0)):
        for rows in SIZES[1:]:
            for suffix, name in _FORMATS.items():
                yield Goal(
                    f"{title}, {rows:,} rows, {name}", f"scd2 {work} {rows} {suffix}", _theirs(work, rows, suffix), most
                )
    day = _theirs("day", MILLION)
    yield Goal("a 20-row workbook, 1,000,000 rows, against their day", f"scd2 workbook {MILLION}", day, 0.4)
    for name in ("rebuild", "verify"):
        yield Goal(f"`{name}` after a year, 1,000,000 rows, against their day", f"year {name} {MILLION}", day, 3)
    for name, title in {"day": "a day", "log": "`log --key`", "questions": "`questions`", "bridge": "`bridge`"}.items():
        yield Goal(
            f"{title}: day {YEAR} against day {YOUNG}", f"age {name} {YEAR}", [f"age {name} {YOUNG}"], 1.2, "cpu"
        )
    yield Goal(f"MB of one process: after {RUNS} runs against 300", f"runs {RUNS}", ["runs 300"], 1.1, "mb")
    for work, title in (("first", "the first load"), ("day", "a day"), ("workbook", "a workbook")):
        wide, narrow = (f"columns {work} {width}" for width in WIDTHS[:0:-1])
        yield Goal(f"{title}: 2,000 columns against 200", wide, [narrow], 10, "cpu")
    for rows in (SMALL, MILLION):
        yield Goal(
            f"nothing new against a workbook, {rows:,} rows", f"scd2 idle {rows}", [f"scd2 workbook {rows}"], 0.3
        )
    title = "the same while a question is open, 1,000,000 rows"
    yield Goal(title, f"scd2 idle-asking {MILLION}", [f"scd2 workbook {MILLION}"], 0.3)
    for work, title, most in (
        ("day", "a day, against the MERGE", 0.6),
        ("first", "the first load, against a write", 2),
    ):
        for rows in (MILLION, LARGE):
            yield Goal(
                f"Spark, {rows:,} rows: {title}", f"spark scd2 {work} {rows}", [f"spark hand {work} {rows}"], most
            )


def goal_lines(results: Mapping[str, Figures]) -> Iterator[str]:
    """Yield a table of the goals that were measured. Times are wall seconds, but CPU seconds for age and width."""
    yield "| work | ours | other | ratio | goal | | our CPU s | our MB |"
    yield "| --- | --: | --: | --: | --: | --- | --: | --: |"
    for work, name, others, most, unit in _goals():
        if results.keys() >= {name, *others}:
            ours, other = results[name], min(results[each][unit] for each in others)
            ratio = ours[unit] / other
            usage = f"{ours['cpu']:.1f} | {ours['mb']:,.0f}" if "cpu" in ours else " | "
            times = f"{ours[unit]:.1f} | {other:.1f} | {ratio:.2f}"
            yield f"| {work} | {times} | {most} | {_verdict(ratio, most)} | {usage} |"
    if peaks := [each["mb"] for name, each in results.items() if name.startswith("scd2 ") and f" {LARGE}" in name]:
        peak = max(peaks)
        yield f"| peak MB, {LARGE:,} rows | {peak:,.0f} | | | {_MOST_MB:,} | {_verdict(peak, _MOST_MB)} | | |"


def _verdict(figure: float, most: float) -> str:
    return "met" if figure <= most else "**missed**"
