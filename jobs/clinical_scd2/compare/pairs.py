"""Pairs the versions of a source with the stored ones.

The source speaks for each of its studies from that study's earliest point on. Its dated rows are collapsed to
versions (`new`), and each meets the stored version (`hist`) that holds its start. Stored versions that no
new one meets stand alone, with `new` NULL: a correction has withdrawn them.
"""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.building import union_all
from clinical_scd2.frames.columns import (
    ACTIVE,
    DAYS,
    END,
    OPEN_END,
    PRESENT,
    START,
    Axis,
    active_flag,
    col,
    cols,
    comparable,
    day,
    quoted,
    types_of,
    unpacked,
)
from clinical_scd2.frames.timelines import Timeline, bucket_of

Types = Mapping[str, str]


def side(alias: str, name: str) -> Column:
    return F.col(f"{alias}.{quoted(name)}")


def values(alias: str, names: Sequence[str], types: Types) -> Column:
    """Return the named columns of one side as one value, in which NULL equals NULL."""
    return F.struct(*[comparable(side(alias, name), types[name]).alias(f"c{at}") for at, name in enumerate(names)])


def is_version(axis: Axis) -> Column:
    """Tell whether the `new` side is a version, and not an absence or nothing."""
    return F.coalesce(side("new", axis.start) < side("new", axis.end), F.lit(False))


def join_source(
    historical_df: DataFrame,
    updated_source_df: DataFrame,
    keys: Sequence[str],
    compare_cols: Sequence[str],
    axis: Axis = DAYS,
) -> DataFrame:
    """Return `joined_df`: the columns `new` and `hist`."""
    types = types_of(updated_source_df)
    new = _collapsed(_packed(updated_source_df, "new", keys, types), _key_names(keys), compare_cols, types, axis)
    return _meet(new, _packed(historical_df, "hist", keys, types), _key_names(keys), compare_cols, types, axis)


