"""The profile of a master table. Its rows stay in the engine."""

import datetime as dt
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import col, cols, types_of
from clinical_scd2.frames.digests import HASH, row_hash
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.propose.profile import STATES_SAMPLED, STUDIES_SAMPLED, Profile, StateSample
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.values.dates import parse_moment, settle_order

_EXAMPLES = 50


def profile_of_table(df: DataFrame, snapshot_column: str | None = None) -> Profile:
    """In a table of snapshots, a key is unique within each date."""
    within = [snapshot_column] if snapshot_column else []
    types = {name: kind for name, kind in types_of(df).items() if name not in within}
    texts = [name for name, kind in types.items() if kind == "string"]
    first = df.select(*cols(texts)).take(_EXAMPLES) if texts else []
    hashed = df.withColumn(HASH, row_hash(types_of(df)))

    def unique(keys: Iterable[Sequence[str]]) -> list[Sequence[str]]:
        """An estimate in one pass rules out most columns, and each of the others is then counted exactly."""
        if not (tried := list(keys)):
            return []
        estimates = [F.approx_count_distinct(F.xxhash64(*cols([*key, *within]))) for key in tried]
        named = [each.alias(f"c{at}") for at, each in enumerate([F.approx_count_distinct(HASH), *estimates])]
        rows, *counts = hashed.agg(*named).collect()[0]
        return [key for key, count in zip(tried, counts, strict=True) if count >= 0.7 * rows and is_unique(key)]

    def is_unique(key: Sequence[str]) -> bool:
        studies = hashed.groupBy(*cols([*key, *within])).agg((F.min(HASH) != F.max(HASH)).alias(HASH))
        return studies.where(col(HASH) | has_empty(key)).isEmpty()

    examples = {name: [row[at] for row in first if row[at]] for at, name in enumerate(texts)}
    plain = [name for name, kind in types.items() if kind != "binary" and not kind.endswith(">")]
    return Profile(types, examples, unique, partial(_states, df, plain, snapshot_column))


def _states(df: DataFrame, names: list[str], snapshot_column: str | None, keys: Sequence[str]) -> list[StateSample]:
    """A sample of the table, or of each of its newest snapshots. A hash of the key picks the same studies in each."""

    def sample(state_df: DataFrame, day: dt.date | None) -> StateSample:
        chosen_df = state_df.orderBy(F.xxhash64(*cols(keys))).limit(STUDIES_SAMPLED)
        texts = chosen_df.select(*(col(name).cast("string").alias(f"c{at}") for at, name in enumerate(names))).collect()
        rows = [{name: text for name, text in zip(names, row, strict=True) if text} for row in texts]
        return StateSample(day, {tuple(row.get(key, "") for key in keys): row for row in rows}, {})

    if not snapshot_column:
        return [sample(df, None)]
    label = col(snapshot_column).cast("string")
    labels_df = df.where(label.isNotNull()).select(label.alias("label")).distinct()
    newest = [text for (text,) in labels_df.orderBy(F.desc("label")).take(STATES_SAMPLED)]
    return [sample(df.where(label == text), _day(text)) for text in newest]


def _day(text: str) -> dt.date | None:
    with suppress(CellError):
        return settle_order(text, parse_moment(text), None).date()
    return None
