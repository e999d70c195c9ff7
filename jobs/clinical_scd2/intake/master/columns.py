"""Takes the columns of a table or a Parquet file as the ledger needs them."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import noted, refused
from clinical_scd2.core.text import name_form
from clinical_scd2.frames.columns import cols
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.ledger.records import Commit
from clinical_scd2.wording.findings import refusal


def read_table(intake: Intake, name: str) -> DataFrame:
    """Read a table as it is now. Parquet files that need converting are copied into the run's folder."""
    return intake.tables.read(name, scratch=lambda: intake.workspace.new_path("parquet"))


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
