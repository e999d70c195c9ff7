"""Groups a report's studies by the columns that sort them into kinds, on its day and over time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.amounts import exact_amounts
from clinical_scd2.frames.columns import col, exploded
from clinical_scd2.queries.published import Published
from clinical_scd2.queries.totals import period_ends, totals
from clinical_scd2.report.model import Group

MAX_GROUPS = 20
MAX_BREAKDOWNS = 4
MOST_POINTS = 24
_MOST_GROUPS_EVER = 100
_ASKED_ABOUT = ("status", "area")  # in a column's name


def breakdowns(
    in_force: DataFrame, config: Config, texts: Sequence[str], additive: Mapping[str, str]
) -> dict[str, list[Group]]:
    """Group the studies by those of `texts` that have few values. [choices] come first, then status and area."""
    if not texts:
        return {}
    pairs = exploded({"name": "string", "value": "string"}, [(F.lit(name), col(name)) for name in texts])
    cells = in_force.select(pairs, *amounts(additive))
    groups = cells.groupBy("name", "value").agg(*count_and_sums(additive))
    room = max([MAX_GROUPS, *(len(choices) + 1 for choices in config.choices.values())])
    groups = groups.withColumn("values", F.count("*").over(Window.partitionBy("name")))

    found: dict[str, list[Group]] = {}
    for name, value, count, *sums in groups.where(F.col("values") <= room).drop("values").collect():
        found.setdefault(name, []).append(Group(value, count, sums))

    def rank(name: str) -> tuple[object, ...]:
        asked = next((at for at, word in enumerate(_ASKED_ABOUT) if word in name.lower()), len(_ASKED_ABOUT))
        is_alike = len(found[name]) == 1 and not config.compared([name])
        return (
            name not in config.choices,
            is_alike,
            asked,
            not config.compared([name]),
            len(found[name]),
            texts.index(name),
        )

    ranked = sorted(found, key=rank)
    chosen = [name for name in ranked if name in config.choices or _groups_studies(found[name])]
    # A few studies form no kinds, so they get the first of the compared columns all the same.
    chosen = sorted({*chosen, *config.compared(ranked)[:1]}, key=rank)
    return {name: _in_order(found[name], config.choices.get(name, [])) for name in chosen[:MAX_BREAKDOWNS]}


def _groups_studies(groups: list[Group]) -> bool:
    """Tell whether a column sorts studies into kinds, as a status does, rather than naming each."""
    return 1 < len(groups) <= sum(group.studies for group in groups) / 3


def _in_order(groups: list[Group], choices: list[str]) -> list[Group]:
    """Sort groups in the order of the choices, and then the largest first."""
    place: dict[str | None, int] = {choice: number for number, choice in enumerate(choices)}
    return sorted(groups, key=lambda group: (place.get(group.value, len(place)), -group.studies, repr(group.value)))


def amounts(additive: Mapping[str, str]) -> list[Column]:
    return [amount.alias(f"amount_{number}") for number, amount in enumerate(exact_amounts(additive).values())]


def count_and_sums(additive: Mapping[str, str]) -> list[Column]:
    sums = [F.sum(f"amount_{number}").alias(f"sum_{number}") for number in range(len(additive))]
    return [F.count("*").alias("studies"), *sums]


def over_time(published: Published, column: str, order: list[Group], as_of: date) -> dict[date, list[Group]]:
    """Return a column's groups at the end of each week, month or quarter before a day, as suits the history's age."""
    index, additive = published.replay.index, published.additive
    # Nothing changes after the last input, which in an archive may be years ago.
    last = min(as_of, max(span.last_day for span in (*index.master_spans, *index.edit_spans)))
    first = min(last, max(index.baseline, date(max(1, last.year - MOST_POINTS // 4), 1, 1)))
    every = "week" if (last - first).days < 70 else "month" if (last - first).days < 31 * MOST_POINTS else "quarter"
    points = [point for point in period_ends(first, last, every) if point < as_of][-MOST_POINTS:]
    room = len(points) * _MOST_GROUPS_EVER * max(1, len(additive))
    rows = totals(published.dated_by(column), additive, points, column).take(room) if points else []
    found: dict[date, dict[str | None, Group]] = defaultdict(dict)
    for point, value, name, studies, amount in rows if len(rows) < room else ():
        found[point].setdefault(value, Group(value, studies, [])).totals.extend([amount] if name else [])
    values = [group.value for group in order if group.value is not None]
    return {point: _in_order(list(groups.values()), values) for point, groups in found.items()}
