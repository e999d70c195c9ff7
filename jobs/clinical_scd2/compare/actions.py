"""The one decision of what is expired, inserted and preserved, and the named DataFrames that are views of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import Types, is_version, join_source, side, values
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import ACTIVE, END, METADATA, START, UPDATED, moment, types_of, unpacked

ACTION = "action"
# What becomes of a stored version, `hist`, that meets one of the source, `new`.
KEEP = "keep"
REFRESH = "refresh"  # it stands, with newer values in columns that are not compared (rule 9)
INSERT = "insert"  # there is none, and `new` begins
SUCCEED = "succeed"  # it ends, and `new` begins
LEAVE = "close"  # it ends, as its study leaves
SHORTEN = "shorten"  # `new` has its values, and ends earlier
RESTATE = "restate"  # a correction gives it other values, or a later end
WITHDRAW = "withdraw"  # a correction leaves no version that starts on its day

EXPIRING = (SUCCEED, LEAVE, SHORTEN)
INSERTING = (INSERT, SUCCEED)


@dataclass(frozen=True)
class Scd2Result:
    joined_df: DataFrame
    changed_df: DataFrame
    expired_records: DataFrame
    new_records: DataFrame
    unchanged_records: DataFrame
    final_scd2_df: DataFrame


def version_changes(joined_df: DataFrame, compare_cols: Sequence[str], types: Types) -> DataFrame:
    """The pairs that call for a write, with their ACTION."""
    others = [name for name in types if name not in (*compare_cols, *METADATA)]
    carries_on = is_version() & _same(compare_cols, types)
    same_end = (side("new", END) == side("hist", END)) & side("new", ACTIVE).eqNullSafe(side("hist", ACTIVE))
    action = (
        F.when(F.col("hist").isNull(), F.when(is_version(), INSERT).otherwise(KEEP))
        .when(carries_on & same_end, F.when(_same(others, types), KEEP).otherwise(REFRESH))
        .when(carries_on, F.when(side("new", END) < side("hist", END), SHORTEN).otherwise(RESTATE))
        .when(side("hist", START) < side("new", START), F.when(is_version(), SUCCEED).otherwise(LEAVE))
        .otherwise(F.when(is_version(), RESTATE).otherwise(WITHDRAW))
    )
    return joined_df.withColumn(ACTION, action).where(F.col(ACTION) != KEEP)


def has_action(*actions: str) -> Column:
    return F.col(ACTION).isin(*actions)


def changed_on(compare_cols: Sequence[str], types: Types) -> Column:
    """The first day on which a pair changes the studies in force or their compared values, if it does."""
    carries_on = is_version() & F.col("hist").isNotNull() & _same(compare_cols, types)
    first_day = F.when(carries_on, F.least(side("new", END), side("hist", END))).otherwise(
        F.coalesce(side("new", START), side("hist", START))
    )
    return F.when(~has_action(REFRESH), first_day)


def changed_records(decided_df: DataFrame) -> DataFrame:
    """`changed_df`: new keys, removals, corrections, and rows whose compared values differ. NULL is a value."""
    return unpacked(decided_df.where(~has_action(REFRESH)), F.struct("new", "hist"))


def expired_records(decided_df: DataFrame, now: datetime) -> DataFrame:
    """Stored versions that end earlier than they did: on their successor's start, or on the day of a removal."""
    record = F.when(has_action(SHORTEN), _continued()).otherwise(F.col("hist").withField(END, side("new", START)))
    return unpacked(decided_df.where(has_action(*EXPIRING)), record).withColumns(
        {ACTIVE: F.lit(0), UPDATED: moment(now)}
    )


def new_records(decided_df: DataFrame) -> DataFrame:
    """The `new` side. After a correction, one may restate or lengthen a stored version."""
    record = F.when(has_action(RESTATE), _continued()).otherwise(F.col("new"))
    return unpacked(decided_df.where(has_action(*INSERTING, RESTATE)), record)


def refreshed_records(decided_df: DataFrame) -> DataFrame:
    return unpacked(decided_df.where(has_action(REFRESH)), _continued())


def withdrawn_records(decided_df: DataFrame) -> DataFrame:
    return unpacked(decided_df.where(has_action(WITHDRAW)), F.col("hist"))


def superseded_versions(decided_df: DataFrame, keys: Sequence[str]) -> DataFrame:
    """The keys and starts of the stored rows that do not stay as they are."""
    return decided_df.where(~has_action(INSERT)).select(*[side("hist", name).alias(name) for name in (*keys, START)])


def unchanged_records(
    historical_df: DataFrame, superseded_df: DataFrame, refreshed_df: DataFrame, keys: Sequence[str]
) -> DataFrame:
    """The rest: the versions whose dates and compared values stay."""
    return join_on(historical_df, superseded_df, [*keys, START], "left_anti").unionByName(refreshed_df)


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
    decided_df = version_changes(joined_df, compare_cols, types_of(updated_source_df))
    expired, new = expired_records(decided_df, now), new_records(decided_df)
    superseded = superseded_versions(decided_df, keys)
    unchanged = unchanged_records(historical_df, superseded, refreshed_records(decided_df), keys)
    final = final_records(unchanged, expired, new)
    return Scd2Result(joined_df, changed_records(decided_df), expired, new, unchanged, final)


def _same(names: Sequence[str], types: Types) -> Column:
    return values("new", names, types).eqNullSafe(values("hist", names, types))


def _continued() -> Column:
    """The `new` side, from the start of the stored version that it carries on."""
    return F.col("new").withField(START, side("hist", START))
