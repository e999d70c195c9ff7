"""Lists what differs between two days or moments, cell by cell and in any column."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Key
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.grain import Point
from clinical_scd2.core.text import column_named, key_text
from clinical_scd2.core.types import is_numeric, sum_type
from clinical_scd2.frames.amounts import money_type
from clinical_scd2.frames.building import among, apart_from, join_on
from clinical_scd2.frames.columns import col, cols, comparable, field, own_name
from clinical_scd2.frames.conversion import any_as_text, converted, try_cast
from clinical_scd2.frames.gold import day_of
from clinical_scd2.queries.published import Published
from clinical_scd2.replay.replay import Replay

DIFF_FIELDS = ("column", "old", "new", "change", "kind")
ISO_DAY = "^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9:.]+)?$"
_PLACE, _OLDS, _NEWS = field("place"), field("olds"), field("news")


def diff(published: Published, start: Point, end: Point, columns: Sequence[str] | None = None) -> DataFrame:
    """Return the keys and DIFF_FIELDS of each cell whose value at `end` is not that at `start`. A day means its end.

    A study that was re-keyed in between is compared under its new key. Unless `columns` are named, a row tells of that.
    """
    replay, index = published.replay, published.replay.index
    grain = index.grain
    if grain.last_point(start) > grain.last_point(end):
        raise InputError(f"The first day, {grain.text(start)}, is after the last, {grain.text(end)}. Swap them.")
    others = [name for name in index.columns if name not in replay.keys]
    wanted = [column_named(name, others, "to compare") for name in columns] if columns else others
    types = {name: index.columns[name] for name in wanted}
    before, after = (published.on(point, types).select(*cols([*replay.keys, *types])) for point in (start, end))

    changes, first, last = index.key_changes, grain.day_of(start), grain.day_of(end)
    heirs = {old: changes.key_on(old, last) for old, change in changes.by_old.items() if first < change.date <= last}
    if heirs:
        before = _under_new_keys(before, heirs, replay, types)
    found = differences(before, after, replay.keys, types, published.config.timezone)
    if heirs and not columns:
        fields = {"keys": "array<string>", _PLACE: "int"} | {field(name): "string" for name in DIFF_FIELDS}
        rows = [
            (new, -1, key_text(replay.keys), key_text(old), key_text(new), None, "changed")
            for old, new in heirs.items()
        ]
        found = found.union(replay.frame("rekeyed", fields | {field("change"): money_type(types)}, rows))
    named = [F.col(field(name)).alias(own_name(name, replay.keys)) for name in DIFF_FIELDS]
    # The second projection only drops a column, since Sail would lose the order at one that computes.
    return found.select(*cols(replay.keys), _PLACE, *named).orderBy(*cols(replay.keys), _PLACE).drop(_PLACE)


def differences(
    before_df: DataFrame, after_df: DataFrame, keys: Sequence[str], types: Mapping[str, str], timezone: str
) -> DataFrame:
    """Compare two frames with one row for each study, in the columns of `types`. NULL is a value.

    A study that entered or left has a row for each of its values, or one for the first column if it has none.
    """
    others = {key: field(f"key{at}") for at, key in enumerate(keys)}
    earlier = {name: field(f"value{at}") for at, name in enumerate(types)}
    before = before_df.select(*[col(name).alias(other) for name, other in (others | earlier).items()])
    same_study = reduce(and_, [col(key) == F.col(other) for key, other in others.items()])
    pairs = after_df.select(*cols([*keys, *types])).join(before, same_study, "full")

    def side(key: str, names: Iterable[str]) -> tuple[Column, Column]:
        """Return one side's values as a whole and as texts, or NULL. Only studies that differ need the texts."""
        typed = list(zip(cols(names), types.values(), strict=True))
        whole = F.struct(*[comparable(*each).alias(f"c{at}") for at, each in enumerate(typed)])
        texts = F.array(*[any_as_text(*each) for each in typed]).cast("array<string>")
        return whole, F.when(col(key).isNotNull(), texts)

    (was, old_texts), (now, new_texts) = side(others[keys[0]], earlier.values()), side(keys[0], types)
    differing = pairs.where(~F.coalesce(same_study, F.lit(False)) | ~was.eqNullSafe(now)).select(
        *[F.coalesce(col(key), F.col(other)).alias(key) for key, other in others.items()],
        old_texts.alias(_OLDS),
        new_texts.alias(_NEWS),
    )
    olds, news, place = F.col(_OLDS), F.col(_NEWS), F.col(_PLACE)
    cells = differing.select(
        *cols(keys),
        olds,
        news,
        F.posexplode(F.array(*map(F.lit, types))).alias(_PLACE, field("column")),
    )
    kind = F.when(olds.isNull(), "entered").when(news.isNull(), "left").otherwise("changed")
    has_no_value = (olds.isNull() | news.isNull()) & (F.size(F.array_compact(F.coalesce(olds, news))) == 0)
    old, new = F.get(olds, place), F.get(news, place)
    listed = cells.where(~old.eqNullSafe(new) | (has_no_value & (place == 0))).select(
        *cols(keys), place, field("column"), old.alias(field("old")), new.alias(field("new")), kind.alias(field("kind"))
    )
    changed = listed.withColumn(field("change"), _change(types, timezone))
    return changed.select(*cols(keys), place, *map(field, DIFF_FIELDS))


