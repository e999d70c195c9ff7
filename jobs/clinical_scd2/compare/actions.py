"""Decides what becomes of each stored version. The steps of `run/steps.py` share out these actions."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import Types, is_version, side, values
from clinical_scd2.frames.columns import ACTIVE, DAYS, END, START, Axis, is_comparable, quoted

ACTION = "action"
# What becomes of a stored version, `hist`, that meets one of the source, `new`.
KEEP = "keep"
REFRESH = "refresh"  # it stays, with newer values in columns that are not compared (rule 9)
INSERT = "insert"  # there is none, and `new` begins
SUCCEED = "succeed"  # it ends, and `new` begins
LEAVE = "close"  # it ends, as its study leaves
SHORTEN = "shorten"  # `new` has its values, and ends earlier
RESTATE = "restate"  # a correction gives it other values, or a later end
WITHDRAW = "withdraw"  # a correction leaves no version that starts where it did

EXPIRING = (SUCCEED, LEAVE, SHORTEN)
INSERTING = (INSERT, SUCCEED)


def version_changes(joined_df: DataFrame, compare_cols: Sequence[str], types: Types, axis: Axis = DAYS) -> DataFrame:
    """Return the pairs that call for a write, with their ACTION."""
    carries_on = is_version(axis) & _same(compare_cols, types)
    same_end = (side("new", axis.end) == side("hist", axis.end)) & side("new", ACTIVE).eqNullSafe(side("hist", ACTIVE))
    action = (
        F.when(F.col("hist").isNull(), F.when(is_version(axis), INSERT).otherwise(KEEP))
        .when(carries_on & same_end, F.when(_same_in_all(types, axis), KEEP).otherwise(REFRESH))
        .when(carries_on, F.when(side("new", axis.end) < side("hist", axis.end), SHORTEN).otherwise(RESTATE))
        .when(side("hist", axis.start) < side("new", axis.start), F.when(is_version(axis), SUCCEED).otherwise(LEAVE))
        .otherwise(F.when(is_version(axis), RESTATE).otherwise(WITHDRAW))
    )
    # Behind `explode`, no engine can copy the action into the filter and compute it twice.
    return joined_df.withColumn(ACTION, F.explode(F.array(action))).where(F.col(ACTION) != KEEP)


def has_action(*actions: str) -> Column:
    return F.col(ACTION).isin(*actions)


def changed_on(compare_cols: Sequence[str], types: Types, axis: Axis) -> Column:
    """Return the first day on which a pair changes the studies in force or their compared values, or NULL."""
    carries_on = is_version(axis) & F.col("hist").isNotNull() & _same(compare_cols, types)
    first_day = F.when(carries_on, F.least(side("new", END), side("hist", END))).otherwise(
        F.coalesce(side("new", START), side("hist", START))
    )
    return F.when(~has_action(REFRESH), first_day)


def _same(names: Sequence[str], types: Types) -> Column:
    return values("new", names, types).eqNullSafe(values("hist", names, types))


def _same_in_all(types: Types, axis: Axis) -> Column:
    """Compare all the master's columns. Sail plans a whole struct far more quickly than each of its many fields."""
    special = [name for name, kind in types.items() if not is_comparable(kind)]
    dropped = [quoted(name) for name in (*special, *axis.metadata) if name != ACTIVE]  # one field must stay
    new, hist = (F.col(alias).withField(ACTIVE, F.lit(0)).dropFields(*dropped) for alias in ("new", "hist"))
    return new.eqNullSafe(hist) & _same(special, types) if special else new.eqNullSafe(hist)
