"""Reads another tool's Type 2 table as dated rows of the master, without that tool's own columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.compare.soundness import lacks_key
from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refused
from clinical_scd2.core.grain import Point
from clinical_scd2.core.text import name_form, nearest, spelling_of
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import Axis, axis_for, col, cols, comparable, day, literal, type_of, types_of
from clinical_scd2.frames.row_hashes import ADDED, CHANGE, CHANGED, HASH, REMOVED, row_hash
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.frames.times import StoredTime, stored_time
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.checks.flags import possible_flags
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.master.values import is_marked
from clinical_scd2.intake.request import AdoptCommand
from clinical_scd2.wording.findings import refusal

_BOOKKEEPING = re.compile(
    r"(dbt|dlt|scd2?|etl|airbyte|ab_cdc|fivetran)_.*|(is_)?(current|active|latest)_(flag|ind|row|record|version)"
    r"|is_current|(row|record)_hash"
)
_DELETED = re.compile(
    r"((dbt|dlt|scd2?|etl|meta|row|record|fivetran)_)?(is_?)?deleted(_(flag|ind|row|record))?|ab_cdc_deleted_at"
)
FROM, UNTIL, FAULT, GAP = "_scd2_from", "_scd2_until", "_scd2_fault", "_scd2_gap"
_NEXT_FROM, _BEGINS, _ENDS = "_scd2_next_from", "_scd2_begins", "_scd2_ends"
_BEGINS_IN_UTC, _ENDS_IN_UTC = "_scd2_begins_in_utc", "_scd2_ends_in_utc"
_ENDED_VERSIONS = 10  # so many show a flag for the current version, whatever its name


def data_of(
    intake: Intake, adoption: AdoptCommand, old: DataFrame, in_master: Collection[str] | None
) -> tuple[DataFrame, list[str], list[str]]:
    """Return the rows that are versions, the columns that are data, and the others that nobody has spoken of.

    The master tells which columns are data. Without one, their names do.
    """
    config, types = intake.config, types_of(old)
    left_out = {column_of(adoption, old, name) for name in (adoption.start, adoption.end, *adoption.drop)}
    left_out |= types.keys() - kept_columns(types, config.drop_cols)
    forms = set(map(name_form, [*config.named_columns, config.delete_column or "", *(in_master or ())]))
    others = [name for name in types if name not in left_out and name_form(name) not in forms]
    flag = _deleted_flag(adoption, old, others)
    left_out |= {name for name in others if in_master is not None or _BOOKKEEPING.fullmatch(name_form(name))}
    columns = [
        name for name in types if name not in {*left_out, flag} and name.lower() not in Axis.of(intake.grain).metadata
    ]
    for name in (*config.keys, *(() if config.compares_all else config.compare_cols)):
        column_of(adoption, old.select(*cols(columns)), name)
    if flag is None:
        return old, columns, others
    is_deleted = is_marked(flag, types[flag])
    if unclear := old.where(is_deleted.isNull()).select(col(flag).cast("string")).take(1):
        raise refused_table(adoption, "adopt_flag_unclear", column=flag, text=unclear[0][0])
    return old.where(~is_deleted), columns, [name for name in others if name != flag]


def check_open_versions(intake: Intake, adoption: AdoptCommand, old: DataFrame, others: Sequence[str]) -> None:
    """Refuse a version without an end that one of the `others` calls deleted, or not current.

    A flag for the current version is known by its values: no for all that have ended, and yes for most of the rest.
    """
    config, types, end = intake.config, types_of(old), column_of(adoption, old, adoption.end)
    flags = {name: kind for name in others if (kind := types[name]) in ("string", "boolean") or is_numeric(kind)}
    deleting = possible_flags(config, {name: types[name] for name in others})
    if not (marks := {name: is_marked(name, kind) for name, kind in (flags | deleting).items()}):
        return
    is_open = F.coalesce(stored_time(col(end), types[end]).clock.cast("date") > day(intake.today), F.lit(True))
    old, is_open = old.withColumn("_scd2_open", is_open), F.col("_scd2_open")
    study = F.concat_ws(", ", *[col(key).cast("string") for key in config.keys])

    def suspect(name: str, mark: Column) -> Column:
        is_flag = F.count_if(mark.isNull()) == 0
        if name in deleting:
            return F.when(is_flag, F.min(F.when(is_open & mark, study)))
        form = name_form(name)
        fewest = (
            _ENDED_VERSIONS if not re.search("current|active|latest", form) else 1 - bool(_BOOKKEEPING.fullmatch(form))
        )
        fits = (F.count_if(~is_open & mark) == 0) & (2 * F.count_if(is_open & mark) >= F.count_if(is_open))
        return F.when(is_flag & fits & (F.count_if(~is_open) >= fewest), F.min(F.when(is_open & ~mark, study)))

    names = sorted(marks, key=lambda name: name not in deleting)
    found = old.agg(*[suspect(name, marks[name]).alias(f"c{at}") for at, name in enumerate(names)]).collect()[0]
    for name, key in zip(names, found, strict=True):
        if key is not None:
            code = "adopt_flag_untold" if name in deleting else "adopt_not_current"
            raise refused_table(adoption, code, column=name, study=[key])


def once_each(old: DataFrame, alike: Mapping[str, str], columns: Mapping[str, str]) -> DataFrame:
    """Keep one of the rows that are `alike` in these columns. Which one depends on their `columns` alone."""
    copies = Window.partitionBy(*[comparable(col(name), kind) for name, kind in alike.items()])
    number = F.row_number().over(copies.orderBy(row_hash(columns)))
    return old.withColumn("_scd2_copy", number).where("_scd2_copy = 1").drop("_scd2_copy")


def column_of(adoption: AdoptCommand, df: DataFrame, name: str) -> str:
    if column := spelling_of(name, df.columns):
        return column
    raise refused_table(adoption, "adopt_no_column", column=name, nearest=nearest(name, df.columns))


def refused_table(adoption: AdoptCommand, code: str, **facts: object) -> InputError:
    return refusal(adoption.table, [refused(code, **facts)])


def _deleted_flag(adoption: AdoptCommand, old: DataFrame, others: list[str]) -> str | None:
    """Return the column that marks a row as a gap. dbt lets its users give it any name."""
    if adoption.deleted:
        return column_of(adoption, old, adoption.deleted)
    flags = (name for name in others if _DELETED.fullmatch(name_form(name)))
    if flag := spelling_of("dbt_is_deleted", old.columns) or next(flags, None):
        return flag
    texts = [name for name, kind in types_of(old).items() if name in others and kind == "string"]
    marks = [
        (F.count_if(col(name) == "True") > 0) & (F.count_if(~col(name).isin("True", "False")) == 0) for name in texts
    ]
    found = old.agg(*[mark.alias(f"c{at}") for at, mark in enumerate(marks)]).collect()[0] if marks else ()
    for name in (name for name, is_flag in zip(texts, found, strict=True) if is_flag):
        if not _BOOKKEEPING.fullmatch(name_form(name)) or "delet" in name.lower() or name.lower().startswith("dbt_"):
            raise refused_table(adoption, "adopt_flag_unnamed", column=name)
    return None


def with_days(df: DataFrame, keys: Sequence[str], start: str, end: str, timezone: str, today: date) -> DataFrame:
    """Add the days FROM and UNTIL (NULL if open), the GAP in days since the version before, and a FAULT's code."""
    times = [part for name in (start, end) for part in stored_time(col(name), type_of(df, name))]
    df = df.withColumns(dict(zip((_BEGINS, _BEGINS_IN_UTC, _ENDS, _ENDS_IN_UTC), times, strict=True)))
    begins, ends, ends_in_utc = F.col(_BEGINS), F.col(_ENDS), F.col(_ENDS_IN_UTC)
    timeline = Timeline(keys, begins, ends.asc_nulls_last())

    first_day = StoredTime(begins, F.col(_BEGINS_IN_UTC)).day(timezone)
    is_far = F.year(ends) > today.year + 1
    near_end = F.when(~is_far, ends)
    # A version that ends at 23:59:59 holds for all of that day.
    is_succeeded = F.coalesce(timeline.following(begins) == ends, F.lit(False))
    last_moment = F.when(is_succeeded, near_end).otherwise(near_end + F.expr("INTERVAL 1 SECOND"))
    last_day = StoredTime(last_moment, ends_in_utc).day(timezone)
    until = F.when(last_day <= day(today), last_day)

    has_previous = ~timeline.is_first
    previous_end = timeline.previous(near_end)
    # Two clocks seldom agree. Versions that overlap within a day, or by a minute around midnight, meet.
    is_later_day = StoredTime(previous_end, timeline.previous(ends_in_utc)).day(timezone) > first_day
    overlaps = is_later_day & (previous_end > begins + F.expr("INTERVAL 1 MINUTE"))
    fault = (
        F.when(lacks_key(keys), "adopt_no_key")
        .when(begins.isNull() | (~has_empty([end]) & ends.isNull()), "adopt_bad_date")
        .when(first_day > day(today), "adopt_future")
        .when(ends < begins, "adopt_backwards")
        .when(has_previous & (previous_end.isNull() | overlaps), "adopt_overlap")
    )
    dated = df.withColumns({FROM: first_day, UNTIL: until, FAULT: fault})
    return dated.withColumns({GAP: F.datediff(FROM, timeline.previous(UNTIL)), _NEXT_FROM: timeline.following(FROM)})


