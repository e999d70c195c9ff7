"""Reads a table whose rows carry their own date, and keeps a checksum for each of its days."""

import datetime as dt
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.grain import Grain, Point, from_micros
from clinical_scd2.core.location import make_folder
from clinical_scd2.core.text import name_form, nearest, spelling_of
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import DAY, MOMENT, Axis, axis_for, col, cols, comparable, day, literal, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.frames.times import StoredTime, stored_time
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.checks.form import layout_findings
from clinical_scd2.intake.master.columns import laxer_drop_cols, named
from clinical_scd2.intake.master.new_state import CONTENT, content_id
from clinical_scd2.intake.master.table.source import MOST_TIMES, copy_of_master, require_few_times
from clinical_scd2.storage.delta_log import TableCommit
from clinical_scd2.wording.findings import RefusalError

ROWS_NAMED = 10
log = logging.getLogger(__name__)
ROW_HASH, TIME = "_scd2_row_hash", "_scd2_time"


class DatedRows:
    """A feed or a table of snapshots, with each row's day and each day's checksum.

    `rows` has the columns of `df` as they are stored, with TIME, their point and ROW_HASH. `columns` names the master's
    own. A row is dated by the first of `dates` that it has, and `in_utc` says that those need no zone.
    `is_known` tells whether the ledger has a day or a point under a checksum.
    """

    def __init__(
        self,
        intake: Intake,
        df: DataFrame,
        commits: Sequence[TableCommit],
        dates: Sequence[str],
        is_known: Callable[[Point, str], bool],
        bookkeeping: Iterable[str] = (),
        in_utc: bool = False,
    ) -> None:
        self._intake, config, grain = intake, intake.config, intake.grain
        self.types = types_of(df)
        needed = {
            *config.keys,
            *config.compare_cols,
            *config.retired_cols,
            spelling_of(config.delete_column or "", df.columns),
        }
        left_out = {*dates, *bookkeeping} - needed
        self.columns = [name for name in kept_columns(self.types, config.drop_cols) if name not in left_out]
        if faults := list(layout_findings(intake, self.columns, is_newest=True)):
            raise RefusalError(faults)
        self._dated = _with_points(df, dates, intake.grain, in_utc)
        self.rows = self.hashed(config.drop_cols)

        def surveyed(unhashed: Sequence[str]) -> dict[dt.date | None, str]:
            return daily_checksums(intake, self.hashed(unhashed), [dates, in_utc], commits, unhashed)

        def by_moment(unhashed: Sequence[str]) -> dict[Point, str]:
            if not grain.has_times:
                return {}
            hashes = self.hashed(unhashed).select(MOMENT, ROW_HASH).distinct()
            figures = F.count("*"), F.sum(F.col(ROW_HASH).cast("decimal(38,0)"))
            found = by_point(hashes, Axis.of(grain), *figures, most=len(intake.base.contents) + MOST_TIMES + 1)
            require_few_times(intake, len(found) - len(intake.base.contents))
            return {at: content_id(*each) for at, each in found.items()}

        dropped = self._dropped_by(config.drop_cols)
        checksums = surveyed(dropped)
        if None in checksums:
            raise RefusalError(self._undated(dates[-1]))
        timed = by_moment(dropped)
        for fewer in sorted(set(map(self._dropped_by, laxer_drop_cols(intake))) - {dropped}):
            known = {on: sum_ for on, sum_ in surveyed(fewer).items() if on and is_known(on, sum_)}
            checksums.update(known.items())
            timed |= {
                at: sum_ for at, sum_ in by_moment(fewer).items() if grain.day_of(at) in known or is_known(at, sum_)
            }
        self.checksums = {on: checksums[on] for on in sorted(filter(None, checksums))}
        self.point_checksums = dict(sorted(timed.items())) if grain.has_times else self.checksums

    def hashed(self, drop_cols: Collection[str]) -> DataFrame:
        """Return the table's rows, with TIME, their point and a ROW_HASH that leaves out `drop_cols`."""
        types = {name: self.types[name] for name in kept_columns(self.types, drop_cols)}
        return self._dated.withColumn(ROW_HASH, _row_hash(types, self._intake.base.first_name))

    def _dropped_by(self, drop_cols: Collection[str]) -> tuple[str, ...]:
        return tuple(sorted(self.types.keys() - kept_columns(self.types, drop_cols)))

    def _undated(self, dated: str) -> list[Finding]:
        keys = self._intake.config.keys
        undated = self.rows.where(F.col(DAY).isNull()).select(col(dated).cast("string").alias(DAY), *cols(keys))
        return [
            refused("row_bad_date" if text else "row_lacks", study=key, column=dated, text=text)
            for text, *key in undated.orderBy(*cols(keys)).take(ROWS_NAMED)
        ]


def pinned_master(intake: Intake) -> tuple[DataFrame, list[TableCommit]]:
    """Return rows that are the same at each reading: a version, with the commits up to it, or else a copy."""
    tables, table = intake.tables, str(intake.config.master)
    commits = tables.commits(table)
    return named(intake, tables.read(table, commits[-1].version) if commits else copy_of_master(intake)), commits


def column_of(df: DataFrame, name: str, setting: str) -> str:
    """Return the table's spelling of a column that a `setting` names."""
    if found := name if name in df.columns else spelling_of(name, df.columns):
        return found
    raise RefusalError([refused("lacks_named_column", column=name, setting=setting, nearest=nearest(name, df.columns))])


def at_points(rows_df: DataFrame, contents: Mapping[Point, str]) -> DataFrame:
    """Return the rows of the days or the moments in `contents`, each with its CONTENT."""
    first, last, axis = min(contents), max(contents), axis_for(min(contents))
    points = small_frame(rows_df.sparkSession, {axis.point: axis.types[-1], CONTENT: "string"}, list(contents.items()))
    return rows_df.where(F.col(axis.point).between(literal(first), literal(last))).join(F.broadcast(points), axis.point)


