"""States of the master as differences. Only keys and row digests are shuffled, never the wide rows."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import PRESENT, col, cols, comparable

SLOT = "_scd2_slot"  # a state's place in date order
DEPTH = "_scd2_depth"  # of a stored row in the chain of batches that makes up its state; NULL for a new state's
DIGEST = "_scd2_digest"
CHANGE = "_scd2_change"
ADDED, CHANGED, REMOVED, REPEATED, CONFLICTING = "added", "changed", "removed", "repeated", "conflicting"


def digest(types: Mapping[str, str]) -> Column:
    """A row's hash. It covers the columns' names and types, and where the NULLs are, which xxhash64 skips."""
    names = sorted(types)
    layout = F.lit(repr([(name, types[name]) for name in names]))
    nulls = [col(name).isNull() for name in names]
    return F.xxhash64(layout, *[comparable(col(name), types[name]) for name in names], *nulls)


def differences(digests_df: DataFrame, keys: Sequence[str], slots: Sequence[int]) -> DataFrame:
    """What each of `slots` changes against the slot before it: the keys, SLOT and CHANGE.

    `digests_df` has the keys, SLOT, DEPTH, PRESENT and DIGEST of those states and of their predecessors.
    A key that a new state holds twice gets further rows, as REPEATED or CONFLICTING.
    """
    order = Window.partitionBy(*cols(keys)).orderBy(SLOT, DEPTH, DIGEST)
    slot = F.col(SLOT)

    # Of a stored state's rows for one key, the deepest counts.
    is_outdated = F.col(DEPTH).isNotNull() & F.lead(SLOT).over(order).eqNullSafe(slot)
    rows = digests_df.withColumn("_scd2_outdated", is_outdated).where(F.col(PRESENT) & ~F.col("_scd2_outdated"))

    previous_slot, is_same = F.lag(SLOT).over(order), F.lag(DIGEST).over(order) == F.col(DIGEST)
    here = (
        F.when(previous_slot == slot, F.when(is_same, REPEATED).otherwise(CONFLICTING))
        .when(previous_slot == slot - 1, F.when(~is_same, CHANGED))
        .otherwise(ADDED)
    )
    stays = F.coalesce(F.lead(SLOT).over(order) <= slot + 1, F.lit(False))
    marked = rows.withColumns({"_scd2_here": here, "_scd2_next": F.when(~stays & (slot + 1).isin(*slots), REMOVED)})
    notable = marked.where((F.col("_scd2_here").isNotNull() & slot.isin(*slots)) | F.col("_scd2_next").isNotNull())
    both = F.array(
        F.struct(slot, F.col("_scd2_here").alias(CHANGE)),
        F.struct((slot + 1).alias(SLOT), F.col("_scd2_next").alias(CHANGE)),
    )
    return notable.select(*cols(keys), F.inline(both)).where(F.col(CHANGE).isNotNull() & slot.isin(*slots))
