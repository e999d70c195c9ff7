"""Finds what the totals of a close may lack: inputs that were not applied, and studies that have left."""

import datetime as dt
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, Severity, noted, refused, warned
from clinical_scd2.core.text import first_few
from clinical_scd2.core.types import sum_type, zero_of
from clinical_scd2.frames.building import apart_from
from clinical_scd2.frames.columns import END, START, col, cols, day
from clinical_scd2.frames.conversion import converted
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.checks.form import has_table
from clinical_scd2.intake.master.exports.files import new_in_folder
from clinical_scd2.intake.master.table.take import take_table
from clinical_scd2.intake.workbooks.inbox import SentFile, new_files
from clinical_scd2.readers.workbook.read import read_workbook
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.wording.findings import RefusalError

_NAMED = 10
_UNSEEN = ("folder_cannot_open", "in_subfolder")


def unapplied_inputs(intake: Intake, closing: dt.date) -> list[Finding]:
    """Refuse a close while an input may still change its days, and warn of what could not be looked at."""
    files, unread = new_files(intake, intake.today)
    exports, faulty = new_in_folder(intake, intake.grain.last_point(closing))
    unread += faulty
    names = [file.name for file in files if not file.answers and _first_day(intake, file) <= closing]
    names += [export.path.name for export in exports]
    names += [refusal.name for refusal in unread.inputs.refusals if (refusal.date or closing) <= closing]
    found = [refused("close_awaits_files", names=first_few(names), day=closing)] if names else []
    if _table_has_news(intake, closing):
        found.append(refused("close_awaits_table", table=intake.config.master, day=closing))
    found += [replace(each, severity=Severity.WARNING) for each in unread.findings if each.code in _UNSEEN]
    seen = intake.base.last_seen
    return found + ([warned("master_unseen_at_close", seen=seen, day=closing)] if seen < closing else [])


def _first_day(intake: Intake, file: SentFile) -> dt.date:
    """Return the first day that a workbook bears on. Its rows may be dated before its name."""
    saved = intake.base.newest_save(file.name)
    days = [file.date, saved.first_day] if saved else [file.date]
    with suppress(RefusalError):
        schema = WorkbookSchema.of(intake.config, intake.index.columns)
        days += [edit.effective_date for edit in read_workbook(file.name, file.data, schema, file.date).edits]
    return min(days)


def _table_has_news(intake: Intake, closing: dt.date) -> bool:
    """Tell whether a run would take in, or refuse, a state of the master table for the days that are to be closed."""
    if not intake.header.first_run or not has_table(intake):
        return False
    news = take_table(intake, intake.grain.last_point(closing)).inputs
    first_unseen = intake.base.last_seen + dt.timedelta(days=1)
    days = [state.date for state in news.states] + [refusal.date or first_unseen for refusal in news.refusals]
    return any(each <= closing for each in days)


def leavers(intake: Intake, history_df: DataFrame, closing: dt.date) -> Iterator[Finding]:
    """Name the studies that left on the days that are to be closed. A few may be a slip of the master."""
    index, keys = intake.index, intake.config.keys
    since = index.closed_through or dt.date.min
    links = (
        index.differences.get((state.content, base)) for state, base in index.links if since < state.date <= closing
    )
    if not any(link and link.removed for link in links):
        return
    ended = history_df.where((F.col(END) > day(since)) & (F.col(END) <= day(closing)))
    begun = history_df.where(F.col(START) > day(since)).select(*cols(keys), F.col(START).alias(END))
    study = key_texts(index.key_types)
    rekeyed = [F.lit("\x1f".join(rekey.old)) for rekey in index.rekeys if rekey.date <= closing]
    left = apart_from(ended, begun, [*keys, END])
    left = left.where(~F.array_join(study, "\x1f").isin(*rekeyed)) if rekeyed else left
    sums = [F.sum(converted(col(name), kind, sum_type(kind))) for name, kind in index.additive.items()]
    count, *totals = left.agg(F.count("*"), *sums).collect()[0]
    if count:
        summed = zip(index.additive.items(), totals, strict=True)
        amounts = [f"{name} {total or zero_of(kind):,f}" for (name, kind), total in summed]
        yield warned("left_before_close", studies=count, amounts=amounts, day=closing)
        first = left.orderBy(*[F.abs(col(name)).desc() for name in index.additive], *cols(keys)).limit(_NAMED)
        yield from (noted("study_left", study=key, day=on) for key, on in first.select(study, END).collect())
