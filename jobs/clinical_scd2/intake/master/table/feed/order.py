"""Puts each study's rows of a feed in order, and finds what changes at each point."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from clinical_scd2.core.grain import Point
from clinical_scd2.frames.columns import DAY, DAYS, PRESENT, Axis, axis_for, col, cols, literal, types_of
from clinical_scd2.frames.row_hashes import ADDED, CHANGE, CHANGED, HASH, REMOVED, row_hash
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.frames.times import ISO_TIME, stored_time
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.master.table.dated_rows import ROW_HASH, TIME

RANK = "_scd2_rank"  # orders the rows of one sequence, such as those from before and after an update
UNPLACED = "_scd2_unplaced"  # the row lacks a part of its sequence, as a snapshot's may
_PLACE, _FORM, _UNSENT, _BY_TIME = "_scd2_place", "_scd2_form", "_scd2_unsent", "_scd2_by_time"
_WIDTH = 64
_NUMBER, _HEXADECIMAL = r"^(-?[0-9]+|[0-9]+\.[0-9]+|[0-9A-Fa-f]+)$", r"^[^G-Zg-z]*$"
# These have digits, but their parts do not count up: a random UUID, a date that starts with its day or its month, a
# fraction of a second, and a number with an exponent.
_NO_POSITION = (
    r"^[0-9A-Fa-f]{8}-[0-9A-Fa-f]{4}-[^7]|^[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{4}"
    r"|:[0-9]{2}[.,][0-9]|^-?[0-9]+\.[0-9]+[eE]|\s"
)


def place_column(at: int) -> str:
    """Name the column that sorts as the sequence's column number `at` should."""
    return f"{_PLACE}{at}"


def form_column(at: int) -> str:
    """Name the column that says how a text in the sequence is written. Only texts of one form have an order."""
    return f"{_FORM}{at}"


def unsent_column(at: int) -> str:
    return f"{_UNSENT}{at}"


def with_places(rows_df: DataFrame, sequence: Sequence[str]) -> DataFrame:
    """Add UNPLACED and, for each column of the sequence, its place and, if it is text, its form."""
    types, added = types_of(rows_df), {UNPLACED: has_empty(sequence)}
    for at, name in enumerate(sequence):
        if types[name] == "string":
            added[place_column(at)], added[form_column(at)] = _place_and_form(F.nullif(F.trim(col(name)), F.lit("")))
        else:
            added[place_column(at)] = col(name)
    return rows_df.withColumns(added)


def _place_and_form(text: Column) -> tuple[Column, Column]:
    """Read text as a number, as a time, or as a position in parts, such as 0/9A0010 or mysql-bin.000003:154."""
    is_number, zeros = text.rlike(_NUMBER), "0" * _WIDTH
    is_time = ~is_number & F.regexp_replace(text, r"\[.*\]$", "").rlike(ISO_TIME)
    nanos = F.regexp_extract(text, r"[.,][0-9]{6}([0-9]*[1-9])", 1)
    time = F.concat(stored_time(text, "string").clock.cast("string"), F.lit(" "), nanos)

    def padded(parts: Column) -> Column:
        longer = F.regexp_replace(parts, "([0-9A-Za-z]+)", f"{zeros}$1")
        return F.regexp_replace(longer, f"0*([0-9A-Za-z]{{{_WIDTH},}})", "$1")

    whole, fraction = F.regexp_extract(text, "([^.-]+)", 1), F.regexp_extract(text, r"(\.[0-9]*[1-9])", 1)
    digits = padded(F.when(is_number, F.upper(whole)).when(text.rlike(_HEXADECIMAL), F.upper(text)).otherwise(text))
    place = (
        F.when(is_time, time)
        .when(is_number & text.startswith("-"), F.concat(F.lit("-"), F.translate(digits, "0123456789", "9876543210")))
        .otherwise(F.concat(digits, F.when(is_number, fraction).otherwise("")))
    )
    form = (
        F.when(is_time, "time")
        .when(text.rlike("[0-9]|/") & ~text.rlike(_NO_POSITION) & ~is_number, F.regexp_replace(text, "[0-9A-Za-z]", ""))
        .when(is_number, "")
        # Any other text has an order only where nothing differs but a time of day at its end.
        .otherwise(F.concat(F.lit("="), F.regexp_replace(text, " [0-9]{1,2}(:[0-9]{2}){1,2}$", "")))
    )
    return place, form


