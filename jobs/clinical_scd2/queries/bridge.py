"""Explains why the total in force on one day differs from that on another.

A cell's change on a day is split into legs. What workbooks added is one. The rest is the study's entry, its leaving,
or the master's own move.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import reduce
from itertools import chain
from operator import and_, or_

from pyspark.sql import Column, DataFrame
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
    holds_on,
    in_force,
    master_columns,
    type_of,
)
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.rates import REVALUED
from clinical_scd2.replay.replay import Replay

ADDED = "_scd2_added"
BEFORE, AFTER = "_scd2_before", "_scd2_after"
OLD_GROUP, NEW_GROUP = "_scd2_old_group", "_scd2_new_group"
GROUP, KIND, AMOUNT = "_scd2_group", "_scd2_kind", "_scd2_amount"
_IS_REKEYED = "_scd2_rekeyed"
# Each leg's name in a bridge, and in `movements`, where it stands beside the keys.
LEGS = {"entered": "_scd2_entered", "left": "_scd2_left", "added": ADDED, "master_moves": "_scd2_master_moves"}
FIGURES = ("opening", *LEGS, "closing", "revalued")  # the last is a part of master_moves


def added_amounts(replay: Replay) -> DataFrame:
    """Return `added_df`: the keys, DAY, COLUMN and ADDED (a decimal's text) of each edit that moved a number.

    A row without an amount marks either side of a re-key, on whose day no study enters or leaves.
    """
    changes = replay.index.key_changes.by_old.values()
    gone = replay.left_before(changes) if changes else {}
    sides = {(key, date) for old, new, date in changes if old not in gone for key in (old, new)}
    marks = [(key, date, name, None) for key, date in sorted(sides) for name in replay.index.additive]
    rows = (
        (cell.keys, entry.day, cell.column, f"{entry.added:f}")
        for cell, result in replay.replayed_cells()
        for entry in result.entries
        if entry.sent and isinstance(entry.added, Decimal) and entry.added
    )
    return replay.frame(
        "added", {"keys": "array<string>", DAY: "date", COLUMN: "string", ADDED: "string"}, chain(marks, rows)
    )


def _cell_changes(
    history_df: DataFrame, added_df: DataFrame, keys: Sequence[str], additive: Mapping[str, str], by: str | None
) -> DataFrame:
    """Return each cell's amount BEFORE and AFTER a day of change, and what edits ADDED. Absent studies have NULL."""
    edges = [
        (col(edge), F.lit(name), F.lit(kind), amount)
        for kind, edge in ((AFTER, START), (BEFORE, END))
        for name, amount in exact_amounts(additive).items()
    ]
    fields = {DAY: "date", COLUMN: "string", KIND: "string", AMOUNT: money_type(additive)}
    versions = history_df.select(*cols(keys), _group_of(history_df, by).alias(GROUP), exploded(fields, edges))
    edits = _with_group(added_df.where(F.col(COLUMN).isin(*additive)), history_df, keys, by)
    added = F.col(ADDED).cast(money_type(additive)).alias(AMOUNT)
    entries = versions.where(col(DAY) < day(OPEN_END)).unionByName(
        edits.select(*cols(keys), GROUP, DAY, COLUMN, F.lit(ADDED).alias(KIND), added)
    )
    kind = F.col(KIND)
    return entries.groupBy(*cols(keys), DAY, COLUMN).agg(
        *[F.sum(F.when(kind == name, F.col(AMOUNT))).alias(name) for name in (BEFORE, AFTER, ADDED)],
        F.max((kind == ADDED) & F.col(AMOUNT).isNull()).alias(_IS_REKEYED),
        F.max(F.when(kind == BEFORE, F.col(GROUP))).alias(OLD_GROUP),
        F.max(F.when(kind != BEFORE, F.col(GROUP))).alias(NEW_GROUP),
    )


def _legs_of(money: str) -> dict[str, Column]:
    """Return the legs of a row of `_cell_changes`. Each is cast back, or Spark would drop a decimal to make room."""
    zero = F.lit(0).cast(money)
    before, after, added = (F.coalesce(F.col(name).cast(money), zero) for name in (BEFORE, AFTER, ADDED))
    rest = ((after - before).cast(money) - added).cast(money)
    was_there, is_there = (F.col(edge).isNotNull() | F.col(_IS_REKEYED) for edge in (BEFORE, AFTER))
    return {
        "entered": F.when(is_there & ~was_there, rest).otherwise(zero),
        "left": F.when(was_there & ~is_there, rest).otherwise(zero),
        "added": added,
        "master_moves": F.when(was_there == is_there, rest).otherwise(zero),
    }


def _group_of(history_df: DataFrame, by: str | None) -> Column:
    return F.lit("") if by is None else comparable(col(by), type_of(history_df, by))


def _with_group(edits_df: DataFrame, history_df: DataFrame, keys: Sequence[str], by: str | None) -> DataFrame:
    """Give each edit the group of the version in force on its day, which need not start on that day."""
    if by is None:
        return edits_df.withColumn(GROUP, _group_of(history_df, by))
    others = {key: f"_scd2_key{place}" for place, key in enumerate(keys)}
    renamed = [col(key).alias(other) for key, other in others.items()]
    versions = history_df.select(*renamed, START, END, _group_of(history_df, by).alias(GROUP))
    same_study = reduce(and_, [col(key) == col(other) for key, other in others.items()])
    return edits_df.join(versions, same_study & in_force(col(DAY)), "left")


def movements(
    history_df: DataFrame, added_df: DataFrame, keys: Sequence[str], additive: Mapping[str, str]
) -> DataFrame:
    """Return the keys, DAY, COLUMN and the LEGS of each study, day and additive column on which something moved."""
    changes = _cell_changes(history_df, added_df, keys, additive, None)
    legs = {LEGS[name]: amount for name, amount in _legs_of(money_type(additive)).items()}
    has_moved = reduce(or_, [amount != 0 for amount in legs.values()]) | F.col(ADDED).isNotNull()
    return changes.where(has_moved).select(*cols(keys), DAY, COLUMN, *[leg.alias(name) for name, leg in legs.items()])


def bridge(
    history_df: DataFrame,
    added_df: DataFrame,
    keys: Sequence[str],
    additive: Mapping[str, str],
    start: date,
    end: date,
    by: str | None = None,
    revalued_df: DataFrame | None = None,
) -> DataFrame:
    """Return `column`, `by` and the FIGURES, for the days after `start` up to and including `end`.

    A study whose `by` changes carries the day before's amount to its new group, where that day's changes count.
    A `by` that is called like one of the other columns gets the prefix `by_`.
    """
    _check(additive, start, end)
    by = None if by is None else column_named(by, master_columns(history_df), "to group by")
    money = money_type(additive)
    changes = _cell_changes(history_df, added_df, keys, additive, by).where(
        (col(DAY) > day(start)) & (col(DAY) <= day(end))
    )

    old, new, before = F.col(OLD_GROUP), F.col(NEW_GROUP), F.col(BEFORE)
    carried = F.when(F.col(AFTER).isNotNull() & ~old.eqNullSafe(new), before)
    group = F.when(before.isNotNull() & F.col(AFTER).isNull(), old).otherwise(new)
    legs = [(group, name, amount) for name, amount in _legs_of(money).items()]
    legs += [(old, "left", -carried), (new, "entered", carried)]
    moved = [(F.col(COLUMN), of, F.lit(name), amount) for of, name, amount in legs]
    own_group = _group_of(history_df, by)
    in_force_on = [
        (F.lit(name), own_group, F.lit(kind), F.when(holds_on(on), amount))
        for kind, on in (("opening", start), ("closing", end))
        for name, amount in exact_amounts(additive).items()
    ]
    fields = {COLUMN: "string", GROUP: type_of(changes, NEW_GROUP), KIND: "string", AMOUNT: money}
    entries = changes.select(exploded(fields, moved)).unionByName(history_df.select(exploded(fields, in_force_on)))
    if revalued_df is not None:
        revalued = _with_group(revalued_df.where(F.col(COLUMN).isin(*additive)), history_df, keys, by)
        leg = (F.col(COLUMN), F.col(GROUP), F.lit("revalued"), F.col(REVALUED).cast(money))
        entries = entries.unionByName(revalued.select(exploded(fields, [leg])))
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


def _check(additive: Mapping[str, str], start: date, end: date) -> None:
    if not additive:
        raise InputError("A bridge explains a total, and no column is additive. Name one in additive_cols.")
    if start > end:
        raise InputError(f"The bridge's first day, {start}, is after its last, {end}. Swap them.")
