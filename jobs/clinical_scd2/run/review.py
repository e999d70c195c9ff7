"""Before anything is written: counts and describes what the stages have decided."""

import datetime as dt

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from clinical_scd2.compare import actions
from clinical_scd2.compare.actions import EXPIRING, INSERTING, REFRESH, RESTATE, WITHDRAW, has_action
from clinical_scd2.compare.pairs import side
from clinical_scd2.compare.soundness import violation
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.findings import Finding, noted
from clinical_scd2.core.text import key_text
from clinical_scd2.core.types import is_numeric, sum_type, zero_of
from clinical_scd2.frames.building import broadcast_if_small, join_on
from clinical_scd2.frames.columns import ACTIVE, END, START, col, cols
from clinical_scd2.frames.conversion import converted, try_cast
from clinical_scd2.frames.gold import surrogate_key
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.run.steps import standing
from clinical_scd2.run.summary import ShownVersion, StaleKey, Summary
from clinical_scd2.run.trial import Trial
from clinical_scd2.storage.tables import DELETE
from clinical_scd2.wording.summary import STALE_KEYS_LISTED, VERSIONS_SHOWN

_COUNTED = {
    "inserted": INSERTING,
    "expired": EXPIRING,
    "restated": (RESTATE,),
    "withdrawn": (WITHDRAW,),
    "refreshed": (REFRESH,),
}
_CHANGE, _FAULT, _WRITTEN, _GOES = "_scd2_change", "_scd2_fault", "_scd2_written", "_scd2_goes"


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


def checked_versions(trial: Trial) -> list[ShownVersion]:
    """The first versions of the changed studies, with those that go. Raises if any is unsound."""
    keys, types = trial.keys, trial.layout
    shown = [*keys, *trial.index.compared, START, END]

    def marked(df: DataFrame, change: str | None) -> DataFrame:
        return df.select(*cols(shown), ACTIVE, F.lit(change).cast("string").alias(_CHANGE))

    def readable(name: str) -> Column:
        return col(name) if is_numeric(types[name]) else col(name).cast("string").alias(name)

    written = (
        marked(trial.frame("expire"), "expired")
        .union(marked(trial.frame("insert"), "new"))
        .union(marked(trial.frame("preserve").where(DELETE), "withdrawn"))
    )
    studies = written.select(*cols(keys))
    studies = studies if trial.scope.everything else broadcast_if_small(studies, trial.scope.rows)
    stored = join_on(trial.historical_df.where(trial.may_be_touched()), studies, keys, "left_semi")
    versions = _laid_over(written.union(marked(stored, None)), trial).select(*map(readable, shown), _CHANGE, _FAULT)
    rows = versions.orderBy(F.col(_FAULT).isNull(), *cols(keys), START, F.col(_CHANGE) != "was").take(
        VERSIONS_SHOWN + 1
    )
    found = [ShownVersion(row[: len(keys)], row[len(keys) : -4], *row[-4:-1]) for row in rows]
    if rows and rows[0][_FAULT]:
        raise Scd2Error(
            f'Nothing was published: the version of "{key_text(found[0].study)}" from {found[0].start} is unsound, '
            f"as {rows[0][_FAULT]}. Run `scd2 verify` and `scd2 rebuild`."
        )
    return found


def _laid_over(rows: DataFrame, trial: Trial) -> DataFrame:
    """Lays the written rows over the stored ones. A stored row that is restated stays in sight as `was`."""
    change = F.col(_CHANGE)
    written = F.max(change).over(Window.partitionBy(*cols(trial.keys)).orderBy(START).rangeBetween(0, 0))
    is_hidden = change.isNull() & F.coalesce(F.col(_WRITTEN) != "new", F.lit(False))
    outcome = F.coalesce(change, F.when(F.col(_WRITTEN).isNotNull(), "was"), F.lit(""))
    laid = rows.withColumn(_WRITTEN, written).where(~is_hidden).withColumn(_CHANGE, outcome)
    fault = violation([*trial.keys, _GOES], trial.index.compared, trial.index.columns)
    return laid.withColumn(_GOES, change.isin("was", "withdrawn")).withColumn(_FAULT, F.when(~F.col(_GOES), fault))
