"""The dimension of a star schema: surrogate keys, the unknown record, and the lookup of facts."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.spec import Config
from clinical_scd2.frames.columns import ACTIVE, END, START, col, cols, day, type_of
from clinical_scd2.frames.conversion import converted, is_lost
from clinical_scd2.frames.spelling import try_cast, utc_clock
from clinical_scd2.frames.unknown import UNKNOWN_KEY, one_row, unknown_values


def key_name(config: Config) -> str:
    return f"{config.name}_key"


def surrogate_key(keys: Sequence[str], baseline: date) -> Column:
    """A hash of canonical text, so that no type matters. Never negative, and blind to where the baseline lies."""
    start = F.when(F.col(START) > day(baseline), F.col(START))
    return F.shiftrightunsigned(F.xxhash64(*[try_cast(part, "string") for part in (*cols(keys), start)]), 1)


def with_surrogate_key(history_df: DataFrame, config: Config, baseline: date) -> DataFrame:
    return history_df.select(surrogate_key(config.keys, baseline).alias(key_name(config)), "*")


def gold_records(history_df: DataFrame, config: Config, baseline: date) -> DataFrame:
    """The history with its keys, and an unknown record that moves no total."""
    keyed = with_surrogate_key(history_df, config, baseline)
    values = unknown_values(keyed.schema, [key_name(config), *config.keys], END, config.unknown_text)
    values |= {name: F.lit(None).cast(keyed.schema[name].dataType) for name in config.additive_cols if name in values}
    return keyed.unionByName(one_row(history_df.sparkSession.range(1), values | {ACTIVE: F.lit(0)}))


def looked_up(facts_df: DataFrame, history_df: DataFrame, config: Config, baseline: date, on: str) -> DataFrame:
    """The facts with the key of the version in force on their day `on`, else -1."""
    versions = history_df.select(
        *[col(key).alias(f"_scd2_key{at}") for at, key in enumerate(config.keys)],
        F.col(START).alias("_scd2_start"),
        F.col(END).alias("_scd2_end"),
        surrogate_key(config.keys, baseline).alias("_scd2_surrogate"),
    )
    fact_day = day_of(col(on), type_of(facts_df, on), config.timezone)
    matches = (F.col("_scd2_start") <= fact_day) & (fact_day < F.col("_scd2_end"))
    for at, key in enumerate(config.keys):
        theirs, ours = type_of(facts_df, key), type_of(history_df, key)
        fact_key = converted(col(key), theirs, ours)
        if theirs != ours:
            fact_key = F.when(~is_lost(col(key), theirs, ours), fact_key)
        matches &= fact_key == F.col(f"_scd2_key{at}")
    found = F.coalesce(F.col("_scd2_surrogate"), F.lit(UNKNOWN_KEY).cast("bigint"))
    return facts_df.join(versions, matches, "left").withColumn(key_name(config), found).drop(*versions.columns)


def day_of(value: Column, spark_type: str, timezone: str) -> Column:
    """The day of a date, a timestamp or their ISO text. An instant falls on its day in `timezone`."""
    if spark_type == "timestamp":
        return F.convert_timezone(F.lit("UTC"), F.lit(timezone), utc_clock(value)).cast("date")
    return converted(value, spark_type, "date")
