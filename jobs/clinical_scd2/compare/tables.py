"""Where a stored table differs from what it should hold."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import UPDATED, cols, types_of
from clinical_scd2.frames.digests import row_hash


def odd_columns(stored_df: DataFrame, expected_df: DataFrame) -> list[tuple[str, str]]:
    """The names and types that only one side has."""
    return sorted(set(types_of(stored_df).items()) ^ set(types_of(expected_df).items()))


def odd_rows(stored_df: DataFrame, expected_df: DataFrame, identity: Sequence[str]) -> DataFrame:
    """The `identity` of the stored rows that are wrong, and in which way. When a row was written does not count."""
    types = {name: kind for name, kind in types_of(expected_df).items() if name != UPDATED}

    def weighed(df: DataFrame, weight: int) -> DataFrame:
        return df.select(*cols(identity), row_hash(types).alias("_scd2_digest"), F.lit(weight).alias("_scd2_weight"))

    rows = weighed(stored_df, 1).union(weighed(expected_df, -1)).groupBy(*cols(identity), "_scd2_digest")
    unmatched = rows.agg(F.sum("_scd2_weight").alias("_scd2_extra")).where("_scd2_extra != 0")
    extra = F.col("_scd2_extra")
    verdict = F.when(F.min(extra) > 0, "should not be there").when(F.max(extra) < 0, "is missing").otherwise("differs")
    return unmatched.groupBy(*cols(identity)).agg(verdict)
