"""The figures that cover the whole history, however large: aggregated in Spark, summed in decimal."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import DecimalType, IntegralType, StringType

from clinical_scd2.config.spec import Spec
from clinical_scd2.frames.columns import END, START, col, day
from clinical_scd2.report.model import EXACT, Day, Group

MAX_GROUPS = 20
MAX_BREAKDOWNS = 3


def daily_totals(versions: DataFrame, additive: Sequence[str], baseline: date, as_of: date) -> list[Day]:
    """The portfolio on the baseline, on each day that a version began or ended, and on `as_of`."""
    begins = F.struct(col(START).alias("day"), F.lit(1).alias("sign"))
    ends = F.struct(col(END).alias("day"), F.lit(-1).alias("sign"))
    edges = versions.select(F.inline(F.array(begins, ends)), *_amounts(versions, additive))
    steps = edges.where(F.col("day") <= day(as_of)).groupBy("day", "sign").agg(*_count_and_sums(additive))

    opening = min(baseline, as_of)
    latest = Day(opening, 0, [Decimal(0)] * len(additive))
    days = {opening: latest}
    for when, sign, count, *sums in sorted(steps.collect(), key=lambda step: step["day"]):
        totals = [EXACT.fma(sign, amount, before) for amount, before in zip(sums, latest.totals, strict=True)]
        days[when] = latest = Day(when, latest.studies + sign * count, totals)
    days[as_of] = latest._replace(day=as_of)
    return sorted(days.values())


def breakdowns(in_force: DataFrame, spec: Spec, compared: Sequence[str]) -> dict[str, list[Group]]:
    """The studies by each compared text column that has few values. Columns with [choices] come first."""
    texts = [name for name in compared if isinstance(in_force.schema[name].dataType, StringType)]
    if not texts:
        return {}
    pairs = [F.struct(F.lit(name).alias("name"), col(name).alias("value")) for name in texts]
    cells = in_force.select(F.inline(F.array(*pairs)), *_amounts(in_force, spec.additive_cols))
    groups = cells.groupBy("name", "value").agg(*_count_and_sums(spec.additive_cols))
    room = max([MAX_GROUPS, *(len(choices) + 1 for choices in spec.choices.values())])
    groups = groups.withColumn("values", F.count("*").over(Window.partitionBy("name")))

    found: dict[str, list[Group]] = {}
    for name, value, count, *sums in groups.where(F.col("values") <= room).drop("values").collect():
        found.setdefault(name, []).append(Group(value, count, sums))
    ranked = sorted(found, key=lambda name: (name not in spec.choices, len(found[name]), texts.index(name)))
    chosen = ranked[:1] + [name for name in ranked[1:] if name in spec.choices or _groups_studies(found[name])]
    return {name: _in_order(found[name], spec.choices.get(name, [])) for name in chosen[:MAX_BREAKDOWNS]}


def _groups_studies(groups: list[Group]) -> bool:
    """Whether a column sorts studies into kinds, as a status does, rather than naming each."""
    return 1 < len(groups) <= sum(group.studies for group in groups) / 3


def _in_order(groups: list[Group], choices: list[str]) -> list[Group]:
    """In the order of the choices, then the largest first."""
    place: dict[str | None, int] = {choice: number for number, choice in enumerate(choices)}
    return sorted(groups, key=lambda group: (place.get(group.value, len(place)), -group.studies, group.value or ""))


def _amounts(versions: DataFrame, additive: Sequence[str]) -> list[Column]:
    return [_as_decimal(versions, name).alias(f"amount_{number}") for number, name in enumerate(additive)]


def _as_decimal(versions: DataFrame, name: str) -> Column:
    kind = versions.schema[name].dataType
    if isinstance(kind, DecimalType):
        return col(name)
    if isinstance(kind, IntegralType):
        return col(name).cast("decimal(38,0)")
    # Through text, a float's 0.1 stays 0.1.
    return col(name).cast("string").try_cast("decimal(38,10)")


def _count_and_sums(additive: Sequence[str]) -> list[Column]:
    sums = [F.coalesce(F.sum(f"amount_{number}"), F.lit(0)).alias(f"sum_{number}") for number in range(len(additive))]
    return [F.count("*").alias("studies"), *sums]
