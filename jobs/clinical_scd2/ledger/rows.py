"""Defines the rows of the ledger table, and how master rows and edits go in and come out."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import col, data_type, null_of, types_of
from clinical_scd2.frames.conversion import can_convert, converted
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.ledger.index import LedgerIndex

EDIT_FIELDS = {
    "keys": "array<string>",
    "effective_date": "date",
    "column_name": "string",
    "op": "string",
    "value": "string",
    "position": "int",
    "cell": "string",
    "reason": "string",
    "requested_by": "string",
    "notes": "string",
    "reference": "string",
    "approved_by": "string",
    "transfer": "string",
    "new_study": "string",
    "currency": "string",
}
# The master's columns follow these, each under its `stored_name`.
LEDGER_FIELDS = {
    "kind": "string",  # commit, receipt (a publication), master, edit, file or effect
    "batch": "string",
    "record": "string",
    "bytes": "binary",
    "present": "boolean",
    "digest": "bigint",  # the hash of a master row
    **EDIT_FIELDS,
}


def stored_name(name: str, kind: str) -> str:
    """Return the ledger's column for a master column. Each type has its own, so no stored value is rewritten."""
    slug = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40]
    return f"m_{slug}_{hashlib.sha256(f'{name}:{kind}'.encode()).hexdigest()[:8]}"


def stored_names(index: LedgerIndex, column: str) -> dict[str, str]:
    """Return each of the ledger's columns that may hold a master column, with its type."""
    names, types = index.recorded_names.get(column, ()), index.types_ever(column)
    return {stored_name(name, kind): kind for name in names for kind in types}


def with_todays_names(edits_df: DataFrame, index: LedgerIndex) -> DataFrame:
    """Return the ledger's edit rows with today's name of each renamed column in `column_name`."""
    renamed = {name: olds for name, olds in index.recorded_names.items() if olds != [name]}
    names = [F.when(F.col("column_name").isin(olds), name) for name, olds in renamed.items()]
    return edits_df.withColumn("column_name", F.coalesce(*names, F.col("column_name"))) if names else edits_df


def master_rows(df: DataFrame, columns: Mapping[str, str], keys: Sequence[str], batch: Column) -> DataFrame:
    """Return master rows as ledger rows. The cast drops constraints and comments that their columns carry."""
    return df.select(
        F.lit("master").alias("kind"),
        batch.alias("batch"),
        F.lit(True).alias("present"),
        *[col(name).cast(data_type(kind)).alias(stored_name(name, kind)) for name, kind in columns.items()],
        # Last: Spark's constraint propagation doubles its work for each column that is renamed after its use here.
        row_hash({name: kind for name, kind in columns.items() if name not in keys}).alias("digest"),
    )


def tombstones(df: DataFrame, key_types: Mapping[str, str], batch: Column) -> DataFrame:
    """Return the ledger rows which say that the studies in `df` left the master."""
    stored_keys = [col(name).cast(data_type(kind)).alias(stored_name(name, kind)) for name, kind in key_types.items()]
    return df.select(F.lit("master").alias("kind"), batch.alias("batch"), F.lit(False).alias("present"), *stored_keys)


def as_todays(value: Column, earlier: str, kind: str) -> Column:
    """Return a value of a column's `earlier` type in its present one, as `master_values` will read it back."""
    return converted(value, earlier, kind) if can_convert(earlier, kind) else null_of(kind)


def master_values(rows_df: DataFrame, index: LedgerIndex, wanted: Mapping[str, str]) -> list[Column]:
    """Return the `wanted` master columns of ledger rows, under their own names and in those types."""
    stored = types_of(rows_df)

    def value(name: str, kind: str) -> Column:
        variants = [
            converted(F.col(own), earlier, kind)
            for own, earlier in stored_names(index, name).items()
            if own in stored and can_convert(earlier, kind)
        ]
        return variants[0] if len(variants) == 1 else F.coalesce(*variants, null_of(kind))

    return [value(name, kind).alias(name) for name, kind in wanted.items()]


def typed_keys(key_types: Mapping[str, str]) -> list[Column]:
    """Return the list of text in the column `keys` as the master's key columns."""
    return [
        converted(F.get("keys", at), "string", kind).alias(name) for at, (name, kind) in enumerate(key_types.items())
    ]
