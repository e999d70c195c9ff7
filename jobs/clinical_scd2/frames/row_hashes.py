"""Finds how the master's states differ. Only keys and row hashes are shuffled, never the wide rows."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.types import decimal_digits
from clinical_scd2.frames.columns import PRESENT, col, cols, comparable
from clinical_scd2.frames.conversion import as_text

SLOT = "_scd2_slot"  # a state's place in date order
DEPTH = "_scd2_depth"  # of a stored row in the chain of batches that makes up its state; NULL for a new state's
HASH = "_scd2_hash"
CHANGE = "_scd2_change"
ADDED, CHANGED, REMOVED, REPEATED, CONFLICTING = "added", "changed", "removed", "repeated", "conflicting"
_PAIR, _COPIES, _LEAST = "_scd2_pair", "_scd2_copies", "_scd2_least"
_HALF = 2**32


def row_hash(types: Mapping[str, str]) -> Column:
    """Return a row's hash. It covers the columns' names and types, and where the NULLs are, which xxhash64 skips."""
    names = sorted(types)
    layout = F.lit(repr([(name, types[name]) for name in names]))
    nulls = [col(name).isNull() for name in names]
    return F.xxhash64(layout, *[part for name in names for part in _hashed(col(name), types[name])], *nulls)


def differences(hashes_df: DataFrame, keys: Sequence[str], slots: Sequence[int]) -> DataFrame:
    """Return what each of `slots` changes against the slot before it: the keys, SLOT and CHANGE.

    `hashes_df` has the keys, SLOT, DEPTH, PRESENT and HASH of those states and of their predecessors.
    A key that a new state holds twice gets one more row, as REPEATED or CONFLICTING.
    """
    slot, own_hash = F.col(SLOT), F.coalesce(F.col(HASH), F.lit(0))
    if len(slots) == 1:
        pair, groups, rows = F.lit(slots[0]), cols(keys), hashes_df
    else:  # a state may be the newer one of one pair, and the older one of the next
        pair, groups = F.col(_PAIR), cols([*keys, _PAIR])
        rows = hashes_df.withColumn(_PAIR, F.explode(F.array(slot, slot + 1))).where(pair.isin(*slots))

    # Of a stored state's rows for one key, the deepest counts. `max_by` is slow, so `max` finds each half of that row's
    # hash behind its depth and its presence.
    rank = (F.coalesce(F.col(DEPTH), F.lit(0)).cast("bigint") * 2 + F.col(PRESENT).cast("bigint")) * _HALF
    is_new = slot == pair
    is_unchecked = is_new & F.col(DEPTH).isNull()
    old, new = ([F.col(f"_scd2_{state}{at}") for at in (0, 1)] for state in ("old", "new"))
    studies = rows.groupBy(*groups).agg(
        *[
            F.max(F.when(is_its, rank + half)).alias(f"_scd2_{state}{at}")
            for state, is_its in (("old", ~is_new), ("new", is_new))
            for at, half in enumerate(_halves(own_hash))
        ],
        F.count(F.when(is_unchecked, 1)).alias(_COPIES),
        F.min(F.when(is_unchecked, own_hash)).alias(_LEAST),
    )

    def is_present(state: list[Column]) -> Column:
        return F.coalesce(state[0].bitwiseAND(_HALF) != 0, F.lit(False))

    def is_like_new(halves: list[Column]) -> Column:
        return halves[0].bitwiseXOR(new[0]).bitwiseOR(halves[1].bitwiseXOR(new[1])).bitwiseAND(_HALF - 1) == 0

    change = F.when(is_present(new), F.when(~is_present(old), ADDED).when(~is_like_new(old), CHANGED)).when(
        is_present(old), REMOVED
    )
    twice = F.when(F.col(_COPIES) > 1, F.when(is_like_new(_halves(F.col(_LEAST))), REPEATED).otherwise(CONFLICTING))
    notable = studies.where(change.isNotNull() | (F.col(_COPIES) > 1))
    listed = notable.select(*cols(keys), pair.alias(SLOT), F.explode(F.array(change, twice)).alias(CHANGE))
    return listed.where(F.col(CHANGE).isNotNull())


def _halves(number: Column) -> list[Column]:
    """Return two numbers below _HALF. The first keeps the order of the whole numbers."""
    return [F.shiftright(number, 32) + _HALF // 2, number.bitwiseAND(_HALF - 1)]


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