def in_order(rows_df: DataFrame, keys: Sequence[str], places: int) -> tuple[DataFrame, WindowSpec]:
    """Return the rows, and a window over each study's in order. On a day with an UNPLACED row, the time comes first."""
    has_unplaced = F.max(F.col(UNPLACED).cast("int")).over(Window.partitionBy(*cols(keys), DAY)) == 1
    order = [DAY, _BY_TIME, *map(place_column, range(places)), RANK, ROW_HASH]
    return rows_df.withColumn(_BY_TIME, F.when(has_unplaced, F.col(TIME))), Window.partitionBy(*cols(keys)).orderBy(
        *order
    )


def with_unsent_values(
    rows_df: DataFrame, timeline: WindowSpec, keys: Sequence[str], names: Sequence[str]
) -> DataFrame:
    """Give each value that was not sent the study's last one. Its `unsent_column` stays set if there is none."""
    rows_so_far = timeline.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    for at, name in enumerate(names):
        is_sent, count = F.col(PRESENT) & ~F.col(unsent_column(at)), f"{_UNSENT}_after"
        rows_df = rows_df.withColumn(count, F.sum(is_sent.cast("int")).over(rows_so_far))
        last = F.max(F.when(is_sent, col(name))).over(Window.partitionBy(*cols(keys), count))
        filled = {name: last, unsent_column(at): F.col(unsent_column(at)) & (F.col(count) == 0)}
        rows_df = rows_df.select(
            *[filled.get(each, col(each)).alias(each) for each in rows_df.columns if each != count]
        )
    return rows_df


def last_of_each_point(rows_df: DataFrame, timeline: WindowSpec, keys: Sequence[str], axis: Axis) -> DataFrame:
    """Keep the rows that are ever in force. Within a day, that is those that no later one in order has overtaken."""
    if axis == DAYS:
        is_last = ~F.lead(DAY).over(timeline).eqNullSafe(F.col(DAY))
    else:
        later = timeline.partitionBy(*cols(keys), DAY).rowsBetween(1, Window.unboundedFollowing)
        is_last = F.coalesce(F.col(axis.point) < F.min(axis.point).over(later), F.lit(True))
    return rows_df.withColumn("_scd2_last", is_last).where("_scd2_last").drop("_scd2_last")


def dated_changes(rows_df: DataFrame, keys: Sequence[str], columns: Mapping[str, str], axis: Axis) -> DataFrame:
    """Return each of a study's dated rows with its HASH and its CHANGE, unless it leaves the study as it was."""
    timeline = Timeline(keys, axis.point)
    hashed = rows_df.withColumn(HASH, row_hash({name: kind for name, kind in columns.items() if name not in keys}))
    was_present = F.coalesce(timeline.previous(PRESENT), F.lit(False))
    change = (
        F.when(~F.col(PRESENT), F.when(was_present, REMOVED))
        .when(~was_present, ADDED)
        .when(timeline.previous(HASH) != F.col(HASH), CHANGED)
    )
    return hashed.withColumn(CHANGE, change).where(F.col(CHANGE).isNotNull())


def folded_into(rows_df: DataFrame, keys: Sequence[str], first: Point) -> DataFrame:
    """Put each study's last row up to the point `first` at that point, and leave out those before it."""
    point = axis_for(first).point
    following = Timeline(keys, point).following(point)
    kept = rows_df.withColumn("_scd2_kept", F.coalesce(following > literal(first), F.lit(True))).where("_scd2_kept")
    return kept.drop("_scd2_kept").withColumn(point, F.greatest(F.col(point), literal(first)))
