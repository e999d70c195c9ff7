"""Reads a feed, which is an append-only table of changes: a study's last row of a day holds until its next."""

import datetime as dt
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.config import sections
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.building import join_on, union_all
from clinical_scd2.frames.columns import DAY, PRESENT, col, cols, day, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.frames.row_hashes import ADDED, CHANGE, CHANGED, HASH, REMOVED, row_hash
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import drop_cols_of, has_empty, is_flagged
from clinical_scd2.intake.master.differences import Changes
from clinical_scd2.intake.master.new_state import CONTENT, NewState, Offer, content_id
from clinical_scd2.intake.master.table.dated_rows import ROW_HASH, ROWS_NAMED, DatedRows
from clinical_scd2.intake.master.table.source import Source, TableContent
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.records import FeedRead, Inputs, MasterState
from clinical_scd2.wording.findings import RefusalError


class Feed(Source):
    """A day's content is named after all rows up to that day. So a late row renews its day and the later ones."""

    def __init__(self, intake: Intake, settings: sections.FeedSettings) -> None:
        self._name, self._keys = str(intake.config.master), intake.config.keys
        reads = [read for commit in intake.base.commits for read in commit.feed_reads if read.table == self._name]
        seen = {on: checksum for read in reads for on, checksum in read.days.items()}
        flag = settings.delete_column
        bookkeeping = [*settings.sequence_by, *filter(None, [flag])]
        table = DatedRows(intake, settings.date_column, lambda on, sum_: seen.get(on) == sum_, bookkeeping)
        self._table, self.pinned = table, table.pinned
        self._sequence = list(map(table.column, settings.sequence_by))
        flag = flag and table.column(flag)
        deletes = _deletes(flag, table.types[flag], settings.delete_values) if flag else F.lit(False)
        self._rows = table.rows.withColumn(PRESENT, ~deletes)

        now = dict.fromkeys(seen, "") | {on: sum_ for on, sum_ in table.checksums.items() if on <= intake.today}
        self._changed = {on: checksum for on, checksum in now.items() if checksum != seen.get(on)}
        if self._changed:
            rows = self._of_studies_since(min(self._changed), intake.today)
            faults = vanished_rows(intake, table, self._changed.keys() & seen)
            if faults := faults or bad_new_rows(rows, self._keys, self._sequence, flag):
                raise RefusalError(faults)

        content, self.timeline = content_id(self._keys, settings.model_dump()), {}
        for on, checksum in table.checksums.items():
            content = content_id(content, on, checksum)
            self.timeline[on] = TableContent(content, as_of=on)

    def offer(self, intake: Intake, states: Sequence[MasterState]) -> Offer:
        last_day = max((state.as_of or state.date for state in states), default=dt.date.min)
        contents = {on: found.content for on, found in self.timeline.items() if on <= last_day}
        new = {on: content for on, content in contents.items() if not intake.index.holds(content)}
        taken = IntakeResult()
        if new:
            changes = self._table.on_days(self._daily_changes(self._of_studies_since(min(new), last_day)), new)
            base = contents.get(max(contents.keys() - new.keys(), default=dt.date.min))
            taken = Changes(intake, changes, self._table.columns).stored(list(new.values()), base)
        known = intake.after(taken).index
        # A feed may begin with the deletion of studies that it never had.
        opens = min((on for on, content in contents.items() if known.contents[content].studies), default=dt.date.max)
        recorded = {state.date for state in known.states}
        states = [state for state in states if state.date >= opens or state.date in recorded]
        return [NewState(state, known.contents[state.content].columns) for state in states], taken

    def progress(self, intake: Intake) -> IntakeResult:
        """Record the rows that now count, so that a later run can tell if one has gone."""
        counting = {state.content for state in intake.index.states}
        through = max((on for on, seen in self.timeline.items() if seen.content in counting), default=dt.date.min)
        days = {on: checksum for on, checksum in self._changed.items() if on <= through}
        if not days:
            return IntakeResult()
        read, hashes = FeedRead(table=self._name, days=days), self._rows.select(DAY, ROW_HASH)
        fields = {
            "kind": F.lit("feed"),
            "batch": F.lit(read.batch),
            "effective_date": col(DAY),
            "digest": col(ROW_HASH),
        }
        rows = self._table.on_days(hashes, days).select(*[value.alias(name) for name, value in fields.items()])
        part = intake.workspace.save("feed", rows)
        return IntakeResult(Inputs(feed_reads=[read]), [StagedFile(batches=[read.batch], part=part)])

    def _of_studies_since(self, first_day: dt.date, last_day: dt.date) -> DataFrame:
        """Return all rows up to `last_day` of the studies that have one from `first_day` on."""
        rows = self._rows.where(F.col(DAY) <= day(last_day))
        if first_day <= min(self._table.checksums, default=first_day):
            return rows
        recent = rows.where(F.col(DAY) >= day(first_day))
        earlier = join_on(
            rows.where(F.col(DAY) < day(first_day)), recent.select(*cols(self._keys)), self._keys, "left_semi"
        )
        return recent.unionByName(earlier)

    def _daily_changes(self, rows_df: DataFrame) -> DataFrame:
        """Return each study's last row of a day, with its CHANGE, unless that leaves the study as it was."""
        order = [_in_order(name, self._table.types[name]) for name in self._sequence]
        timeline = Window.partitionBy(*cols(self._keys)).orderBy(DAY, *order)
        values = {name: kind for name, kind in self._table.columns.items() if name not in self._keys}
        is_last = ~F.lead(DAY).over(timeline).eqNullSafe(F.col(DAY))
        daily = rows_df.withColumn("_scd2_last", is_last).where("_scd2_last").withColumn(HASH, row_hash(values))
        was_present = F.coalesce(F.lag(PRESENT).over(timeline), F.lit(False))
        change = (
            F.when(~F.col(PRESENT), F.when(was_present, REMOVED))
            .when(~was_present, ADDED)
            .when(F.lag(HASH).over(timeline) != F.col(HASH), CHANGED)
        )
        return daily.withColumn(CHANGE, change).where(F.col(CHANGE).isNotNull())


