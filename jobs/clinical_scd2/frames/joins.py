"""Joins and unions that keep users' column names and order."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_

from pyspark.sql import DataFrame

from clinical_scd2.frames.columns import RESERVED_PREFIX, col

BROADCAST_ROWS = 1_000_000


def join_on(left: DataFrame, right: DataFrame, names: Sequence[str], how: str) -> DataFrame:
    """Joins on equal `names`. The result has the left's columns in their order, then the right's others."""
    renamed = {name: f"{RESERVED_PREFIX}right{at}" for at, name in enumerate(names)}
    right = right.select(*[col(name).alias(renamed.get(name, name)) for name in right.columns])
    condition = reduce(and_, [col(name) == col(other) for name, other in renamed.items()])
    return left.join(right, condition, how).drop(*renamed.values())


def union_all(frames: Iterable[DataFrame]) -> DataFrame:
    """The union by name. A column that a frame lacks is NULL there."""
    return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)


def broadcast_if_small(keys_df: DataFrame, rows: int) -> DataFrame:
    """A broadcast spares the wide side of a join its shuffle."""
    return keys_df.hint("broadcast") if rows <= BROADCAST_ROWS else keys_df
