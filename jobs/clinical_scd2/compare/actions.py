"""What the changes make of the history: expired, new and unchanged records, and their union."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import (
    carries_on,
    changed_records,
    differing_records,
    is_refreshed,
    is_version,
    is_withdrawn,
    join_source,
    side,
    side_types,
)
from clinical_scd2.frames.columns import ACTIVE, END, START, UPDATED, cols, moment, unpacked
from clinical_scd2.frames.joins import join_on


@dataclass(frozen=True)
class Scd2Result:
    joined_df: DataFrame
    changed_df: DataFrame
    expired_records: DataFrame
    new_records: DataFrame
    unchanged_records: DataFrame
    final_scd2_df: DataFrame


def expired_records(changed_df: DataFrame, compare_cols: Sequence[str], now: datetime) -> DataFrame:
    """Stored versions that end earlier than they did: on their successor's start, or on the day of a removal."""
    carried = carries_on(compare_cols, side_types(changed_df))
    is_succeeded = ~carried & (side("hist", START) < side("new", START))
    record = F.when(carried, _continued()).otherwise(F.col("hist").withField(END, side("new", START)))
    expired = changed_df.where(is_succeeded | (carried & _ends_earlier()))
    return unpacked(expired, record).withColumns({ACTIVE: F.lit(0), UPDATED: moment(now)})


def new_records(changed_df: DataFrame, compare_cols: Sequence[str]) -> DataFrame:
    """The `new` side. After a correction, one may restate or lengthen a stored version."""
    carried = carries_on(compare_cols, side_types(changed_df))
    record = F.when(carried, _continued()).otherwise(F.col("new"))
    return unpacked(changed_df.where(is_version() & ~(carried & _ends_earlier())), record)


def refreshed_records(joined_df: DataFrame, compare_cols: Sequence[str]) -> DataFrame:
    """Versions that stand, with newer values in columns that are not compared."""
    return unpacked(joined_df.where(is_refreshed(compare_cols, side_types(joined_df))), _continued())


def superseded_records(joined_df: DataFrame, compare_cols: Sequence[str]) -> DataFrame:
    """The stored rows that do not stay as they are."""
    return unpacked(differing_records(joined_df, compare_cols).where(F.col("hist").isNotNull()), F.col("hist"))


def withdrawn_records(joined_df: DataFrame) -> DataFrame:
    """The stored rows that a correction removes."""
    return unpacked(joined_df.where(is_withdrawn()), F.col("hist"))


def unchanged_records(
    historical_df: DataFrame, superseded_df: DataFrame, refreshed_df: DataFrame, keys: Sequence[str]
) -> DataFrame:
    """The rest: the versions whose dates and compared values stay."""
    identity = [*keys, START]
    return join_on(historical_df, superseded_df.select(*cols(identity)), identity, "left_anti").unionByName(
        refreshed_df
    )


def final_records(unchanged_df: DataFrame, expired_df: DataFrame, new_df: DataFrame) -> DataFrame:
    return unchanged_df.unionByName(expired_df).unionByName(new_df)


def scd2(
    historical_df: DataFrame,
    updated_source_df: DataFrame,
    keys: Sequence[str],
    compare_cols: Sequence[str],
    now: datetime,
) -> Scd2Result:
    """The last five stages, without the storage."""
    joined_df = join_source(historical_df, updated_source_df, keys, compare_cols)
    changed_df = changed_records(joined_df, compare_cols)
    expired = expired_records(changed_df, compare_cols, now)
    new = new_records(changed_df, compare_cols)
    superseded, refreshed = superseded_records(joined_df, compare_cols), refreshed_records(joined_df, compare_cols)
    unchanged = unchanged_records(historical_df, superseded, refreshed, keys)
    return Scd2Result(joined_df, changed_df, expired, new, unchanged, final_records(unchanged, expired, new))


def _continued() -> Column:
    """The `new` side, from the start of the stored version that it carries on."""
    return F.col("new").withField(START, side("hist", START))


def _ends_earlier() -> Column:
    return side("new", END) < side("hist", END)
