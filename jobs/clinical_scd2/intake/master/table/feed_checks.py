"""What makes a feed bad. Nothing new is taken from it until it is mended."""

import datetime as dt
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.columns import DAY, PRESENT, col, cols, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.intake.context import Context
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.master.table.dated_rows import ROWS_NAMED, DatedRows
from clinical_scd2.intake.master.table.survey import ROW_HASH
from clinical_scd2.ledger.master_records import FeedRead


def vanished_rows(
    context: Context, table: DatedRows, reads: Sequence[FeedRead], days: Collection[dt.date]
) -> list[Finding]:
    """The feed was rewritten if it lacks a row that was read for one of `days`."""
    if not days:
        return []
    batches = [read.batch for read in reads if not read.days.keys().isdisjoint(days)]
    read = context.batches.rows("feed", batches).select(
        F.col("effective_date").alias(DAY), F.col("digest").alias(ROW_HASH)
    )
    gone = table.on_days(read, dict.fromkeys(days, "")).join(table.rows.select(ROW_HASH), ROW_HASH, "left_anti")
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
