"""Gives the totals at the end of each day, week, month or quarter, for all studies or by a column."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import column_named
from clinical_scd2.frames.amounts import exact_amounts, money_type
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import (
    DAY,
    END,
    OPEN_END,
    START,
    col,
    cols,
    comparable,
    day,
    exploded,
    master_columns,
    type_of,
)
from clinical_scd2.queries.bridge import GROUP

MOST_PERIODS = 10_000
TOTALS_FIELDS = ("date", "column", "studies", "total")
_ENDS: dict[str, Callable[[dt.date], bool]] = {
    "day": lambda day: True,
    "week": lambda day: day.isoweekday() == 7,
    "month": lambda day: day == dt.date.max or (day + dt.timedelta(days=1)).day == 1,
    "quarter": lambda day: (day.month, day.day) in ((3, 31), (6, 30), (9, 30), (12, 31)),
}
_SIGN, _POINT, _PLACE = "_scd2_sign", "_scd2_point", "_scd2_place"


def period_ends(start: dt.date, end: dt.date, every: str) -> list[dt.date]:
    """Return the last day of each period, as far as that is from `start` to `end`. A week ends on Sunday."""
    if every not in _ENDS:
        raise InputError(f'There is no period "{every}". Choose one of: {", ".join(_ENDS)}.')
    if start > end:
        raise InputError(f"The first day, {start}, is after the last, {end}. Swap them.")
    days = map(dt.date.fromordinal, range(start.toordinal(), end.toordinal() + 1))
    found = list(islice(filter(_ENDS[every], days), MOST_PERIODS + 1))
    if len(found) > MOST_PERIODS:
        raise InputError(
            f"There are over {MOST_PERIODS:,} {every}s from {start} to {end}. Choose days that are closer."
        )
    return found


def totals(dated_df: DataFrame, additive: Mapping[str, str], points: Sequence[dt.date], by: str | None) -> DataFrame:
    """Return `date`, `by`, `column`, `studies` and `total`, at each of the `points`, of rows from START to END.

    A group has rows while it has studies. Without an additive column, `column` and `total` are NULL.
    A `by` that is called like one of the other columns gets the prefix `by_`.
    """
    by = None if by is None else column_named(by, master_columns(dated_df), "to group by")
    group, money = F.lit("") if by is None else comparable(col(by), type_of(dated_df, by)), money_type(additive)
    amounts = {f"_scd2_amount{at}": amount for at, amount in enumerate(exact_amounts(additive).values())}

    # A row adds to its group from START on, and takes that away from END on. Only each day's sums meet the points.
    both_ends = exploded({DAY: "date", _SIGN: "int"}, [(col(START), F.lit(1)), (col(END), F.lit(-1))])
    edges = dated_df.select(group.alias(GROUP), both_ends, *[amount.alias(name) for name, amount in amounts.items()])
    signed = [F.sum(F.when(F.col(_SIGN) > 0, F.col(name)).otherwise(-F.col(name))).alias(name) for name in amounts]
    steps = edges.where(F.col(DAY) < day(OPEN_END)).groupBy(GROUP, DAY).agg(F.sum(_SIGN).alias(_SIGN), *signed)
    asked = small_frame(dated_df.sparkSession, {_POINT: "date"}, [[point] for point in points])
    so_far = steps.crossJoin(F.broadcast(asked)).where(F.col(DAY) <= F.col(_POINT))
    sums = so_far.groupBy(_POINT, GROUP).agg(*[F.sum(name).alias(name) for name in (_SIGN, *amounts)])
    sums = asked.join(sums, _POINT, "left") if by is None else sums.where(F.col(_SIGN) > 0)

    studies, nothing = F.coalesce(_SIGN, F.lit(0)), F.lit(None)
    figures = [
        (F.lit(place), F.lit(column), studies, F.coalesce(F.col(name).cast(money), F.lit(0).cast(money)))
        for place, (column, name) in enumerate(zip(additive, amounts, strict=True))
    ]
    fields = {_PLACE: "int", "column": "string", "studies": "bigint", "total": money}
    shown = [] if by is None else [f"by_{by}" if by.lower() in TOTALS_FIELDS else by]
    rows = sums.select(
        F.col(_POINT).alias("date"),
        *[F.col(GROUP).alias(name) for name in shown],
        exploded(fields, figures or [(F.lit(0), nothing, studies, nothing)]),
    )
    return rows.orderBy("date", *cols(shown), _PLACE).drop(_PLACE)
