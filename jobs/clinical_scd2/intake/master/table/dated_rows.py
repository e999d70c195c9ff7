"""A table whose rows carry their own date, and a checksum for each of its days."""

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.spec import kept_columns
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.frames.columns import DAY, col, cols, comparable, day, types_of
from clinical_scd2.frames.conversion import HAS_ZONE, as_text, converted, try_cast
from clinical_scd2.frames.gold import day_of
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.candidates import CONTENT
from clinical_scd2.intake.master.checks.layouts import layout_findings
from clinical_scd2.intake.master.columns import TIMES, laxer_drop_cols, named, with_steady_keys
from clinical_scd2.intake.master.table.source import copy_of_master
from clinical_scd2.intake.master.table.survey import ROW_HASH, daily_checksums
from clinical_scd2.storage.logs.commits import TableCommit
from clinical_scd2.wording.findings import RefusalError

ROWS_NAMED = 10


class DatedRows:
    """`rows` has the table's columns, DAY and ROW_HASH. `columns` are those that are the master's.

    `is_known` tells whether the ledger has a day under a checksum.
    """

    def __init__(
        self,
        intake: Intake,
        date_column: str,
        is_known: Callable[[dt.date, str], bool],
        bookkeeping: Iterable[str] = (),
    ) -> None:
        self._intake, config = intake, intake.config
        df, commits = _pinned(intake)
        self.types, self.pinned = types_of(df), commits[-1] if commits else None
        dated = self.column(date_column)
        left_out = {dated, *map(self.column, bookkeeping)} - {*config.keys, *config.compare_cols}
        own = set(kept_columns(self.types, config.drop_cols)) - left_out
        if faults := list(layout_findings(intake, own, is_newest=True)):
            raise RefusalError(faults)
        self._dated = df.withColumn(DAY, _day(dated, self.types[dated], config.timezone))
        self.rows = with_steady_keys(intake, self.hashed(config.drop_cols))
        self.columns = {name: kind for name, kind in types_of(self.rows).items() if name in own}

        def surveyed(unhashed: Sequence[str]) -> dict[dt.date | None, str]:
            return daily_checksums(intake, self.hashed(unhashed), dated, commits, unhashed)

        dropped = self._dropped_by(config.drop_cols)
        checksums = surveyed(dropped)
        if None in checksums:
            raise RefusalError(self._undated(dated))
        for fewer in sorted(set(map(self._dropped_by, laxer_drop_cols(intake))) - {dropped}):
            checksums |= {each: sum_ for each, sum_ in surveyed(fewer).items() if each and is_known(each, sum_)}
        self.checksums = {each: checksums[each] for each in sorted(filter(None, checksums))}

    def hashed(self, drop_cols: Collection[str]) -> DataFrame:
        """The table's rows, with DAY and a ROW_HASH that leaves out `drop_cols`."""
        types = {name: self.types[name] for name in kept_columns(self.types, drop_cols)}
        return self._dated.withColumn(ROW_HASH, _row_hash(types))

    def column(self, setting: str) -> str:
        """The table's spelling of a column that the configuration names."""
        for name in (name for name in self.types if name_form(name) == name_form(setting)):
            return name
        raise RefusalError([refused("lacks_named_column", column=setting, nearest=nearest(setting, self.types))])

    def on_days(self, rows_df: DataFrame, contents: Mapping[dt.date, str]) -> DataFrame:
        """The rows of the days in `contents`, each with its CONTENT."""
        days = small_frame(self._intake.store.spark, {DAY: "date", CONTENT: "string"}, list(contents.items()))
        return rows_df.where(F.col(DAY).between(day(min(contents)), day(max(contents)))).join(F.broadcast(days), DAY)

    def _dropped_by(self, drop_cols: Collection[str]) -> tuple[str, ...]:
        return tuple(sorted(self.types.keys() - kept_columns(self.types, drop_cols)))

    def _undated(self, dated: str) -> list[Finding]:
        keys = self._intake.config.keys
        undated = self.rows.where(F.col(DAY).isNull()).select(col(dated).cast("string").alias(DAY), *cols(keys))
        return [
            refused("row_bad_date" if text else "row_lacks", study=key, column=dated, text=text)
            for text, *key in undated.orderBy(*cols(keys)).take(ROWS_NAMED)
        ]


def _pinned(intake: Intake) -> tuple[DataFrame, list[TableCommit]]:
    """Rows that stay the same however often they are read: a version, with the commits up to it, or else a copy."""
    tables, table = intake.store.tables, str(intake.config.master)
    commits = tables.commits(table)
    return named(intake, tables.read(table, commits[-1].version) if commits else copy_of_master(intake)), commits


def _day(name: str, kind: str, timezone: str) -> Column:
    """Of a date, a time, their ISO text, 20260411, or milliseconds since 1970. NULL for anything else."""
    if kind in TIMES:
        return day_of(col(name), kind, timezone)
    text = F.trim(col(name).cast("string"))
    instant = F.when(text.rlike("^[0-9]{13}$"), F.timestamp_millis(try_cast(text, "bigint")))
    iso = F.regexp_replace(text, "^([0-9]{4})([0-9]{2})([0-9]{2})$", "$1-$2-$3")
    is_iso = iso.rlike("^[0-9]{4}-[0-9]{2}-[0-9]{2}($|[ T])")
    if kind == "string":
        instant = instant.when(is_iso & text.rlike(HAS_ZONE), converted(text, "string", "timestamp"))
    return F.coalesce(day_of(instant, "timestamp", timezone), F.when(is_iso, try_cast(F.substring(iso, 1, 10), "date")))


def _row_hash(types: Mapping[str, str]) -> Column:
    """It stays the same when the table gains a column or an integer grows wider, since a hash skips NULL."""

    def labelled(name: str, kind: str) -> Column:
        is_nested = kind.endswith(">") or kind == "variant"
        value = F.hex(col(name)) if kind == "binary" else as_text(col(name), kind)
        return F.concat(F.lit(f"{name_form(name)}="), comparable(col(name), kind) if is_nested else value)

    return F.xxhash64(*[labelled(name, types[name]) for name in sorted(types, key=name_form)])
