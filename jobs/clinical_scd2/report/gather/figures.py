"""The figures that cover the whole history, however large: aggregated in the engine, summed in decimal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.columns import DAY, END, START, col, day
from clinical_scd2.queries.bridge import COLUMN, LEGS, as_rows, exact_amounts
from clinical_scd2.report.model.records import DayTotals, Group, Legs
from clinical_scd2.report.model.sums import EXACT

MAX_GROUPS = 20
MAX_BREAKDOWNS = 3


def daily_totals(
    versions: DataFrame, moved: DataFrame | None, additive: Mapping[str, str], opening: date, as_of: date
) -> tuple[list[DayTotals], int]:
    """The portfolio on `opening`, on each day that something moved, and on `as_of`; and the number of versions."""
    both_ends = as_rows({"day": "date", "sign": "int"}, [(col(START), F.lit(1)), (col(END), F.lit(-1))])
    edges = versions.select(both_ends, *_amounts(additive)).where(F.col("day") <= day(as_of))
    steps = defaultdict(list)
    for when, *step in edges.groupBy("day", "sign").agg(*_count_and_sums(additive)).collect():
        steps[when].append(step)
    legs = {}
    if moved is not None:
        daily = moved.groupBy(DAY, COLUMN).agg(*[F.sum(leg).alias(name) for name, leg in LEGS.items()])
        legs = {(when, column): Legs(*sums) for when, column, *sums in daily.collect()}

    days, studies, totals = [], 0, [Decimal(0)] * len(additive)
    for when in sorted({opening, as_of, *steps, *(when for when, _ in legs)}):
        for sign, count, *sums in steps[when]:
            studies += sign * count
            totals = [EXACT.fma(sign, amount, before) for amount, before in zip(sums, totals, strict=True)]
        days.append(DayTotals(when, studies, totals, [legs.get((when, name), Legs()) for name in additive]))
    return days, sum(count for step in steps.values() for sign, count, *_ in step if sign == 1)


def breakdowns(
    in_force: DataFrame, config: Config, texts: Sequence[str], additive: Mapping[str, str]
) -> dict[str, list[Group]]:
    """The studies by each of the columns `texts` that has few values. Columns with [choices] come first."""
    if not texts:
        return {}
    pairs = as_rows({"name": "string", "value": "string"}, [(F.lit(name), col(name)) for name in texts])
    cells = in_force.select(pairs, *_amounts(additive))
    groups = cells.groupBy("name", "value").agg(*_count_and_sums(additive))
    room = max([MAX_GROUPS, *(len(choices) + 1 for choices in config.choices.values())])
    groups = groups.withColumn("values", F.count("*").over(Window.partitionBy("name")))

    found: dict[str, list[Group]] = {}
    for name, value, count, *sums in groups.where(F.col("values") <= room).drop("values").collect():
        found.setdefault(name, []).append(Group(value, count, sums))
    ranked = sorted(found, key=lambda name: (name not in config.choices, len(found[name]), texts.index(name)))
    chosen = ranked[:1] + [name for name in ranked[1:] if name in config.choices or _groups_studies(found[name])]
    return {name: _in_order(found[name], config.choices.get(name, [])) for name in chosen[:MAX_BREAKDOWNS]}


def _groups_studies(groups: list[Group]) -> bool:
    """Whether a column sorts studies into kinds, as a status does, rather than naming each."""
    return 1 < len(groups) <= sum(group.studies for group in groups) / 3


def _in_order(groups: list[Group], choices: list[str]) -> list[Group]:
    """In the order of the choices, then the largest first."""
    place: dict[str | None, int] = {choice: number for number, choice in enumerate(choices)}
    return sorted(groups, key=lambda group: (place.get(group.value, len(place)), -group.studies, repr(group.value)))


def _amounts(additive: Mapping[str, str]) -> list[Column]:
    return [amount.alias(f"amount_{number}") for number, amount in enumerate(exact_amounts(additive).values())]


def _count_and_sums(additive: Mapping[str, str]) -> list[Column]:
    sums = [F.sum(f"amount_{number}").alias(f"sum_{number}") for number in range(len(additive))]
    return [F.count("*").alias("studies"), *sums]