def with_moments(versions_df: DataFrame, keys: Sequence[str], timezone: str) -> DataFrame:
    """Turn the days FROM and UNTIL into moments. A version that ends within a second of the next one meets it."""
    ends, until = StoredTime(F.col(_ENDS), F.col(_ENDS_IN_UTC)), F.col(UNTIL)
    holds_all_day = ends.day(timezone) < until  # it ends at 23:59:59, or its end is inclusive
    last = F.when(holds_all_day, stored_time(until, "date").instant(timezone)).otherwise(ends.instant(timezone))
    begins = StoredTime(F.col(_BEGINS), F.col(_BEGINS_IN_UTC)).instant(timezone)
    timed = versions_df.withColumns({FROM: begins, UNTIL: F.when(until.isNotNull(), last)})
    paired = timed.withColumn(_NEXT_FROM, Timeline(keys, FROM, until.asc_nulls_last()).following(FROM))
    meets = F.unix_micros(_NEXT_FROM) - F.unix_micros(until) <= 1_000_000
    return paired.withColumn(UNTIL, F.when(meets, F.col(_NEXT_FROM)).otherwise(until))


def dated_rows(versions_df: DataFrame, keys: Sequence[str], columns: Sequence[str], now: Point) -> DataFrame:
    """Return a row with its CHANGE at each point at which a version or a gap begins. A point's last version counts."""
    point = axis_for(now).point
    versions = versions_df.withColumn(UNTIL, F.least(UNTIL, _NEXT_FROM))
    versions = versions.where(F.col(UNTIL).isNull() | (F.col(FROM) < F.col(UNTIL)))
    timeline = Timeline(keys, FROM)
    change = F.when(timeline.previous(UNTIL) == F.col(FROM), CHANGED).otherwise(ADDED)
    leaves = (F.col(UNTIL) <= literal(now)) & ~timeline.following(FROM).eqNullSafe(F.col(UNTIL))
    marked = versions.withColumns({CHANGE: change, "_scd2_leaves": leaves})
    present = marked.select(*cols(columns), F.col(FROM).alias(point), CHANGE)
    absent = marked.where("_scd2_leaves").select(
        *cols(columns), F.col(UNTIL).alias(point), F.lit(REMOVED).alias(CHANGE)
    )
    return present.union(absent)


def news(rows_df: DataFrame, keys: Sequence[str], columns: Mapping[str, str], axis: Axis) -> DataFrame:
    """Leave out the dated rows that repeat their study's last `columns`, as when only a dropped column changed."""
    hashed = rows_df.withColumn(HASH, row_hash(columns))
    is_same = Timeline(keys, axis.point).previous(HASH) == F.col(HASH)
    return hashed.withColumn("_scd2_repeats", (F.col(CHANGE) == CHANGED) & is_same).where(~F.col("_scd2_repeats"))