def join_successors(historical_df: DataFrame, updated_source_df: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Return what `join_source` does, without its sorts, if each study has one row that is later than all stored."""
    types, names = types_of(updated_source_df), _key_names(keys)
    new = _packed(updated_source_df, "new", keys, types).drop("bucket")
    hist = _packed(historical_df.where(F.col(END) == day(OPEN_END)), "hist", keys, types).drop("bucket")
    return new.join(hist, names, "left").select("new", "hist")


def versions_of(source_df: DataFrame, keys: Sequence[str], compare_cols: Sequence[str], axis: Axis) -> DataFrame:
    """Return the history that a source makes by itself."""
    types = types_of(source_df)
    collapsed = _collapsed(_packed(source_df, "new", keys, types), _key_names(keys), compare_cols, types, axis)
    return unpacked(collapsed.where(is_version(axis)), F.col("new"))


def _key_names(keys: Sequence[str]) -> list[str]:
    return [f"key{at}" for at in range(len(keys))]


def _packed(df: DataFrame, alias: str, keys: Sequence[str], types: Types) -> DataFrame:
    """Pack each row into one struct, so that no name of the user's can clash with one of ours."""
    key_columns = [col(key).alias(name) for key, name in zip(keys, _key_names(keys), strict=True)]
    return df.select(*key_columns, bucket_of(keys).alias("bucket"), F.struct(*cols(types)).alias(alias))


def _collapsed(
    source: DataFrame, keys: Sequence[str], compare_cols: Sequence[str], types: Types, axis: Axis
) -> DataFrame:
    """Collapse each stretch of equal rows into one, with the values of its last point (rules 2, 3 and 9)."""

    def bound(names: Sequence[str], is_present: Column) -> Column:
        # The cast is for Sail, which needs the elements of an array to be nullable alike.
        fields = axis.fields | {PRESENT: "boolean"}
        parts = zip([*(side("new", name) for name in names), is_present], fields, strict=True)
        kind = ",".join(f"{name}:{kind}" for name, kind in fields.items())
        return F.struct(*[part.alias(name) for part, name in parts]).cast(f"struct<{kind}>")

    begins, ends = bound(axis.starts, is_version(axis)), bound(axis.ends, F.lit(False))
    is_closed = is_version(axis) & (side("new", END) < day(OPEN_END))
    bounds = F.when(is_closed, F.array(begins, ends)).otherwise(F.array(begins))
    states = source.select(*keys, "bucket", "new", F.inline(bounds).alias(*axis.points, PRESENT))

    timeline = Timeline(keys, axis.point, PRESENT, bucket="bucket")
    content = F.when(F.col(PRESENT), values("new", compare_cols, types))
    last_of_point = ~timeline.following(axis.point).eqNullSafe(F.col(axis.point))
    single = states.withColumns({"last_of_point": last_of_point, "content": content}).where(F.col("last_of_point"))

    # A stretch's first row gives its start to its last row. The rows between them are dropped.
    opens = timeline.is_first | ~F.lag("content").over(timeline.window).eqNullSafe(F.col("content"))
    closes = timeline.is_last | ~F.lead("content").over(timeline.window).eqNullSafe(F.col("content"))
    until, since, version = {}, {}, F.col("new")
    for point, start, end, never in zip(axis.points, axis.starts, axis.ends, axis.limits(OPEN_END), strict=True):
        until[end] = F.coalesce(timeline.following(point), never)
        since[start] = F.when(F.col("opens"), F.col(point)).otherwise(F.lag(point).over(timeline.window))
        # The struct is changed whole. Built field by field, it would slow Spark's planning as `unpacked` describes.
        version = version.withField(start, F.col(start)).withField(end, _end(start, end))
    marked = single.withColumns({"opens": opens, "closes": closes, **until}).where(F.col("opens") | F.col("closes"))
    runs = marked.withColumns(since).where(F.col("closes"))
    return runs.select(*keys, "bucket", version.withField(ACTIVE, active_flag(_end(START, END))).alias("new"))


def _end(start: str, end: str) -> Column:
    """Return the end of a stretch. An absence ends where it starts."""
    return F.when(F.col(PRESENT), F.col(end)).otherwise(F.col(start))


def _meet(
    new: DataFrame, hist: DataFrame, keys: Sequence[str], compare_cols: Sequence[str], types: Types, axis: Axis
) -> DataFrame:
    """Pair each new version with a stored one. Both sides pass one shuffle, by the keys."""
    earliest, start, end, never = F.col("earliest"), axis.start, axis.end, axis.limits(OPEN_END)[-1]
    both = union_all([new, hist]).withColumn("new_start", F.coalesce(side("new", start), never))
    first_start = Timeline(keys, "new_start", bucket="bucket").of_first(F.col("new_start"))
    placed = both.withColumn("earliest", first_start).where(earliest < never)
    meets_on = F.coalesce(side("new", start), F.greatest(side("hist", start), earliest))
    near = placed.where(F.col("new").isNotNull() | (side("hist", end) >= earliest)).withColumn("meets_on", meets_on)
    meeting = Timeline([*keys, "meets_on"], F.col("new").isNull(), side("hist", start), bucket="bucket")

    # A version that ended at the source's earliest point reopens if the source returns to its values.
    content = F.when(is_version(axis), values("new", compare_cols, types))
    reopens = values("hist", compare_cols, types).eqNullSafe(meeting.previous(content))
    is_spoken_for = F.col("new").isNotNull() | (side("hist", end) > earliest) | reopens
    scope = near.withColumn("is_spoken_for", is_spoken_for).where(F.col("is_spoken_for"))

    is_partner = F.coalesce(meeting.previous(F.col("new").isNotNull()), F.lit(False))
    hist_side = F.when(F.col("new").isNull(), F.col("hist")).otherwise(meeting.following("hist"))
    return (
        scope.select("new", hist_side.alias("hist"), is_partner.alias("is_partner"))
        .where(~F.col("is_partner"))
        .drop("is_partner")
    )
