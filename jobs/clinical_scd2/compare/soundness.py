"""Finds rows that break rule 2, and rows in which a stored table differs from what it should hold."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.pairs import versions_of
from clinical_scd2.frames.columns import (
    ACTIVE,
    END,
    UPDATED,
    Axis,
    active_flag,
    col,
    cols,
    comparable,
    types_of,
)
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.frames.timelines import Timeline


def lacks_key(keys: Sequence[str]) -> Column:
    return reduce(or_, [key.isNull() for key in cols(keys)])


def is_malformed(keys: Sequence[str], axis: Axis) -> Column:
    """Tell whether a row cannot be a version: it lacks a key or a date, or never holds."""
    return lacks_key(keys) | ~F.coalesce(F.col(axis.start) < F.col(axis.end), F.lit(False))


def well_formed(history_df: DataFrame, keys: Sequence[str], axis: Axis) -> DataFrame:
    """Drop the rows that only a hand edit leaves: malformed ones, and second ones for a study and start."""
    is_first = Timeline([*keys, axis.start], axis.end).is_first
    return (
        history_df.where(~is_malformed(keys, axis))
        .withColumn("_scd2_kept", is_first)
        .where(F.col("_scd2_kept"))
        .drop("_scd2_kept")
    )


def violation(keys: Sequence[str], compare_cols: Sequence[str], types: dict[str, str], axis: Axis) -> Column:
    """Return what is wrong with a version, or NULL."""
    timeline = Timeline(keys, axis.start)
    content = F.struct(*[comparable(col(name), types[name]).alias(f"c{at}") for at, name in enumerate(compare_cols)])
    previous_end = timeline.previous(axis.end)
    repeats_previous = (previous_end == F.col(axis.start)) & F.lag(content).over(timeline.window).eqNullSafe(content)
    return (
        F.when(is_malformed(keys, axis), "it is empty or has no key")
        .when(previous_end > F.col(axis.start), "it overlaps the version before it")
        .when(repeats_previous, "it equals the version before it")
        .when(~F.col(ACTIVE).eqNullSafe(active_flag(F.col(END))), "only an open version is active")
    )


def odd_columns(stored_df: DataFrame, expected_df: DataFrame) -> list[tuple[str, str]]:
    """Return the names and types that only one side has."""
    return sorted(set(types_of(stored_df).items()) ^ set(types_of(expected_df).items()))


def odd_rows(stored_df: DataFrame, expected_df: DataFrame, identity: Sequence[str]) -> DataFrame:
    """Return the `identity` of each wrong stored row, and how it is wrong. When it was written does not count."""
    types = {name: kind for name, kind in types_of(expected_df).items() if name != UPDATED}

    def weighed(df: DataFrame, weight: int) -> DataFrame:
        return df.select(*cols(identity), row_hash(types).alias("_scd2_hash"), F.lit(weight).alias("_scd2_weight"))

    rows = weighed(stored_df, 1).union(weighed(expected_df, -1)).groupBy(*cols(identity), "_scd2_hash")
    unmatched = rows.agg(F.sum("_scd2_weight").alias("_scd2_extra")).where(F.col("_scd2_extra") != 0)
    extra = F.col("_scd2_extra")
    verdict = F.when(F.min(extra) > 0, "should not be there").when(F.max(extra) < 0, "is missing").otherwise("differs")
    return unmatched.groupBy(*cols(identity)).agg(verdict)


def odd_versions(
    stored_df: DataFrame,
    source_df: DataFrame,
    keys: Sequence[str],
    compare_cols: Sequence[str],
    types: dict[str, str],
    axis: Axis,
) -> DataFrame:
    """Return `odd_rows` of a history against the versions of a source. Both have the master's columns `types`.

    Two hashes stand for the values of each row, so that no wide row is sorted.
    """
    compared = {name: types[name] for name in compare_cols}
    others = {name: kind for name, kind in types.items() if name not in compared and name not in keys}
    hashes = [row_hash(compared).alias("_scd2_compared"), row_hash(others).alias("_scd2_others")]
    stored, source = (df.select(*cols(keys), *hashes, *axis.metadata) for df in (stored_df, source_df))
    return odd_rows(stored, versions_of(source, keys, ["_scd2_compared"], axis), [*keys, axis.start])
