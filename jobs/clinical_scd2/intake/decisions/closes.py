"""Closes the days up to one, opens them again, and tells what was restated in between."""

import datetime as dt
from collections.abc import Iterable
from decimal import Decimal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.dated_values import changed_days
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, noted, refusals, refused, warned
from clinical_scd2.core.text import first_few
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import col, day, in_force, types_of
from clinical_scd2.frames.conversion import as_text, conformed
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.decisions.gaps import leavers, unapplied_inputs
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Close, Commit, Inputs
from clinical_scd2.replay.closed_days import digest_of, require_signed_figures, totals_on
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.answers import settlements
from clinical_scd2.rules.question import Question
from clinical_scd2.wording.findings import DeclinedError

STUDIES_LISTED = 20


def close(intake: Intake, day: dt.date, reason: str) -> IntakeResult:
    header = intake.header
    if covering := intake.base.close_covering(day):
        return IntakeResult(findings=[noted("already_closed", day=covering[1].day, seal=covering[0].sha256)])
    if intake.is_repeat:
        return IntakeResult()
    answers, asked = [], []
    for cell, result in intake.replay.replayed_cells():
        asked += result.questions
        if any(each.status == "settled" for each in result.questions):
            answers += settlements(cell, day, header.by, header.at, reason)
    if obstacles := obstacles_to_closing(intake.base, asked, day, intake.today, is_upgrade=bool(intake.taken.findings)):
        raise DeclinedError("closed", obstacles[0])
    gaps = unapplied_inputs(intake, day)
    if obstacles := refusals(gaps):
        raise DeclinedError("closed", obstacles[0])
    history_df = intake.workspace.read(intake.workspace.save("closed", intake.replay.dated_values()))
    require_signed_figures(intake.replay, history_df)
    studies, totals = totals_on(history_df, intake.index.additive, day)
    record = Close(
        day=day, reason=reason, studies=studies, totals=totals, digest=digest_of(history_df, intake.index, day)
    )
    findings = [*gaps, *leavers(intake, history_df, day), *restated_since_last_close(intake, history_df, day)]
    return IntakeResult(Inputs(answers=answers, closes=[record]), findings=findings)


def obstacles_to_closing(
    index: LedgerIndex, questions: Iterable[Question], day: dt.date, today: dt.date, *, is_upgrade: bool = False
) -> list[Finding]:
    """Return all that keeps the days up to `day` from being closed."""
    found = [refused("close_too_soon", day=day, today=today)] * (day >= today)
    found += [refused("close_before_baseline", baseline=index.baseline)] * (day < index.baseline)
    if waiting := [each.submission for each in index.waiting if each.submission.date <= day]:
        names = [each.name for each in waiting[:10]]
        found.append(refused("close_awaits_approval", names=names, ids=[each.id for each in waiting[:10]], day=day))
    if ids := sorted(each.id for each in questions if each.status == "open" and each.date <= day):
        listed = first_few(ids)
        found.append(refused("close_awaits_answers", count=len(ids), day=day, ids=listed, is_upgrade=is_upgrade))
    return found


def reopen(intake: Intake, day: dt.date, reason: str) -> IntakeResult:
    closed = intake.base.closed_through
    if intake.is_repeat:
        return IntakeResult()
    if closed is None or day > closed:
        return IntakeResult(findings=[noted("not_closed", day=day)])
    return IntakeResult(Inputs(closes=[Close(day=day, reason=reason, reopens=True)]))


def restated_since_last_close(intake: Intake, history_df: DataFrame, closing: dt.date) -> list[Finding]:
    """Tell what has changed on the days that were closed before, if they were reopened since."""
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
    """Return the reopened close that this one renews, and the last day that both cover."""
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
