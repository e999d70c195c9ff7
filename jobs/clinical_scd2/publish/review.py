"""Before anything is written: counts and describes what the stages have decided."""

import datetime as dt

from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from clinical_scd2.compare import actions
from clinical_scd2.compare.actions import EXPIRING, INSERTING, REFRESH, RESTATE, WITHDRAW, has_action
from clinical_scd2.compare.pairs import side
from clinical_scd2.core.findings import Finding, noted
from clinical_scd2.core.types import sum_type, zero_of
from clinical_scd2.frames.columns import ACTIVE, START
from clinical_scd2.frames.conversion import converted, try_cast
from clinical_scd2.frames.gold import surrogate_key
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.manifest import LedgerIndex
from clinical_scd2.publish.soundness import checked_versions
from clinical_scd2.publish.summary import StaleKey, Summary
from clinical_scd2.stages.attempt import Trial
from clinical_scd2.stages.middle import standing
from clinical_scd2.wording.summary import STALE_KEYS_LISTED

_COUNTED = {
    "inserted": INSERTING,
    "expired": EXPIRING,
    "restated": (RESTATE,),
    "withdrawn": (WITHDRAW,),
    "refreshed": (REFRESH,),
}


def review(trial: Trial, request: Request) -> Summary:
    plan = trial.plan
    replayed = standing(trial) if plan.is_idle else trial.output("build_source")
    # A question that was answered, and is open all the same, is asked anew.
    answered = [each.id for commit in trial.index.commits[trial.published.sequence :] for each in commit.answers]
    known = set(plan.publication.open_questions if plan.publication else ()).difference(plan.raised_before, answered)
    summary = Summary(
        trial.store.config,
        trial.index,
        plan.commit,
        [*replayed.findings, *plan.findings, *_sightings(trial.index, request, plan.now)],
        open_questions=replayed.open_questions,
        new_questions=[question for question in replayed.open_questions if question.id not in known],
        dry_run=request.dry_run,
    )
    if plan.is_idle:
        return summary

    totals, pinned = _totals(trial), _pinned_rows(trial)
    counts = {name: totals[name] or 0 for name in _COUNTED}
    summary.counts = counts | {
        "studies_changed": totals["studies"],
        "unchanged": pinned - counts["expired"] - counts["restated"] - counts["withdrawn"],
        "versions": pinned + counts["inserted"] - counts["withdrawn"],
    }
    summary.net_change = {
        name: totals[f"net{at}"] or zero_of(kind) for at, (name, kind) in enumerate(trial.index.additive.items())
    }
    summary.opened = pinned if plan.scope.opening else 0
    if totals["studies"]:
        summary.versions = checked_versions(trial)
        if trial.store.config.history in plan.versions and (
            totals["corrected"] or totals["earliest"] < _last_day(trial)
        ):
            summary.restated_from = totals["earliest"]
            summary.stale_keys = _stale_keys(trial) if trial.store.config.gold else []
    return summary


def _sightings(index: LedgerIndex, request: Request, now: dt.datetime) -> list[Finding]:
    if not index.states or request.command in ("answer", "close", "reopen"):
        return []
    first, last = index.states[0], index.last_seen
    if request.command == "run" and index.is_live:  # a run with nothing new leaves no trace in the ledger
        last = max(last, request.date or index.config.day_of(now))
    code = "first_adopted" if first.origin == "adopted" else "first_seen"
    return [noted(code, day=first.date, baseline=index.baseline), noted("last_seen", day=last)]


def _last_day(trial: Trial) -> dt.date:
    """The last day that the published history had any input for."""
    published = trial.published
    return max([published.last_seen, *(each.date for each in published.workbooks)]) if published.states else dt.date.max


def _stale_keys(trial: Trial) -> list[StaleKey]:
    stale = trial.frame("detect_changes").where(has_action(WITHDRAW, *EXPIRING))
    versions = stale.select(
        *[side("hist", name).alias(name) for name in (*trial.keys, START)], has_action(WITHDRAW).alias("_scd2_gone")
    )
    key = surrogate_key(trial.keys, trial.index.baseline)
    rows = versions.select(key_texts(trial.index.key_types), START, key, "_scd2_gone").take(STALE_KEYS_LISTED + 1)
    return sorted(StaleKey(tuple(study), *rest) for study, *rest in rows)


def _pinned_rows(trial: Trial) -> int:
    plan = trial.plan
    if trial.scope.opening:
        return trial.index.master_spans[0].rows
    is_receipted = plan.publication and "history" not in plan.outdated
    return (plan.publication and is_receipted and plan.publication.history_rows) or trial.historical_df.count()


def _totals(trial: Trial) -> Row:
    study = F.struct(*[F.coalesce(side("new", key), side("hist", key)) for key in trial.keys])

    def active_amount(alias: str, name: str, kind: str) -> Column:
        amount = F.when(side(alias, ACTIVE) == 1, converted(side(alias, name), kind, sum_type(kind)))
        return try_cast(F.coalesce(F.try_sum(amount), F.lit(0)), sum_type(kind))

    measures = {name: F.count_if(has_action(*counted)) for name, counted in _COUNTED.items()} | {
        "corrected": F.count_if(has_action(RESTATE, WITHDRAW) | (has_action(*EXPIRING) & (side("hist", ACTIVE) == 0))),
        "studies": F.count_distinct(F.when(~has_action(REFRESH), study)),
        "earliest": F.min(actions.changed_on(trial.index.compared, trial.layout)),
    }
    for at, (name, kind) in enumerate(trial.index.additive.items()):
        measures[f"net{at}"] = active_amount("new", name, kind) - active_amount("hist", name, kind)
    decided_df = trial.frame("detect_changes")
    return decided_df.agg(*[measure.alias(name) for name, measure in measures.items()]).collect()[0]
