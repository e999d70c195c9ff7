"""The columns of a table or a Parquet file, as the ledger takes them."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.types import is_numeric, scale_of
from clinical_scd2.frames.columns import col, cols, types_of
from clinical_scd2.frames.conversion import converted, is_lost
from clinical_scd2.intake.context import Context

TIMES = ("date", "timestamp", "timestamp_ntz")
_SET, _UNSET = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0", "")


def named(context: Context, df: DataFrame) -> DataFrame:
    """`df` with its columns spelled as the ledger or the configuration does."""
    return df.toDF(*context.spelled(df.columns))


def has_empty(names: Sequence[str]) -> Column:
    return reduce(or_, [F.coalesce(F.trim(each.cast("string")) == "", F.lit(True)) for each in cols(names)])


def is_flagged(name: str, kind: str) -> Column:
    """Whether a flag such as `is_deleted` or `deleted_at` is set. NULL where its value is neither yes nor no."""
    if kind in TIMES:
        return col(name).isNotNull()
    text = F.coalesce(F.lower(F.trim(col(name).cast("string"))), F.lit(""))
    return F.when(text.isin(*_SET), True).when(text.isin(*_UNSET), False)


def with_steady_keys(context: Context, df: DataFrame, first_type: str | None = None) -> DataFrame:
    """Keeps the key 1001 from turning into 1001.0, or back, since a surrogate key hashes its text.

    A key that the ledger does not have yet becomes `first_type`, if it comes as floating point.
    """
    own, held = types_of(df), context.manifest.columns
    for key in (key for key in context.spec.keys if is_numeric(own.get(key, ""))):
        kind = own[key]
        known = held.get(key) or (first_type if kind in ("float", "double") else None) or kind
        wanted = known if is_numeric(known) and scale_of(known) else "bigint"
        if scale_of(wanted) != scale_of(kind) and df.where(is_lost(col(key), kind, wanted)).isEmpty():
            df = df.select(*[converted(col(key), kind, wanted).alias(key) if n == key else col(n) for n in df.columns])
    return df
