"""The measured times against their goals, as a table and a plot."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.daily import SMALL
from benchmarks.long_runs import MERGES_TIMED, YEAR

_READS = ("show", "log", "questions")
LARGE, MEDIUM = 10_000_000, 1_000_000
TOOLS = {
    "scd2": "clinical-scd2",
    "merge": "hand-written MERGE",
    "overwrite": "union and overwrite",
    "dbt": "dbt snapshot",
}
# The work, our time, the time that it is held against, and the highest ratio that meets the goal.
GOALS = [
    ("a workbook on Sail, against Spark", "process sail workbook", "process spark workbook", 0.15),
    ("a workbook on Sail, against dbt", "process sail workbook", "process dbt day", 0.1),
    *[(f"`{name}`, against that run", f"process sail {name}", "process sail workbook", 0.6) for name in _READS],
    ("nothing new, against that run", "process sail idle", "process sail workbook", 0.5),
    ("a day, against MERGE", f"scd2 {LARGE} day", f"merge {LARGE} day", 0.75),
    (
        "a day with the change data feed, against MERGE",
        f"in place scd2 {LARGE} change feed",
        f"in place merge {LARGE} change feed",
        0.5,
    ),
    ("a day, against dbt", f"scd2 {LARGE} day", f"dbt {LARGE} day", 0.4),
    ("a 50-row workbook, against MERGE's day", f"scd2 {LARGE} workbook", f"merge {LARGE} day", 0.25),
    ("nothing new, against dbt", f"scd2 {LARGE} idle", f"dbt {LARGE} idle", 0.05),
    ("first load, against a plain write", f"scd2 {LARGE} first", f"merge {LARGE} first", 1.7),
    ("a day at 3,000 rows, against MERGE", f"scd2 {SMALL} day", f"merge {SMALL} day", 1.5),
    ("365 exports, against a MERGE a day", "exports load", "exports merges", 1 / 30),
    ("day 365, against day 2", f"year after {YEAR - 2}", "year after 1", 1.5),
    ("the 60th run, against the 2nd", "sixty day 60", "sixty day 2", 1.3),
    ("a late export, against a day", "sixty late export", "sixty day 60", 1.5),
    ("a corrected workbook, against a day", "sixty correction", "sixty day 60", 1.5),
    ("300 workbooks of 20 rows, against one of 6,000", "workbooks 300", "workbooks 1", 1.5),
    ("a day, against a tenth of the rows", f"scd2 {LARGE} day", f"scd2 {MEDIUM} day", 10),
    ("the DAG, against `scd2 run` on Spark", "samples dag", "samples scd2 run", 5),
    ("the DAG on Spark Connect, against the same", "samples dag connect", "samples scd2 run", 2.5),
    ("`lookup`, against a range join", "lookup scd2", "lookup by hand", 1.1),
]


def goal_lines(results: Mapping[str, Any]) -> Iterator[str]:
    times = {**results, "exports merges": results.get(f"exports {MERGES_TIMED} merges", 0) / MERGES_TIMED * YEAR}
    yield "| work | ours, s | other, s | ratio | goal | |"
    yield "| --- | --: | --: | --: | --: | --- |"
    for work, ours, other, most in GOALS:
        if times.get(ours) and times.get(other):
            ratio = times[ours] / times[other]
            verdict = "met" if ratio <= most else "**missed**"
            yield f"| {work} | {times[ours]:.1f} | {times[other]:.1f} | {ratio:.3g} | {most:.3g} | {verdict} |"


def require_equal_versions(results: Mapping[str, Any]) -> None:
    for rows in {name.split()[1] for name in results if name.endswith(" versions")}:
        found = {tool: results[name] for tool in TOOLS if (name := f"{tool} {rows} versions") in results}
        if len(set(found.values())) > 1:
            raise SystemExit(f"The tools disagree at {rows} rows: {found}")


def plot(results: Mapping[str, Any], path: Path) -> None:
    figure = Figure(figsize=(9, 2.4), layout="constrained")
    panels = {"first": "First load", "day": "A day with 1% changed"}
    for axes, (step, title) in zip(figure.subplots(1, 2, sharex=True, sharey=True), panels.items(), strict=True):
        tools = [tool for tool in reversed(TOOLS) if f"{tool} {LARGE} {step}" in results]
        seconds = [results[f"{tool} {LARGE} {step}"] for tool in tools]
        colours = ["#1f5fa8" if tool == "scd2" else "#aab2bd" for tool in tools]
        axes.bar_label(axes.barh([TOOLS[tool] for tool in tools], seconds, color=colours), fmt="%.0f", padding=3)
        axes.set(title=title, xlabel=f"seconds, {LARGE:,} rows")
        axes.margins(x=0.1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
