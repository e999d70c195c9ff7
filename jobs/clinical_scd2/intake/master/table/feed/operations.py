"""Reads what each row of a feed does, and finds the operations and the marks that the settings do not explain."""

import datetime as dt
import re
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import Finding, refused, warned
from clinical_scd2.frames.columns import DAY, PRESENT, col, day, types_of
from clinical_scd2.frames.conversion import any_as_text
from clinical_scd2.intake.master.table.feed.formats import FeedLayout
from clinical_scd2.intake.master.table.feed.order import RANK, unsent_column
from clinical_scd2.intake.master.values import NO, YES, as_mark, is_marked, marks_of

NOT_SENT = "__debezium_unavailable_value"  # in place of a long value that an update left as it was
# What the tools call their operations. In a feed that is set up by hand, these show a column of operations.
_WRITES = (
    *("c", "r", "u", "i", "create", "read", "insert", "update", "upsert", "update_postimage"),
    *("created", "inserted", "updated", "add", "added", "new", "change", "changed", "modify", "modified"),
)
_DELETES, _TRUNCATES = ("d", "delete"), ("t", "truncate")
_LOST_VALUE = r'"change"\s*:\s*"(nulled|truncated)"'
_VALUES_NAMED = 10


class Survey(NamedTuple):
    unsent: list[str]  # the columns that hold NOT_SENT
    findings: list[Finding]


def survey(
    rows_df: DataFrame, layout: FeedLayout, columns: Sequence[str], config: Config, new: Collection[dt.date]
) -> Survey:
    """Look once through the whole feed. A warning is given only with the `new` days that bring its cause."""
    types = types_of(rows_df)
    texts = [name for name in columns if types[name] in ("string", "binary") and name not in config.keys]
    is_told = layout.operation or config.delete_column is not None
    untold = [name for name in texts if types[name] == "string" and not is_told and name not in config.named_columns]
    is_new = F.col(DAY) >= day(min(new, default=dt.date.max))
    operation, report = layout.operation, layout.report
    if operation and not layout.deletes:  # a flag may hold a time, which is another in each row
        text = F.when(is_marked(operation, types[operation]).isNull(), col(operation).cast("string"))
    else:
        text = F.coalesce(F.trim(col(operation).cast("string")), F.lit("")) if operation else F.lit(None).cast("string")
    reported = F.lower(any_as_text(col(report), types[report])) if report else F.lit("")
    is_lost = reported.rlike(_LOST_VALUE)
    fields = F.regexp_replace(reported, r'"\s*:\s*"', '":"')
    is_amount = reduce(or_, [fields.contains(f'"field":"{n.lower()}"') for n in config.additive_cols], F.lit(False))
    figures = [
        F.count_if(is_lost & is_new),
        F.count_if(is_lost & is_new & is_amount),
        *[F.count_if(_is_not_sent(name)) for name in texts],
        *[_holds_operations(as_mark(col(name))) for name in untold],
    ]
    grouped = rows_df.withColumn("_scd2_operation", text).groupBy("_scd2_operation")
    found = grouped.agg(*[each.alias(f"c{at}") for at, each in enumerate(figures)]).collect()
    lost, amounts_lost, *totals = (sum(row[at] for row in found) for at in range(1, len(figures) + 1))

    updates = marks_of(config.feed.update_values if config.feed else ())
    values = [text for text, *_ in found if text is not None]
    findings = list(_unexplained(layout, values, updates, is_data=operation in columns))
    findings += [refused("feed_amounts_lost", column=report, rows=amounts_lost)] if amounts_lost else []
    findings += [warned("feed_values_lost", column=report, rows=lost)] if lost else []
    findings += [
        refused("feed_operations_untold", column=n) for n, has in zip(untold, totals[len(texts) :], strict=True) if has
    ]
    return Survey([name for name, count in zip(texts, totals, strict=False) if count], findings)


def _is_not_sent(name: str) -> Column:
    return F.coalesce(col(name).cast("binary") == F.lit(NOT_SENT).cast("binary"), F.lit(False))


def _holds_operations(text: Column) -> Column:
    has_both = (F.count_if(text.isin(*_DELETES)) > 0) & (F.count_if(text.isin(*_WRITES)) > 0)
    return (has_both & (F.count_if(~text.isin("", "update_preimage", *_WRITES, *_DELETES)) == 0)).cast("int")


def _unexplained(
    layout: FeedLayout, values: Sequence[str], updates: Sequence[str], *, is_data: bool
) -> Iterator[Finding]:
    """Judge the `values` of the column of operations. `updates` are those that `update_values` lists."""
    column, told = layout.operation, (*layout.deletes, *layout.befores, *layout.writes)
    others = sorted(text for text in values if text.lower() not in told)
    if not others:
        return
    unknown = [text for text in others if text.lower() not in ("", *_WRITES, *updates)]
    if not layout.deletes:
        yield refused("feed_flag_unclear", column=column, text=others[0])
    elif layout.writes:
        yield refused(
            "feed_truncated" if others[0].lower() in _TRUNCATES else "feed_operation_unknown",
            column=column,
            text=others[0],
        )
    elif unknown and set(map(str.lower, unknown)) <= {*_DELETES, *_TRUNCATES} and set(others) - {"", *unknown}:
        yield refused(
            "feed_truncated" if unknown[0].lower() in _TRUNCATES else "feed_deletion_unlisted",
            column=column,
            text=unknown[0],
        )
    elif unknown and not is_data:
        is_flag = all(re.match(f"{YES}|{NO}", text.lower()) for text in (*values, *layout.deletes))
        if not is_flag and len({text.lower() for text in others}) > 1:  # a lone value is that of the rows that write
            yield refused("feed_operation_unlisted", column=column, values=unknown[:_VALUES_NAMED])


def with_operations(rows_df: DataFrame, layout: FeedLayout, unsent: Sequence[str]) -> DataFrame:
    """Add PRESENT and RANK. A value that was not sent becomes NULL, and is flagged in its `unsent_column`."""
    is_deletion = is_before = F.lit(False)
    if name := layout.operation:
        is_deletion = is_marked(name, types_of(rows_df)[name], layout.deletes)
        is_before = as_mark(col(name)).isin(*layout.befores) if layout.befores else is_before
    rank = F.when(is_before, -1).when(is_deletion, layout.deletion_rank).otherwise(0)
    values = {name: F.when(~_is_not_sent(name), col(name)) for name in unsent}
    values |= {name: _as_time_text(name, kind) for name, kind in layout.time_units.items()}
    return rows_df.select(
        *[values.get(name, col(name)).alias(name) for name in rows_df.columns],
        (~is_deletion & ~is_before).alias(PRESENT),
        rank.alias(RANK),
        *[_is_not_sent(name).alias(unsent_column(at)) for at, name in enumerate(unsent)],
    )


def _as_time_text(name: str, kind: str) -> Column:
    """Spell Debezium's days since 1970, or its smaller units since then, as text for [types] to read."""
    if kind == "date":
        return F.when(
            F.abs(col(name)) < 3_000_000, F.date_from_unix_date(col(name).cast("int")).cast("string")
        ).otherwise(col(name).cast("string"))
    return col(name).cast("string")
