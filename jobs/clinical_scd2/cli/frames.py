"""DataFrames on stdout."""

import os
import sys
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.cli.output import Format, write_records
from clinical_scd2.frames.columns import col, cols, comparable, types_of


def of_studies(df: DataFrame, keys: Sequence[str], wanted: Sequence[str] | None) -> DataFrame:
    """The rows of the `wanted` studies, in any case. A compound key is given whole or by its first part."""
    if not wanted:
        return df
    parts = [F.lower(F.trim(key.cast("string"))) for key in cols(keys)]
    typed = F.array(*[F.lower(F.trim(F.lit(text))) for text in wanted])
    return df.where(F.arrays_overlap(typed, F.array(parts[0], F.concat_ws(",", *parts), F.concat_ws(", ", *parts))))


def write_frame(df: DataFrame, order: Sequence[str], form: Format) -> None:
    """Streams `df` in `order`, a partition at a time. Ends quietly if the reader has had enough."""
    rows = df.orderBy(*cols(order)).select(*[_printed(name, kind) for name, kind in types_of(df).items()])
    try:
        write_records(df.columns, rows.toLocalIterator(), form)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so that the flush at exit finds a taker


def _printed(name: str, kind: str) -> Column:
    """Python would move a timestamp into the machine's zone, so Spark spells it."""
    if kind == "timestamp":
        return F.date_format(col(name), "yyyy-MM-dd'T'HH:mm:ss.SSSSSSxxx")
    if kind == "float":
        return col(name).cast("string").cast("double")
    return F.hex(col(name)) if kind == "binary" else comparable(col(name), kind)
