"""Before anything is written: counts and describes what the stages have decided."""

from decimal import Decimal

from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from clinical_scd2.compare import actions
from clinical_scd2.compare.actions import EXPIRING, INSERTING, REFRESH, RESTATE, WITHDRAW, has_action
from clinical_scd2.compare.pairs import side
from clinical_scd2.core.findings import Finding, noted
from clinical_scd2.core.types import is_numeric, sum_type
from clinical_scd2.frames.columns import ACTIVE
from clinical_scd2.frames.conversion import converted, try_cast
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.publish.soundness import checked_versions
from clinical_scd2.publish.summary import Summary
from clinical_scd2.stages.attempt import Attempt

_COUNTED = {
    "inserted": INSERTING,
    "expired": EXPIRING,
    "restated": (RESTATE,),
    "withdrawn": (WITHDRAW,),
    "refreshed": (REFRESH,),
}


def review(attempt: Attempt, request: Request) -> Summary:
    plan = attempt.plan
    standing = plan.receipt.standing if plan.receipt else []
    replayed = attempt.output("build_source").findings if plan.scope else standing
    findings = [*replayed, *plan.findings, *_first_seen(attempt.manifest)]
    summary = Summary(attempt.manifest, plan.commit or Inputs(), findings, request.dry_run)
    if plan.scope is None:
        return summary

    totals, pinned = _totals(attempt), _pinned_rows(attempt)
    counts = {name: totals[name] or 0 for name in _COUNTED}
    summary.counts = counts | {
        "studies_changed": totals["studies"],
        "unchanged": pinned - counts["expired"] - counts["restated"] - counts["withdrawn"],
        "versions": pinned + counts["inserted"] - counts["withdrawn"],
    }
    summary.net_change = {name: totals[f"net{at}"] or Decimal(0) for at, name in enumerate(_additive(attempt))}
    summary.opened = pinned if plan.scope.opening else 0
    if totals["studies"]:
        summary.versions = checked_versions(attempt)
        is_correction = totals["corrected"] or totals["earliest"] < (
            request.date or attempt.store.spec.day_of(plan.now)
        )
        if is_correction and attempt.store.spec.history in plan.versions:
            summary.restated_from = totals["earliest"]
    return summary


def _first_seen(manifest: Manifest) -> list[Finding]:
    return [
        noted(
            "first-adopted" if state.origin == "adopted" else "first-seen", day=state.date, baseline=manifest.baseline
        )
        for state in manifest.states[:1]
    ]


def _pinned_rows(attempt: Attempt) -> int:
    plan = attempt.plan
    if attempt.scope.opening:
        return attempt.manifest.master_spans[0].rows
    is_receipted = plan.receipt and "history" not in plan.outdated
    return (plan.receipt and is_receipted and plan.receipt.history_rows) or attempt.historical_df.count()


def _additive(attempt: Attempt) -> dict[str, str]:
    columns = attempt.manifest.columns
    return {name: columns[name] for name in attempt.store.spec.additive_cols if is_numeric(columns.get(name, ""))}


def _totals(attempt: Attempt) -> Row:
    study = F.struct(*[F.coalesce(side("new", key), side("hist", key)) for key in attempt.keys])

    def active_amount(alias: str, name: str, kind: str) -> Column:
        amount = F.when(side(alias, ACTIVE) == 1, converted(side(alias, name), kind, sum_type(kind)))
        return try_cast(F.coalesce(F.try_sum(amount), F.lit(0)), sum_type(kind))

    measures = {name: F.count_if(has_action(*counted)) for name, counted in _COUNTED.items()} | {
        "corrected": F.count_if(has_action(RESTATE, WITHDRAW) | (has_action(*EXPIRING) & (side("hist", ACTIVE) == 0))),
        "studies": F.count_distinct(F.when(~has_action(REFRESH), study)),
        "earliest": F.min(actions.changed_on(attempt.manifest.compared, attempt.layout)),
    }
    for at, (name, kind) in enumerate(_additive(attempt).items()):
        measures[f"net{at}"] = active_amount("new", name, kind) - active_amount("hist", name, kind)
    decided_df = attempt.frame("detect_changes")
    return decided_df.agg(*[measure.alias(name) for name, measure in measures.items()]).collect()[0]
