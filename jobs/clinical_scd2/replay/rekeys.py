"""Applies re-keys to the master's rows: from its date on, an old key's rows count for the new one."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Key
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.types import sum_type
from clinical_scd2.frames.building import among, apart_from, join_on, small_frame, union_all
from clinical_scd2.frames.columns import DAWN, OPEN_END, PRESENT, Axis, col, cols, data_type, types_of
from clinical_scd2.frames.conversion import converted, try_cast
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.ledger.rows import typed_keys
from clinical_scd2.rules.rekeys import KeyChanges

_HEIR, _RANK, _NEXT, _ROW = (f"_scd2_{name}" for name in ("heir", "rank", "next", "row"))


def with_rekeys(
    master_df: DataFrame, changes: KeyChanges, key_types: Mapping[str, str], additive: Collection[str], grain: Grain
) -> DataFrame:
    """Return the master's dated rows after the re-keys. Amounts are summed, and other columns are the new key's."""
    if not changes:
        return master_df
    keys, types, axis = list(key_types), types_of(master_df), Axis.of(grain)
    starts, ends = ([f"{point}_{side}" for point in axis.points] for side in ("from", "until"))
    since, until, never = F.col(starts[-1]), F.col(ends[-1]), axis.limits(OPEN_END)[-1]
    fields = {"keys": "array<string>", _HEIR: "array<string>", _RANK: "int"}
    fields |= dict(zip([*starts, *ends], axis.types * 2, strict=True))
    listed = [(key, heir, rank, *grain.values(a), *grain.values(b)) for key, heir, a, b, rank in _heirs(changes)]
    heirs = small_frame(master_df.sparkSession, fields, listed)
    heirs = F.broadcast(heirs.select(*typed_keys(key_types), *list(fields)[1:]))

    def as_points(names: list[str]) -> list[Column]:
        return [F.col(name).alias(point) for name, point in zip(names, axis.points, strict=True)]

    # Each row of a linked study counts for one heir, from `since` up to `until`.
    following = F.lead(axis.point).over(Window.partitionBy(*cols(keys)).orderBy(axis.point))
    linked = among(master_df, heirs, keys, len(listed)).withColumn(_NEXT, F.coalesce(following, never))
    cut = {start: F.greatest(start, point) for start, point in zip(starts, axis.points, strict=True)}
    stretches = join_on(linked, heirs, keys, "inner").withColumns(cut | {ends[-1]: F.least(until, _NEXT)})
    stretches = stretches.where(since < until).drop(*axis.points)
    points = stretches.select(_HEIR, *as_points(starts)).distinct()
    meeting = join_on(stretches, points, [_HEIR], "inner").where(
        (since <= F.col(axis.point)) & (F.col(axis.point) < until)
    )

    others = [name for name in types if name not in (*keys, *axis.points)]
    first = F.min_by(F.struct(*cols(others)), F.when(F.col(PRESENT), F.col(_RANK)).otherwise(2**30))
    sums = {name: f"_scd2_sum{at}" for at, name in enumerate(additive)}
    merged = meeting.groupBy(F.col(_HEIR).alias("keys"), *axis.points).agg(
        first.alias(_ROW),
        F.count_if(PRESENT).alias(_RANK),
        *[F.sum(F.when(F.col(PRESENT), _exact(name, types[name]))).alias(own) for name, own in sums.items()],
    )
    values = {name: F.col(_ROW)[name] for name in others}
    for name, own in sums.items():
        values[name] = F.when(F.col(_RANK) > 1, _fitted(F.col(own), name, types[name])).otherwise(values[name])
    rows = merged.select(*typed_keys(key_types), *axis.points, *[value.alias(name) for name, value in values.items()])

    gone = heirs.where(F.col(_RANK) == 0).where(until < never)
    gone = join_on(
        gone, points.select(F.col(_HEIR).alias("keys")).select(*typed_keys(key_types)), keys, "left_semi"
    ).select(*cols(keys), *as_points(ends))
    return union_all([apart_from(master_df, heirs, keys, len(listed)), rows, gone.withColumn(PRESENT, F.lit(False))])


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
        .cast(data_type(kind))
    )
