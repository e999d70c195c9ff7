"""Why the total in force on one day differs from that on another.

`added_df` has the keys, DAY, COLUMN and ADDED (a decimal's text): one row for each workbook edit that moved a cell.
`additive` maps each additive column to its type.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.ask.steps import (
    ADDED,
    AFTER,
    AMOUNT,
    BEFORE,
    COLUMN,
    GROUP,
    KIND,
    NEW_GROUP,
    OLD_GROUP,
    as_rows,
    cell_steps,
    exact_amounts,
    group_of,
    money_type,
    step_legs,
)
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import did_you_mean, name_form
from clinical_scd2.frames.columns import DAY, OPEN_END, col, cols, day, master_columns, type_of
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.frames.metadata import in_force

# Each leg's name in a bridge, and in `movements`, where it stands beside the keys.
LEGS = {"entered": "_scd2_entered", "left": "_scd2_left", "added": ADDED, "master_moves": "_scd2_master_moves"}
FIGURES = ("opening", *LEGS, "closing")


def movements(
    history_df: DataFrame, added_df: DataFrame, keys: Sequence[str], additive: Mapping[str, str]
) -> DataFrame:
    """The keys, DAY, COLUMN and the LEGS of each study, day and additive column on which something moved."""
    steps = cell_steps(history_df, added_df, keys, additive, None)
    legs = {LEGS[name]: amount for name, amount in step_legs(money_type(additive)).items()}
    has_moved = reduce(or_, [amount != 0 for amount in legs.values()]) | F.col(ADDED).isNotNull()
    return steps.where(has_moved).select(*cols(keys), DAY, COLUMN, *[leg.alias(name) for name, leg in legs.items()])


def bridge(
    history_df: DataFrame,
    added_df: DataFrame,
    keys: Sequence[str],
    additive: Mapping[str, str],
    start: date,
    end: date,
    by: str | None = None,
) -> DataFrame:
    """`column`, `by` and the FIGURES, for the days after `start` up to and including `end`.

    A study whose `by` changes carries the day before's amount to its new group, where that day's changes count.
    A `by` that is called like one of the other columns gets the prefix `by_`.
    """
    _check(additive, start, end)
    by = None if by is None else _spelling(by, history_df)
    money = money_type(additive)
    steps = cell_steps(history_df, added_df, keys, additive, by).where((col(DAY) > day(start)) & (col(DAY) <= day(end)))

    old, new, before = F.col(OLD_GROUP), F.col(NEW_GROUP), F.col(BEFORE)
    carried = F.when(F.col(AFTER).isNotNull() & ~old.eqNullSafe(new), before)
    group = F.when(before.isNotNull() & F.col(AFTER).isNull(), old).otherwise(new)
    legs = [(group, name, amount) for name, amount in step_legs(money).items()]
    legs += [(old, "left", -carried), (new, "entered", carried)]
    moved = [(F.col(COLUMN), of, F.lit(name), amount) for of, name, amount in legs]
    own_group = group_of(history_df, by)
    standing = [
        (F.lit(name), own_group, F.lit(kind), F.when(_holds(on), amount))
        for kind, on in (("opening", start), ("closing", end))
        for name, amount in exact_amounts(additive).items()
    ]
    fields = {COLUMN: "string", GROUP: type_of(steps, NEW_GROUP), KIND: "string", AMOUNT: money}
    entries = steps.select(as_rows(fields, moved)).unionByName(history_df.select(as_rows(fields, standing)))
    entries = entries.where(F.col(AMOUNT).isNotNull())

    sums = [F.sum(F.when(F.col(KIND) == name, F.col(AMOUNT))).alias(name) for name in FIGURES]
    totals = entries.groupBy(COLUMN, GROUP).agg(*sums)
    shown = [] if by is None else [f"by_{by}" if by.lower() in ("column", *FIGURES) else by]
    if by is None:  # a column has its row even if no study is in force
        every_column = small_frame(history_df.sparkSession, {COLUMN: "string"}, [[name] for name in additive])
        totals = every_column.join(totals, COLUMN, "left")
    figures = [F.coalesce(F.col(name), F.lit(0).cast(money)).cast(money).alias(name) for name in FIGURES]
    result = totals.select(F.col(COLUMN).alias("column"), *[F.col(GROUP).alias(name) for name in shown], *figures)
    return result.orderBy(*[F.col("column") != name for name in additive], *cols(shown))


def _holds(on: date) -> Column:
    """An open version holds on 9999-12-31 too."""
    return in_force(day(min(on, OPEN_END.replace(day=30))))


def _check(additive: Mapping[str, str], start: date, end: date) -> None:
    if not additive:
        raise InputError("A bridge explains a total, and no column is additive. Name one in additive_cols.")
    if start > end:
        raise InputError(f"The bridge's first day, {start}, is after its last, {end}. Swap them.")


def _spelling(name: str, history_df: DataFrame) -> str:
    known = master_columns(history_df)
    for column in sorted(known, key=lambda column: column != name):
        if name_form(column) == name_form(name):
            return column
    hint = did_you_mean(name, known) or f" The columns are: {', '.join(known)}."
    raise InputError(f'There is no column "{name}" to group by.{hint}')
