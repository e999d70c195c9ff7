"""What was restated in days that were reopened, told when they are closed again."""

import datetime as dt
from decimal import Decimal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.dated_values import changed_days
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, noted, warned
from clinical_scd2.frames.columns import col, day, types_of
from clinical_scd2.frames.conversion import as_text, conformed
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.frames.metadata import in_force
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.context import Intake
from clinical_scd2.ledger.manifest import LedgerIndex
from clinical_scd2.ledger.records import Commit
from clinical_scd2.replay.closed_days import totals_on
from clinical_scd2.replay.replay import Replay

STUDIES_LISTED = 20


def restated_since_last_close(intake: Intake, history_df: DataFrame, closing: dt.date) -> list[Finding]:
    """Nothing, unless days were reopened since."""
    index = intake.index
    if not (reopened := _reopened_close(intake.base, closing)):
        return []
    commit, on = reopened
    then = Replay(intake.base.until(commit.sequence), intake.batches).dated_values()
    then = conformed(then, types_of(history_df))
    cells = changed_days(then, history_df, index.config.keys, index.compared, on)
    first = cells.groupBy("study").agg(F.min("since").alias("since")).orderBy("since", "study").take(STUDIES_LISTED + 1)
    changes = {tuple(study): since for study, since in first}
    if not changes:
        return [noted("restated_nothing", day=on)]

    old, new = (totals_on(df, index.additive, on)[1] for df in (then, history_df))
    findings = [
        warned("restated_total", column=name, day=on, old=old[name], new=new[name], change=new[name] - old[name])
        for name in new
    ]
    before, now = (_values(df, index, list(changes), on) for df in (then, history_df))
    for study, since in list(changes.items())[:STUDIES_LISTED]:
        had, has = before.get(study), now.get(study)
        old_values, new_values = _only_in(had, has), _only_in(has, had)
        code = "restated_study" if had != has else "restated_between"
        findings.append(warned(code, study=study, since=since, day=on, old=old_values, new=new_values))
    return findings + ([warned("restated_more", since=commit.at.date())] if len(changes) > STUDIES_LISTED else [])


def _reopened_close(base: LedgerIndex, closing: dt.date) -> tuple[Commit, dt.date] | None:
    """The reopened close that this one renews, and the last day that both cover."""
    unrenewed: list[tuple[Commit, dt.date]] = []
    for commit, close, is_reopened in base.closes:
        unrenewed = [each for each in unrenewed if each[1] > close.day] + [(commit, close.day)] * is_reopened
    covered = [(commit, min(day, closing)) for commit, day in reversed(unrenewed)]
    return max(covered, key=lambda each: each[1], default=None)


def _only_in(values: list[str] | None, others: list[str] | None) -> list[str]:
    return ["no version"] if values is None else [each for each in values if each not in (others or ())]


def _values(history_df: DataFrame, index: LedgerIndex, studies: list[Key], on: dt.date) -> dict[Key, list[str]]:
    wanted = small_frame(history_df.sparkSession, {"study": "array<string>"}, [[study] for study in studies])
    texts = [F.coalesce(as_text(col(name), kind), F.lit("NULL")) for name, kind in index.compared_types.items()]
    rows = history_df.where(in_force(day(on))).select(key_texts(index.key_types).alias("study"), F.array(*texts))

    def named(name: str, text: str) -> str:
        return f"{name} {Decimal(text):,f}" if name in index.additive and text != "NULL" else f"{name} {text}"

    found = rows.join(F.broadcast(wanted), "study").collect()
    return {tuple(study): list(map(named, index.compared, values)) for study, values in found}
