"""Finds how the master's states differ. Only keys and row hashes are shuffled, never the wide rows."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.types import decimal_digits
from clinical_scd2.frames.columns import PRESENT, col, cols, comparable
from clinical_scd2.frames.conversion import as_text

SLOT = "_scd2_slot"  # a state's place in date order
DEPTH = "_scd2_depth"  # of a stored row in the chain of batches that makes up its state; NULL for a new state's
HASH = "_scd2_hash"
CHANGE = "_scd2_change"
ADDED, CHANGED, REMOVED, REPEATED, CONFLICTING = "added", "changed", "removed", "repeated", "conflicting"
_KEY_HASH = "_scd2_key_hash"


def row_hash(types: Mapping[str, str]) -> Column:
    """Return a row's hash. It covers the columns' names and types, and where the NULLs are, which xxhash64 skips."""
    names = sorted(types)
    layout = F.lit(repr([(name, types[name]) for name in names]))
    nulls = [col(name).isNull() for name in names]
    return F.xxhash64(layout, *[part for name in names for part in _hashed(col(name), types[name])], *nulls)


def differences(hashes_df: DataFrame, keys: Sequence[str], slots: Sequence[int]) -> DataFrame:
    """Return what each of `slots` changes against the slot before it: the keys, SLOT and CHANGE.

    `hashes_df` has the keys, SLOT, DEPTH, PRESENT and HASH of those states and of their predecessors.
    A key that a new state holds twice gets further rows, as REPEATED or CONFLICTING.
    """
    # Spark sorts by the first 8 bytes where it can, and keys mostly begin alike. Their hashes do not.
    hashes_df = hashes_df.repartition(*cols(keys)).withColumn(_KEY_HASH, F.xxhash64(*cols(keys)))
    order = Window.partitionBy(_KEY_HASH, *cols(keys)).orderBy(SLOT, DEPTH, HASH)
    slot = F.col(SLOT)

    # Of a stored state's rows for one key, the deepest counts.
    is_outdated = F.col(DEPTH).isNotNull() & F.lead(SLOT).over(order).eqNullSafe(slot)
    rows = hashes_df.withColumn("_scd2_outdated", is_outdated).where(F.col(PRESENT) & ~F.col("_scd2_outdated"))

    previous_slot, is_same = F.lag(SLOT).over(order), F.lag(HASH).over(order) == F.col(HASH)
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


def _hashed(value: Column, spark_type: str) -> list[Column]:
    """Return what to hash for a value, so that every engine gives Spark's hash.

    Spark hashes a decimal of over 18 digits as bytes. An engine that does not is given those bytes instead.
    """
    digits = decimal_digits(spark_type)
    if digits is None or digits[0] <= 18:
        return [comparable(value, spark_type)]
    is_as_spark = F.xxhash64(F.lit(1).cast("decimal(19,0)")) == F.xxhash64(F.unhex(F.lit("01")))  # a constant
    return [F.when(is_as_spark, value), F.when(~is_as_spark, _unscaled_bytes(value, spark_type))]


def _unscaled_bytes(value: Column, spark_type: str) -> Column:
    """Return a decimal without its point, in the fewest bytes of two's complement. Each part is exact in a double."""
    whole = F.replace(as_text(value, spark_type), F.lit("."), F.lit("")).cast("decimal(38,0)")
    low, middle = (F.pmod(whole, F.lit(str(2**bits)).cast("decimal(38,0)")).cast("double") for bits in (44, 88))
    parts = [((whole.cast("double") - middle) / 2.0**88, 10), ((middle - low) / 2.0**44, 11), (low, 11)]
    text = F.concat(
        *[F.lpad(F.hex(F.pmod(F.round(part).cast("bigint"), 16**width)), width, "0") for part, width in parts]
    )
    return F.unhex(F.regexp_replace(F.regexp_replace(text, "^(00)+([0-7])", "$2"), "^(FF)+([89A-F])", "$2"))