def _change(types: Mapping[str, str], timezone: str) -> Column:
    """Return by how much a number moved, in which NULL counts as 0, or by how many days a date did. Else NULL."""
    target, column, texts = money_type(types), F.col(field("column")), [F.col(field("new")), F.col(field("old"))]
    # An export's dates are text, unless [types] names their column. So any text that is a date counts as one.
    days = [try_cast(F.when(text.rlike(ISO_DAY), F.substring(text, 1, 10)), "date") for text in texts]
    change = F.datediff(*days).cast("string")
    if instants := [name for name, kind in types.items() if kind == "timestamp"]:
        is_instant = column.isin(instants)
        moments = [try_cast(F.when(is_instant, text), "timestamp") for text in texts]
        local = F.datediff(*[day_of(moment, "timestamp", timezone) for moment in moments])
        change = F.when(is_instant, local.cast("string")).otherwise(change)
    new, old = (try_cast(F.coalesce(text, F.lit("0")), target) for text in texts)
    numbers = [name for name, kind in types.items() if is_numeric(kind)]
    in_days = try_cast(change, target)
    return F.when(column.isin(numbers), try_cast(new - old, target)).otherwise(in_days) if numbers else in_days


def _under_new_keys(
    before_df: DataFrame, heirs: Mapping[Key, Key], replay: Replay, types: Mapping[str, str]
) -> DataFrame:
    """Return the first day's studies under the keys that they have got since. In a merge, amounts add up."""
    keys, key_types, rank = replay.keys, replay.index.key_types, field("rank")
    # Other values are those of the study that had the new key already, or else of the latest to join.
    ranked = [(old, new, place) for place, (old, new) in enumerate(reversed(list(heirs.items())), 1)]
    links = replay.frame("heirs", {"keys": "array<string>", field("heir"): "array<string>", rank: "int"}, ranked)
    related = replay.studies_in([], [], [*heirs, *heirs.values()])
    linked = join_on(among(before_df, related, keys, 2 * len(heirs)), F.broadcast(links), keys, "left")
    heir = [converted(F.get(field("heir"), at), "string", kind) for at, kind in enumerate(key_types.values())]
    studies = [F.coalesce(part, col(key)).alias(key) for part, key in zip(heir, keys, strict=True)]
    additive = {name: kind for name, kind in replay.index.additive.items() if name in types}
    sums = {name: field(f"sum{at}") for at, name in enumerate(additive)}
    merged = (
        linked.select(*studies, *cols(types), rank)
        .groupBy(*cols(keys))
        .agg(
            F.min_by(F.struct(*cols(types)), F.coalesce(rank, F.lit(0))).alias(field("row")),
            F.count("*").alias(field("studies")),
            *[F.sum(converted(col(name), kind, sum_type(kind))).alias(sums[name]) for name, kind in additive.items()],
        )
    )
    values = {name: F.col(field("row"))[name] for name in types}
    for name, kind in additive.items():
        values[name] = F.when(F.col(field("studies")) > 1, try_cast(F.col(sums[name]), kind)).otherwise(values[name])
    renamed = merged.select(*cols(keys), *[value.alias(name) for name, value in values.items()])
    return apart_from(before_df, related, keys, 2 * len(heirs)).union(renamed)
