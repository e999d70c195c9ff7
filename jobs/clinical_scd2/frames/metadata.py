"""The four Type 2 columns."""

from datetime import date, datetime, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import (
    ACTIVE,
    DAY,
    END,
    OPEN_END,
    PRESENT,
    START,
    UPDATED,
    cols,
    day,
    master_columns,
    moment,
)

BASELINE_LEAD = timedelta(days=100)


def default_baseline(earliest: date) -> date:
    return max(earliest, date.min + BASELINE_LEAD) - BASELINE_LEAD


def active_flag(end: Column) -> Column:
    return (end == day(OPEN_END)).cast("int")


def in_force(on: Column) -> Column:
    """Versions hold on [start, end)."""
    return (F.col(START) <= on) & (on < F.col(END))


def opened(master_df: DataFrame, start: date, now: datetime) -> DataFrame:
    """Each row as an open, active version from `start`."""
    return _with_metadata(master_df, day(start), day(OPEN_END), now)


def as_source(states_df: DataFrame, now: datetime) -> DataFrame:
    """Dated states as source rows. A study's absence is a row that ends on the day that it starts."""
    end = F.when(F.col(PRESENT), day(OPEN_END)).otherwise(F.col(DAY))
    return _with_metadata(states_df, F.col(DAY), end, now)


def _with_metadata(df: DataFrame, start: Column, end: Column, now: datetime) -> DataFrame:
    metadata = [start.alias(START), end.alias(END), active_flag(end).alias(ACTIVE), moment(now).alias(UPDATED)]
    return df.select(*cols(master_columns(df)), *metadata)
