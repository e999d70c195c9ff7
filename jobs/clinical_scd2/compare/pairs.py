"""Pairs the versions of a source with the stored ones.

The source speaks for each of its studies from that study's earliest date on. Its dated rows are collapsed to
versions (`new`), and each meets the stored version (`hist`) that holds its start. Stored versions that no
new one meets stand alone, with `new` NULL: a correction has withdrawn them.
"""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.building import union_all
from clinical_scd2.frames.columns import (
    ACTIVE,
    DAY,
    END,
    OPEN_END,
    PRESENT,
    START,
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
_BOUND = "struct<day:date,present:boolean>"  # Sail needs the elements of an array to be nullable alike


def side(alias: str, name: str) -> Column:
    return F.col(f"{alias}.{quoted(name)}")


def values(alias: str, names: Sequence[str], types: Types) -> Column:
    """Return the named columns of one side as one value, in which NULL equals NULL."""
    return F.struct(*[comparable(side(alias, name), types[name]).alias(f"c{at}") for at, name in enumerate(names)])


def is_version() -> Column:
    """Tell whether the `new` side is a version, and not an absence or nothing."""
    return F.coalesce(side("new", START) < side("new", END), F.lit(False))


def join_source(
    historical_df: DataFrame, updated_source_df: DataFrame, keys: Sequence[str], compare_cols: Sequence[str]
) -> DataFrame:
    """Return `joined_df`. With one source row a study, it is the source left-joined to the active versions."""
    types = types_of(updated_source_df)
    new = _collapsed(_packed(updated_source_df, "new", keys, types), _key_names(keys), compare_cols, types)
    return _meet(new, _packed(historical_df, "hist", keys, types), _key_names(keys), compare_cols, types)


def versions_of(source_df: DataFrame, keys: Sequence[str], compare_cols: Sequence[str]) -> DataFrame:
    """Return the history that a source makes by itself."""
    types = types_of(source_df)
    collapsed = _collapsed(_packed(source_df, "new", keys, types), _key_names(keys), compare_cols, types)
    return unpacked(collapsed.where(is_version()), F.col("new"))


def _key_names(keys: Sequence[str]) -> list[str]:
    return [f"key{at}" for at in range(len(keys))]


def _packed(df: DataFrame, alias: str, keys: Sequence[str], types: Types) -> DataFrame:
    """Pack each row into one struct, so that no name of the user's can clash with one of ours."""
    key_columns = [col(key).alias(name) for key, name in zip(keys, _key_names(keys), strict=True)]
    return df.select(*key_columns, bucket_of(keys).alias("bucket"), F.struct(*cols(types)).alias(alias))


def _collapsed(source: DataFrame, keys: Sequence[str], compare_cols: Sequence[str], types: Types) -> DataFrame:
    """Collapse each stretch of equal rows into one, with the values of its last day (rules 2, 3 and 9)."""
    begins = F.struct(side("new", START).alias("day"), is_version().alias("present")).cast(_BOUND)
    ends = F.struct(side("new", END).alias("day"), F.lit(False).alias("present")).cast(_BOUND)
    is_closed = is_version() & (side("new", END) < day(OPEN_END))
    bounds = F.when(is_closed, F.array(begins, ends)).otherwise(F.array(begins))
    states = source.select(*keys, "bucket", "new", F.inline(bounds).alias(DAY, PRESENT))

    timeline = Timeline(keys, DAY, PRESENT, bucket="bucket")
    content = F.when(F.col(PRESENT), values("new", compare_cols, types))
    last_of_day = ~timeline.following(DAY).eqNullSafe(F.col(DAY))
    daily = states.withColumns({"last_of_day": last_of_day, "content": content}).where("last_of_day")

    # A stretch's first row gives its start to its last row. The rows between them are dropped.
    opens = timeline.is_first | ~F.lag("content").over(timeline.window).eqNullSafe(F.col("content"))
    closes = timeline.is_last | ~F.lead("content").over(timeline.window).eqNullSafe(F.col("content"))
    until = F.coalesce(timeline.following(DAY), day(OPEN_END))
    marked = daily.withColumns({"opens": opens, "closes": closes, "until": until}).where("opens OR closes")
    start = F.when(F.col("opens"), F.col(DAY)).otherwise(F.lag(DAY).over(timeline.window))
    runs = marked.withColumn("since", start).where("closes")
    end = F.when(F.col(PRESENT), F.col("until")).otherwise(F.col("since"))
    # The struct is changed whole. Built field by field, it would slow Spark's planning as `unpacked` describes.
    version = F.col("new").withField(START, F.col("since")).withField(END, end).withField(ACTIVE, active_flag(end))
    return runs.select(*keys, "bucket", version.alias("new"))


def _meet(new: DataFrame, hist: DataFrame, keys: Sequence[str], compare_cols: Sequence[str], types: Types) -> DataFrame:
    """Pair each new version with a stored one. Both sides pass one shuffle, by the keys."""
    first_day = F.col("first_day")
    placed = union_all([new, hist]).withColumn(
        "first_day", F.min(side("new", START)).over(Window.partitionBy("bucket", *keys))
    )
    meets_on = F.coalesce(side("new", START), F.greatest(side("hist", START), first_day))
    near = placed.where(F.col("new").isNotNull() | (side("hist", END) >= first_day)).withColumn("meets_on", meets_on)
    meeting = Timeline([*keys, "meets_on"], F.col("new").isNull(), side("hist", START), bucket="bucket")

    # A version that ended on the source's first day reopens if the source returns to its values.
    content = F.when(is_version(), values("new", compare_cols, types))
    reopens = values("hist", compare_cols, types).eqNullSafe(meeting.previous(content))
    is_spoken_for = F.col("new").isNotNull() | (side("hist", END) > first_day) | reopens
    scope = near.withColumn("is_spoken_for", is_spoken_for).where("is_spoken_for")

    is_partner = F.coalesce(meeting.previous(F.col("new").isNotNull()), F.lit(False))
    hist_side = F.when(F.col("new").isNull(), F.col("hist")).otherwise(meeting.following("hist"))
    return (
        scope.select("new", hist_side.alias("hist"), is_partner.alias("is_partner"))
        .where("NOT is_partner")
        .drop("is_partner")
    )
