"""What makes a feed bad. Nothing new is taken from it until it is mended."""

import datetime as dt
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.columns import DAY, PRESENT, col, cols, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.frames.joins import union_all
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.candidates import CONTENT
from clinical_scd2.intake.master.columns import drop_cols_of, has_empty
from clinical_scd2.intake.master.table.dated_rows import ROWS_NAMED, DatedRows
from clinical_scd2.intake.master.table.survey import ROW_HASH


def vanished_rows(intake: Intake, table: DatedRows, days: Collection[dt.date]) -> list[Finding]:
    """The feed was rewritten if it lacks a row that was read for one of `days`."""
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
    """Each row needs a key, a place of its own in its study's sequence, and a flag that can be understood."""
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
    for day, text, values in bad.select(DAY, "_scd2_flag", texts).orderBy(DAY, "_scd2_texts").take(ROWS_NAMED):
        row = dict(zip(identity, values, strict=True))
        study, empty = [row[key] for key in keys], [name for name in identity if not (row[name] or "").strip()]
        if empty and empty[0] in keys:
            findings.append(refused("feed_row_lacks_key", column=empty[0], day=day))
        elif empty:
            findings.append(refused("row_lacks", study=study, column=empty[0]))
        elif text is not None:
            return [refused("feed_flag_unclear", column=flag, text=text)]
        else:
            findings.append(refused("feed_tie", study=study, columns=sequence, values=[row[name] for name in sequence]))
    return findings
