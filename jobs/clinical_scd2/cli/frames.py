"""DataFrames on stdout."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from clinical_scd2.cli.output import Format, quiet_on_closed_pipe, write_records
from clinical_scd2.core.errors import InputError
from clinical_scd2.frames.columns import col, cols, comparable, types_of
from clinical_scd2.frames.conversion import as_text


def of_studies(df: DataFrame, keys: Sequence[str], wanted: Sequence[str] | None) -> DataFrame:
    """The rows of the `wanted` studies, in any case. A compound key is given whole or by its first part."""
    if not wanted:
        return df
    typed = F.array(*[F.lower(F.trim(F.lit(text))) for text in wanted])
    return df.where(F.arrays_overlap(typed, _spellings(df, keys)))


def require_studies(history_df: DataFrame, keys: Sequence[str], wanted: Sequence[str]) -> None:
    """A mistyped key must not look like a study with nothing to show."""
    known = of_studies(history_df, keys, wanted).select(F.explode(_spellings(history_df, keys))).distinct()
    found = {text for (text,) in known.collect()}
    for text in (text for text in wanted if text.strip().lower() not in found):
        parts = f" Join the parts ({', '.join(keys)}) with commas." if len(keys) > 1 else ""
        raise InputError(f'The history has no study "{text}". Check the key.{parts}')


def sorted_rows(df: DataFrame, types: Mapping[str, str], order: Sequence[str]) -> Iterator[Row]:
    """The columns in `types` in `order`, a partition at a time, with values that print exactly."""
    rows = df.select(*[_printed(name, kind).alias(name) for name, kind in types.items()]).orderBy(*cols(order))
    streamed = rows.toLocalIterator()
    first = next(streamed, None)  # so that a failing query prints no header
    return chain([] if first is None else [first], streamed)


def write_frame(df: DataFrame, order: Sequence[str], form: Format, *, separators: bool = False) -> None:
    with quiet_on_closed_pipe():
        write_records(df.columns, sorted_rows(df, types_of(df), order), form, separators=separators)


def _spellings(df: DataFrame, keys: Sequence[str]) -> Column:
    types = types_of(df)
    parts = [F.lower(F.trim(as_text(col(key), types[key]))) for key in keys]
    return F.array(parts[0], F.concat_ws(",", *parts), F.concat_ws(", ", *parts))


def _printed(name: str, kind: str) -> Column:
    """Python would move a timestamp into the machine's zone, so the engine spells it."""
    if kind == "timestamp":
        return F.date_format(col(name), "yyyy-MM-dd'T'HH:mm:ss.SSSSSSxxx")
    if kind == "float":
        return col(name).cast("string").cast("double")
    return F.hex(col(name)) if kind == "binary" else comparable(col(name), kind)