def by_point(rows_df: DataFrame, axis: Axis, *figures: Column, most: int | None = None) -> dict[Point, list[Any]]:
    """Return some aggregates for each point that has rows, or for the `most` that are wanted."""
    is_timed = axis.point == MOMENT
    grouped = rows_df.groupBy((F.unix_micros(MOMENT) if is_timed else F.col(DAY)).alias(TIME)).agg(*figures)
    found = grouped.take(most) if most else grouped.collect()
    return {from_micros(point) if is_timed else point: own for point, *own in found}


def _with_points(df: DataFrame, dates: Sequence[str], grain: Grain, in_utc: bool) -> DataFrame:
    """Add TIME and the point. Some tools date a snapshot's rows 1970-01-01, so that yields to the next of `dates`."""
    types = types_of(df)
    *first, last = (stored_time(col(name), types[name]) for name in dates)
    time = StoredTime(F.col(TIME), F.lit(True) if in_utc else last.is_utc)
    if not first and not in_utc and types[dates[0]] == "date":  # left as it is, so that the engine can skip files by it
        dated = df.withColumns({TIME: last.clock, DAY: col(dates[0])})
    else:
        clocks = [F.nullif(each.clock, F.lit("1970-01-01").cast("timestamp_ntz")) for each in first]
        dated = df.withColumn(TIME, F.coalesce(*clocks, last.clock)).withColumn(DAY, time.day(grain.timezone))
    return dated.withColumn(MOMENT, time.instant(grain.timezone)) if grain.has_times else dated


def _row_hash(types: Mapping[str, str], first_name: Callable[[str], str]) -> Column:
    """Return a row's hash. It skips NULL, and stays the same when a column comes, is renamed, or widens."""
    labels = {name: name_form(first_name(name)) for name in types}

    def labelled(name: str, kind: str) -> Column:
        is_nested = kind.endswith(">") or kind == "variant"
        value = F.hex(col(name)) if kind == "binary" else as_text(col(name), kind)
        return F.concat(F.lit(f"{labels[name]}="), comparable(col(name), kind) if is_nested else value)

    return F.xxhash64(*[labelled(name, types[name]) for name in sorted(types, key=labels.__getitem__)])


class DayChecksums(BaseModel):
    """What the last run found, kept under `runs/`. Without it, the whole table is simply read again."""

    settings: str = ""
    commit: tuple[int, dt.datetime] | None = None  # the version that was surveyed, and its time
    checksums: dict[dt.date | None, str] = {}  # None stands for the rows without a date
    files: dict[dt.date | None, str] = {}  # a checksum of which file holds which study


def daily_checksums(
    intake: Intake, rows_df: DataFrame, dated: object, commits: Sequence[TableCommit], unhashed: Sequence[str] = ()
) -> dict[dt.date | None, str]:
    """Return a checksum for each day, reading only the days that may have changed since the last run.

    `rows_df` has DAY, made as `dated` says, and ROW_HASH, made of all columns but the `unhashed`.
    If it is a Delta table's, it is the version of the last of `commits`.
    """
    config, logged = intake.config, [(commit.version, commit.at) for commit in commits]
    kept = intake.workspace.folder.parent / f"master-days{f'-{content_id(unhashed)}' if unhashed else ''}.json"
    settings = content_id(config.master, dated, config.timezone, types_of(rows_df))
    now, before = DayChecksums(settings=settings, commit=logged[-1] if logged else None), DayChecksums()
    with suppress(OSError, ValidationError):
        before = DayChecksums.model_validate_json(kept.read_bytes())
    since = commits[logged.index(before.commit) + 1 :] if before.commit in logged else None
    if since is None or before.settings != settings or not all(commit.keeps_columns for commit in since):
        before = DayChecksums()
    elif not any(commit.changes_data for commit in since):
        return before.checksums

    now.files = _files(intake, rows_df) if commits else {}
    now.checksums = {on: before.checksums[on] for on, files in now.files.items() if before.files.get(on) == files}
    unread = now.files.keys() - now.checksums.keys()
    if not now.checksums or None in unread:
        log.info("Reading all of %s for new and late rows ...", config.master)
        now.checksums = _sums(rows_df.select(DAY, ROW_HASH).distinct(), F.col(ROW_HASH))
    elif days := sorted(filter(None, unread)):
        log.info("Reading the rows of %s from %s to %s ...", config.master, days[0], days[-1])
        rewritten = rows_df.where(F.col(DAY).isin(*map(day, days)))
        now.checksums |= _sums(rewritten.select(DAY, ROW_HASH).distinct(), F.col(ROW_HASH))
    if None not in now.checksums:
        with suppress(OSError):
            make_folder(kept.parent)
            kept.write_text(now.model_dump_json(), encoding="utf-8")
    return now.checksums


def _files(intake: Intake, rows_df: DataFrame) -> dict[dt.date | None, str]:
    """Return for each day a checksum of its studies' files. Delta never changes a file, so this shows any change."""
    if intake.tables.can.tell_file_of_row:
        with suppress(AnalysisException):  # not every kind of table tells its files
            return _sums(rows_df, F.xxhash64("_metadata.file_path", *cols(intake.config.keys)))
    return {}


def _sums(rows_df: DataFrame, hashed: Column) -> dict[dt.date | None, str]:
    sums = rows_df.groupBy(DAY).agg(F.count("*"), F.sum(hashed.cast("decimal(38,0)"))).collect()
    return {on: content_id(count, total) for on, count, total in sums}
