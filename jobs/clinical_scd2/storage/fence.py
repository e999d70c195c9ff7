"""Stops a stale write where no lock can, with no session setting: the write's own source reads its target."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import END, START, UPDATED, cols, types_of
from clinical_scd2.storage.errors import STALE_WRITE


def fenced(source_df: DataFrame, live_df: DataFrame, pinned_df: DataFrame) -> DataFrame:
    """`source_df`, which fails when it is read unless the target's `live_df` still has the rows of `pinned_df`.

    Delta reads `live_df` inside the write's transaction, so a commit after that read is a conflict.
    """
    both = _fingerprint(live_df, "live").crossJoin(_fingerprint(pinned_df, "pinned"))
    is_stale = ~F.col("live").eqNullSafe(F.col("pinned"))
    # Every column raises, so that no optimizer can drop this branch, whichever of them the write looks at.
    failure = F.when(is_stale, F.raise_error(STALE_WRITE))
    alarm = both.where(is_stale).select(*[failure.cast(kind).alias(name) for name, kind in types_of(source_df).items()])
    return source_df.union(alarm)


def _fingerprint(df: DataFrame, name: str) -> DataFrame:
    """Each write of a version changes its dates or its time. The log has neither, and is hashed whole."""
    telling = [START, END, UPDATED] if UPDATED in df.columns else df.columns
    hashes = F.sum(F.xxhash64(*cols(telling)).cast("decimal(38,0)"))
    return df.agg(F.concat_ws(" ", F.count("*"), hashes, F.lit(repr(types_of(df)))).alias(name))
