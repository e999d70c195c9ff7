"""A close's totals, and what was restated since the close before it."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.changed_days import first_changes
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, noted, warned
from clinical_scd2.core.types import sum_type
from clinical_scd2.frames.columns import METADATA, col, day
from clinical_scd2.frames.conversion import as_text, conformed, converted
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.frames.metadata import in_force
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.context import Context
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.replay.replay import Replay

STUDIES_LISTED = 20


def totals_on(history_df: DataFrame, additive: Mapping[str, str], on: dt.date) -> tuple[int, dict[str, Decimal]]:
    """The number of studies in force, and each additive column's total."""
    sums = [F.sum(converted(col(name), kind, sum_type(kind))) for name, kind in additive.items()]
    studies, *totals = history_df.where(in_force(day(on))).agg(F.count("*"), *sums).collect()[0]
    return studies, {name: total or Decimal(0) for name, total in zip(additive, totals, strict=True)}


def restated_since_last_close(context: Context, history_df: DataFrame) -> list[Finding]:
    """Nothing, unless days were reopened since."""
    manifest = context.manifest
    closes = context.base.closes
    if not closes or not closes[-1][2]:
        return []
    commit, last, _ = closes[-1]
    then = Replay(context.base.until(commit.sequence), context.batches).history(commit.at)
    then = conformed(then, manifest.columns | METADATA)
    changes = first_changes(then, history_df, manifest.key_types, manifest.compared, last.day, STUDIES_LISTED + 1)
    if not changes:
        return [noted("restated-nothing", day=last.day)]

    findings = []
    for name, total in totals_on(history_df, manifest.additive, last.day)[1].items():
        if name in last.totals:
            old = last.totals[name]
            findings.append(warned("restated-total", column=name, day=last.day, old=old, new=total, change=total - old))
    before, now = (_values(df, manifest, list(changes), last.day) for df in (then, history_df))
    for study, since in list(changes.items())[:STUDIES_LISTED]:
        had, has = (values.get(study, ["no version"]) for values in (before, now))
        findings.append(warned("restated-study", study=study, since=since, day=last.day, old=had, new=has))
    return findings + ([warned("restated-more", since=commit.at.date())] if len(changes) > STUDIES_LISTED else [])


def _values(history_df: DataFrame, manifest: Manifest, studies: list[Key], on: dt.date) -> dict[Key, list[str]]:
    wanted = small_frame(history_df.sparkSession, {"study": "array<string>"}, [[study] for study in studies])
    texts = [F.coalesce(as_text(col(name), kind), F.lit("NULL")) for name, kind in manifest.compared_types.items()]
    rows = history_df.where(in_force(day(on))).select(key_texts(manifest.key_types).alias("study"), F.array(*texts))
    return {tuple(study): values for study, values in rows.join(F.broadcast(wanted), "study").collect()}
