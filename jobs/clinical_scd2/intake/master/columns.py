"""Takes the columns of a table or a Parquet file as the ledger needs them."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric, scale_of
from clinical_scd2.frames.columns import col, cols, types_of
from clinical_scd2.frames.conversion import converted, is_lost
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.ledger.records import Commit
from clinical_scd2.wording.findings import refusal

TIMES = ("date", "timestamp", "timestamp_ntz")
_SET, _UNSET = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0", "")


def named(intake: Intake, df: DataFrame) -> DataFrame:
    """Return `df` with its columns spelled as the ledger or the configuration does."""
    return df.toDF(*intake.spelled(df.columns))


def as_master(intake: Intake, df: DataFrame, drop_cols: Collection[str] | None = None) -> DataFrame:
    """Return `df`, `named`, without the `drop_cols`. Those are the configuration's, unless others are given."""
    kept = kept_columns(df.columns, intake.config.drop_cols if drop_cols is None else drop_cols)
    return named(intake, df if kept == df.columns else df.select(*cols(kept)))


def drop_cols_of(commit: Commit) -> frozenset[str]:
    """Return the `drop_cols` under which `commit` read the master."""
    return frozenset(map(name_form, commit.config.get("drop_cols", ())))


def laxer_drop_cols(intake: Intake) -> set[frozenset[str]]:
    """Return the earlier settings of `drop_cols` that left out only some of today's.

    Rows that the ledger has named by their checksum keep the name that they got then. Otherwise they would come in
    again when `drop_cols` grows, also on closed days and after a retraction.
    """
    return {own for own in map(drop_cols_of, intake.base.commits) if own < drop_cols_of(intake.header)}


def check_drop_cols(intake: Intake) -> IntakeResult:
    """Refuse to drop a column that the history compares, and note the others that the ledger has so far."""
    config, base = intake.config, intake.base
    kept = kept_columns(base.columns, config.drop_cols)
    dropped = [name for name in base.columns if name not in kept]
    if compared := config.compared(dropped):
        faults = [refused("dropped_but_compared", "drop_cols", column=name) for name in compared]
        raise refusal(f"The configuration of {config.name}", faults)
    current = [name for name in dropped if name in base.contents[base.states[-1].content].columns]
    note = noted("dropped_keeps_past", columns=current)
    return IntakeResult(findings=[note] if current and note not in intake.taken.findings else [])


def has_empty(names: Sequence[str]) -> Column:
    return reduce(or_, [F.coalesce(F.trim(value.cast("string")) == "", F.lit(True)) for value in cols(names)])


def is_flagged(name: str, kind: str) -> Column:
    """Tell whether a flag such as `is_deleted` or `deleted_at` is set. NULL where it is neither yes nor no."""
    if kind in TIMES:
        return col(name).isNotNull()
    text = F.coalesce(F.lower(F.trim(col(name).cast("string"))), F.lit(""))
    return F.when(text.isin(*_SET), True).when(text.isin(*_UNSET), False)


def with_steady_keys(intake: Intake, df: DataFrame, first_type: str | None = None) -> DataFrame:
    """Keep the key 1001 from turning into 1001.0, or back, since a surrogate key hashes its text.

    A key that the ledger does not have yet becomes `first_type`, if it comes as floating point.
    """
    own, stored = types_of(df), intake.index.columns
    for key in (key for key in intake.config.keys if is_numeric(own.get(key, ""))):
        kind = own[key]
        known = stored.get(key) or (first_type if kind in ("float", "double") else None) or kind
        wanted = known if is_numeric(known) and scale_of(known) else "bigint"
        if scale_of(wanted) != scale_of(kind) and df.where(is_lost(col(key), kind, wanted)).isEmpty():
            df = df.select(*[converted(col(key), kind, wanted).alias(key) if n == key else col(n) for n in df.columns])
    return df
