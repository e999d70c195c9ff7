"""The measured times against their goals, as a table and a plot."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.long_runs import MERGES_TIMED, YEAR

LARGE, MEDIUM = 10_000_000, 1_000_000
TOOLS = {
    "scd2": "clinical-scd2",
    "merge": "hand-written MERGE",
    "overwrite": "union and overwrite",
    "dbt": "dbt snapshot",
}
# The work, our time, the time that it is held against, and the highest ratio that meets the goal.
GOALS = [
    ("a day, against MERGE", f"scd2 {LARGE} day", f"merge {LARGE} day", 1.0),
    ("a day, against dbt", f"scd2 {LARGE} day", f"dbt {LARGE} day", 0.4),
    ("a 50-row workbook, against MERGE's day", f"scd2 {LARGE} workbook", f"merge {LARGE} day", 0.35),
    ("nothing new, against dbt", f"scd2 {LARGE} idle", f"dbt {LARGE} idle", 0.05),
    ("first load, against a plain write", f"scd2 {LARGE} first", f"merge {LARGE} first", 2.2),
    ("365 exports, against a MERGE a day", "exports load", "exports merges", 1 / 30),
    ("day 365, against day 2", f"year after {YEAR - 2}", "year after 1", 1.5),
    ("a day, against a tenth of the rows", f"scd2 {LARGE} day", f"scd2 {MEDIUM} day", 10),
    ("3,000 rows as a process, against dbt", "process scd2 day", "process dbt day", 1.0),
    ("the DAG, against `scd2 run`", "samples dag", "samples scd2 run", 5),
    ("the DAG on Spark Connect, against `scd2 run`", "samples dag connect", "samples scd2 run", 2.5),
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
