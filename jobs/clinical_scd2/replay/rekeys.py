"""Applies re-keys to the master's rows: from its date on, an old key's rows count for the new one."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Key
from clinical_scd2.core.types import sum_type
from clinical_scd2.frames.building import join_on, small_frame, union_all
from clinical_scd2.frames.columns import DAWN, DAY, OPEN_END, PRESENT, col, cols, day, types_of
from clinical_scd2.frames.conversion import converted, try_cast
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.ledger.rows import typed_keys
from clinical_scd2.rules.rekeys import KeyChanges

_HEIR, _FROM, _UNTIL, _RANK, _NEXT = (f"_scd2_{name}" for name in ("heir", "from", "until", "rank", "next"))
_ROW = "_scd2_row"


def with_rekeys(
    master_df: DataFrame, changes: KeyChanges, key_types: Mapping[str, str], additive: Collection[str]
) -> DataFrame:
    """Return the master's dated rows after the re-keys. Amounts are summed, and other columns are the new key's."""
    if not changes:
        return master_df
    keys, types = list(key_types), types_of(master_df)
    fields = {"keys": "array<string>", _HEIR: "array<string>", _FROM: "date", _UNTIL: "date", _RANK: "int"}
    heirs = small_frame(master_df.sparkSession, fields, list(_heirs(changes)))
    heirs = F.broadcast(heirs.select(*typed_keys(key_types), *list(fields)[1:]))

    # Each row of a linked study counts for one heir, from _FROM up to _UNTIL.
    following = F.lead(DAY).over(Window.partitionBy(*cols(keys)).orderBy(DAY))
    linked = join_on(master_df, heirs, keys, "left_semi").withColumn(_NEXT, F.coalesce(following, day(OPEN_END)))
    stretches = join_on(linked, heirs, keys, "inner").withColumns(
        {_FROM: F.greatest(_FROM, DAY), _UNTIL: F.least(_UNTIL, _NEXT)}
    )
    stretches = stretches.where(F.col(_FROM) < F.col(_UNTIL)).drop(DAY)
    days = stretches.select(_HEIR, F.col(_FROM).alias(DAY)).distinct()
    meeting = join_on(stretches, days, [_HEIR], "inner").where(
        (F.col(_FROM) <= F.col(DAY)) & (F.col(DAY) < F.col(_UNTIL))
    )

    others = [name for name in types if name not in (*keys, DAY)]
    first = F.min_by(F.struct(*cols(others)), F.when(F.col(PRESENT), F.col(_RANK)).otherwise(2**30))
    sums = {name: f"_scd2_sum{at}" for at, name in enumerate(additive)}
    merged = meeting.groupBy(F.col(_HEIR).alias("keys"), DAY).agg(
        first.alias(_ROW),
        F.count_if(PRESENT).alias(_RANK),
        *[F.sum(F.when(F.col(PRESENT), _exact(name, types[name]))).alias(own) for name, own in sums.items()],
    )
    values = {name: F.col(_ROW)[name] for name in others}
    for name, own in sums.items():
        values[name] = F.when(F.col(_RANK) > 1, _fitted(F.col(own), name, types[name])).otherwise(values[name])
    rows = merged.select(*typed_keys(key_types), DAY, *[value.alias(name) for name, value in values.items()])

    ends = heirs.where(F.col(_RANK) == 0).where(F.col(_UNTIL) < day(OPEN_END))
    ends = join_on(
        ends, days.select(F.col(_HEIR).alias("keys")).select(*typed_keys(key_types)), keys, "left_semi"
    ).select(*cols(keys), F.col(_UNTIL).alias(DAY))
    return union_all([join_on(master_df, heirs, keys, "left_anti"), rows, ends.withColumn(PRESENT, F.lit(False))])


def with_families(studies_df: DataFrame, changes: KeyChanges, key_types: Mapping[str, str]) -> DataFrame:
    """Add to a frame the keys that a re-key links to any of its own. Its other columns are repeated for them."""
    if not changes:
        return studies_df
    pairs = [(key, other) for family in changes.families.values() for key in family for other in family if other != key]
    relatives = small_frame(studies_df.sparkSession, {_HEIR: "array<string>", "keys": "array<string>"}, pairs)
    others = [name for name in studies_df.columns if name not in key_types]
    found = studies_df.select(key_texts(key_types).alias(_HEIR), *cols(others)).join(F.broadcast(relatives), _HEIR)
    return union_all([studies_df, found.select(*typed_keys(key_types), *cols(others))])


def _heirs(changes: KeyChanges) -> Iterator[tuple[Key, Key, dt.date, dt.date, int]]:
    """Yield for whom each linked key counts over time. Rank 0 is for itself, and then come the latest to join."""
    latest_first = sorted(changes.by_old.values(), key=lambda change: change.date, reverse=True)
    ranks = {change.old: rank for rank, change in enumerate(latest_first, 1)}
    for key in (key for family in changes.families.values() for key in family):
        heir, start = key, DAWN
        while change := changes.by_old.get(heir):
            yield key, heir, start, change.date, ranks[key] * (heir != key)
            heir, start = change.new, change.date
        yield key, heir, start, OPEN_END, ranks.get(key, 0)


def _exact(name: str, kind: str) -> Column:
    return converted(col(name), kind, sum_type(kind))


def _fitted(total: Column, name: str, kind: str) -> Column:
    too_large = F.raise_error(f"Two merged studies' {name} together does not fit {kind}. Retract the re-key.")
    return (
        F.when(total.isNotNull() & try_cast(total, kind).isNull(), too_large)
        .otherwise(try_cast(total, kind))
        .cast(kind)
    )