def _deletes(name: str, kind: str, values: Sequence[object]) -> Column:
    if not values:
        return is_flagged(name, kind)
    text = F.lower(F.trim(col(name).cast("string")))
    return F.coalesce(text.isin(*[str(value).strip().lower() for value in values]), F.lit(False))


def _in_order(name: str, kind: str) -> Column:
    """Return a value to sort by, so that a number that is kept as text sorts as a number: 9 before 10."""
    value = col(name)
    if kind != "string":
        return value
    return F.when(value.rlike("^[0-9A-Fa-f]{1,64}$"), F.lpad(value, 64, "0")).otherwise(value)


def vanished_rows(intake: Intake, table: DatedRows, days: Collection[dt.date]) -> list[Finding]:
    """Refuse a feed that lacks a row that was read for one of `days`, and so was rewritten."""
    if not days:
        return []
    # A day's newest read lists all its rows, hashed without the columns that were dropped at the time.
    newest = {
        day: (drop_cols_of(commit), read.batch)
        for commit in intake.base.commits
        for read in commit.feed_reads
        for day in (read.days.keys() & days if read.table == intake.config.master else ())
    }

    def gone_under(drop_cols: frozenset[str]) -> DataFrame:
        batches = {day: batch for day, (own, batch) in newest.items() if own == drop_cols}
        read = intake.batches.rows("feed", set(batches.values())).select(
            F.col("effective_date").alias(DAY), F.col("digest").alias(ROW_HASH), "batch"
        )
        there = table.hashed(drop_cols).select(ROW_HASH)
        return table.on_days(read, batches).where(F.col("batch") == F.col(CONTENT)).join(there, ROW_HASH, "left_anti")

    gone = union_all(map(gone_under, {drop_cols for drop_cols, _ in newest.values()}))
    count, first, last = gone.agg(F.count_distinct(ROW_HASH), F.min(DAY), F.max(DAY)).collect()[0]
    return [refused("feed_rewritten", rows=count, first=first, last=last)] if count else []


def bad_new_rows(rows_df: DataFrame, keys: Sequence[str], sequence: Sequence[str], flag: str | None) -> list[Finding]:
    """Refuse each row that lacks a key, a place of its own in its study's sequence, or a clear flag."""
    identity, types = list(dict.fromkeys([*keys, *sequence])), types_of(rows_df)
    unclear = F.when(F.col(PRESENT).isNull(), col(flag).cast("string")) if flag else F.lit(None).cast("string")
    places = rows_df.groupBy(*cols(identity)).agg(
        F.min(DAY).alias(DAY),
        (F.min(ROW_HASH) != F.max(ROW_HASH)).alias("_scd2_tie"),
        F.min(unclear).alias("_scd2_flag"),
    )
    bad = places.where(has_empty(identity) | F.col("_scd2_tie") | F.col("_scd2_flag").isNotNull())
    texts = F.array(*[as_text(col(name), types[name]) for name in identity]).alias("_scd2_texts")
    findings = []
    for on, text, values in bad.select(DAY, "_scd2_flag", texts).orderBy(DAY, "_scd2_texts").take(ROWS_NAMED):
        row = dict(zip(identity, values, strict=True))
        study, empty = [row[key] for key in keys], [name for name in identity if not (row[name] or "").strip()]
        if empty and empty[0] in keys:
            findings.append(refused("feed_row_lacks_key", column=empty[0], day=on))
        elif empty:
            findings.append(refused("row_lacks", study=study, column=empty[0]))
        elif text is not None:
            return [refused("feed_flag_unclear", column=flag, text=text)]
        else:
            findings.append(refused("feed_tie", study=study, columns=sequence, values=[row[name] for name in sequence]))
    return findings
