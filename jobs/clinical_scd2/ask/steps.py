"""A cell's step on a day, and its legs.

What workbooks' edits do not explain of the step is the study's entry, its leaving, or the master's own move.
"""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.types import scale_of, sum_type
from clinical_scd2.frames.columns import DAY, END, OPEN_END, START, col, cols, comparable, day, type_of
from clinical_scd2.frames.conversion import converted
from clinical_scd2.frames.metadata import in_force

COLUMN = "_scd2_column"
ADDED = "_scd2_added"
BEFORE, AFTER = "_scd2_before", "_scd2_after"
OLD_GROUP, NEW_GROUP = "_scd2_old_group", "_scd2_new_group"
GROUP, KIND, AMOUNT = "_scd2_group", "_scd2_kind", "_scd2_amount"


def cell_steps(
    history_df: DataFrame, added_df: DataFrame, keys: Sequence[str], additive: Mapping[str, str], by: str | None
) -> DataFrame:
    """Each cell's amount before and after a day of change, NULL while its study is absent, and what edits added."""
    edges = [
        (col(edge), F.lit(name), F.lit(kind), amount)
        for kind, edge in ((AFTER, START), (BEFORE, END))
        for name, amount in exact_amounts(additive).items()
    ]
    fields = {DAY: "date", COLUMN: "string", KIND: "string", AMOUNT: money_type(additive)}
    versions = history_df.select(*cols(keys), group_of(history_df, by).alias(GROUP), as_rows(fields, edges))
    edits = _with_group(added_df.where(F.col(COLUMN).isin(*additive)), history_df, keys, by)
    added = F.col(ADDED).cast(money_type(additive)).alias(AMOUNT)
    entries = versions.where(col(DAY) < day(OPEN_END)).unionByName(
        edits.select(*cols(keys), GROUP, DAY, COLUMN, F.lit(ADDED).alias(KIND), added)
    )
    kind = F.col(KIND)
    return entries.groupBy(*cols(keys), DAY, COLUMN).agg(
        *[F.sum(F.when(kind == name, F.col(AMOUNT))).alias(name) for name in (BEFORE, AFTER, ADDED)],
        F.max(F.when(kind == BEFORE, F.col(GROUP))).alias(OLD_GROUP),
        F.max(F.when(kind != BEFORE, F.col(GROUP))).alias(NEW_GROUP),
    )


def step_legs(money: str) -> dict[str, Column]:
    """The legs of a row of `cell_steps`. Each result is cast back, or Spark would drop a decimal to make room."""
    zero = F.lit(0).cast(money)
    before, after, added = (F.coalesce(F.col(name).cast(money), zero) for name in (BEFORE, AFTER, ADDED))
    rest = ((after - before).cast(money) - added).cast(money)
    was_there, is_there = F.col(BEFORE).isNotNull(), F.col(AFTER).isNotNull()
    return {
        "entered": F.when(is_there & ~was_there, rest).otherwise(zero),
        "left": F.when(was_there & ~is_there, rest).otherwise(zero),
        "added": added,
        "master_moves": F.when(was_there == is_there, rest).otherwise(zero),
    }


def group_of(history_df: DataFrame, by: str | None) -> Column:
    return F.lit("") if by is None else comparable(col(by), type_of(history_df, by))


def money_type(additive: Mapping[str, str]) -> str:
    """All columns share one decimal type: that of the one with the most decimals."""
    return sum_type(max(additive.values(), key=scale_of, default="int"))


def exact_amounts(additive: Mapping[str, str]) -> dict[str, Column]:
    """NULL, NaN and infinity count as nothing. An amount too large to sum fails the query, and is never left out."""
    money = money_type(additive)

    def exact(value: Column, kind: str) -> Column:
        amount = converted(value, kind, money)
        is_number = F.abs(value.cast("double")) < F.lit(math.inf)
        too_large = F.raise_error(f"An amount does not fit {money}, in which totals are summed.")
        return F.when(amount.isNotNull(), amount).when(is_number, too_large).otherwise(F.lit(0)).cast(money)

    return {name: exact(col(name), kind) for name, kind in additive.items()}


def as_rows(types: Mapping[str, str], rows: Sequence[Sequence[Column]]) -> Column:
    """Several rows from each one. Sail needs the structs of an array in one type, nullability included."""
    row_type = f"struct<{','.join(f'{name}:{kind}' for name, kind in types.items())}>"
    structs = [F.struct(*[value.alias(name) for name, value in zip(types, row, strict=True)]) for row in rows]
    return F.inline(F.array(*[struct.cast(row_type) for struct in structs]))


def _with_group(edits_df: DataFrame, history_df: DataFrame, keys: Sequence[str], by: str | None) -> DataFrame:
    """Each edit with the group of the version in force on its day, which need not start on that day."""
    if by is None:
        return edits_df.withColumn(GROUP, group_of(history_df, by))
    others = {key: f"_scd2_key{place}" for place, key in enumerate(keys)}
    renamed = [col(key).alias(other) for key, other in others.items()]
    versions = history_df.select(*renamed, START, END, group_of(history_df, by).alias(GROUP))
    same_study = reduce(and_, [col(key) == col(other) for key, other in others.items()])
    return edits_df.join(versions, same_study & in_force(col(DAY)), "left")
