"""Which studies a change affects on or before a day, and from when."""

import datetime as dt
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.actions import changed_on, decided
from clinical_scd2.compare.pairs import Types, join_source, side
from clinical_scd2.core.edit import Key
from clinical_scd2.frames.columns import DAWN, END, START, cols, day, types_of
from clinical_scd2.frames.joins import union_all
from clinical_scd2.frames.studies import key_texts


def changed_until(
    decided_df: DataFrame, types: Types, keys: Sequence[str], compare_cols: Sequence[str], until: dt.date
) -> DataFrame:
    """Each `study` whose presence or compared values change by `until`, and `since` which day."""
    study = [F.coalesce(side("new", key), side("hist", key)).alias(key) for key in keys]
    changes = decided_df.select(*study, changed_on(compare_cols, types).alias("_scd2_since"))
    early = changes.where(F.col("_scd2_since") <= day(until))
    studies = early.groupBy(*cols(keys)).agg(F.min("_scd2_since").alias("_scd2_since"))
    return studies.select(
        key_texts({key: types[key] for key in keys}).alias("study"), F.col("_scd2_since").alias("since")
    )


def decided_between(
    before_df: DataFrame, after_df: DataFrame, keys: Sequence[str], compare_cols: Sequence[str]
) -> DataFrame:
    """The actions that would turn one whole history into another."""
    absent = before_df.select(*cols(keys)).distinct().withColumns({START: day(DAWN), END: day(DAWN)})
    joined_df = join_source(before_df, union_all([after_df, absent]), keys, compare_cols)
    return decided(joined_df, compare_cols, types_of(after_df))


def first_changes(
    before_df: DataFrame,
    after_df: DataFrame,
    key_types: Mapping[str, str],
    compare_cols: Sequence[str],
    until: dt.date,
    most: int,
) -> dict[Key, dt.date]:
    """The first few studies in which two histories differ by `until`, each with the day from which it does."""
    keys = list(key_types)
    decided_df = decided_between(before_df, after_df, keys, compare_cols)
    changes = changed_until(decided_df, types_of(after_df), keys, compare_cols, until)
    return {tuple(study): since for study, since in changes.orderBy("since", "study").take(most)}
