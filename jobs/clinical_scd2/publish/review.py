"""Before anything is written: checks the changed studies' versions against rule 2, and describes the change."""

import datetime as dt
from decimal import Decimal

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from clinical_scd2.compare import pairs as detect
from clinical_scd2.compare.pairs import side
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.text import counted, key_text
from clinical_scd2.core.types import is_numeric, sum_type
from clinical_scd2.frames.columns import ACTIVE, END, METADATA, START, col, cols
from clinical_scd2.frames.gold import key_name, surrogate_key
from clinical_scd2.frames.invariants import violation
from clinical_scd2.frames.joins import union_all
from clinical_scd2.publish.summary import Summary
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.storage.tables import DELETE
from clinical_scd2.wording.tabular import table_lines

VERSIONS_SHOWN = 60
_CHANGE, _FAULT, _KEY = "_scd2_change", "_scd2_fault", "_scd2_key"


def review(attempt: Attempt, summary: Summary, run_date: dt.date) -> None:
    """Adds the counts, the net changes and the changed studies' versions to `summary`."""
    totals = _totals(attempt)
    counts = {name: totals[name] or 0 for name in ("inserted", "expired", "restated", "withdrawn", "refreshed")}
    pinned = attempt.finished("preserve").counts["pinned"]
    summary.counts = counts | {
        "studies_changed": totals["studies"],
        "unchanged": pinned - counts["expired"] - counts["restated"] - counts["withdrawn"],
        "versions": pinned + counts["inserted"] - counts["withdrawn"],
    }
    summary.net_change = {name: totals[f"net{at}"] or Decimal(0) for at, name in enumerate(_additive(attempt))}
    if attempt.scope.opening:
        summary.changes.append(f"Opened {counted(pinned, 'study', 'studies')} on {attempt.manifest.baseline}.")
    done = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "no version changed"
    studies = counted(totals["studies"], "study", "studies")
    summary.changes.append(
        f"{studies} changed: {done}. The history has {counted(summary.counts['versions'], 'version')}."
    )
    if not totals["studies"]:
        return
    summary.changes += [f"Net change of {name}: {net:+,f}" for name, net in summary.net_change.items()]

    rows = _checked_versions(attempt)
    summary.versions = list(table_lines(_headers(attempt), [row[:-2] for row in rows[:VERSIONS_SHOWN]]))
    if len(rows) > VERSIONS_SHOWN:
        summary.versions.append("... and more: see `scd2 show`.")
    is_correction = totals["corrected"] or totals["earliest"] < run_date
    if is_correction and attempt.store.spec.history in attempt.plan.versions:
        summary.changes.append(f"The past is restated from {totals['earliest']}.")
        summary.notes += _affected_keys(attempt, rows, counts["expired"] + counts["withdrawn"])


def _additive(attempt: Attempt) -> dict[str, str]:
    columns = attempt.manifest.columns
    return {name: columns[name] for name in attempt.store.spec.additive_cols if is_numeric(columns.get(name, ""))}


def _totals(attempt: Attempt) -> Row:
    compare_cols, types = attempt.compare_cols, attempt.manifest.columns | METADATA
    is_changed, carried = detect.is_changed(compare_cols, types), detect.carries_on(compare_cols, types)
    has_stored = F.col("hist").isNotNull()
    is_succeeded = has_stored & ~carried & (side("hist", START) < side("new", START))
    is_inserted = detect.is_version() & (~has_stored | is_succeeded)
    is_expired = is_succeeded | (carried & (side("new", END) < side("hist", END)))
    is_restated = is_changed & has_stored & detect.is_version() & ~is_expired
    changed_on = F.when(carried, F.least(side("new", END), side("hist", END))).otherwise(
        F.coalesce(side("new", START), side("hist", START))
    )
    study = F.struct(*[F.coalesce(side("new", key), side("hist", key)) for key in attempt.keys])

    def active_amount(alias: str, name: str, kind: str) -> Column:
        amount = F.when(side(alias, ACTIVE) == 1, side(alias, name).cast("string").try_cast(sum_type(kind)))
        return F.coalesce(F.try_sum(amount), F.lit(0)).try_cast(sum_type(kind))

    measures = {
        "inserted": F.count_if(is_inserted),
        "expired": F.count_if(is_expired),
        "restated": F.count_if(is_restated),
        "withdrawn": F.count_if(detect.is_withdrawn()),
        "refreshed": F.count_if(~is_changed),
        "corrected": F.count_if(is_restated | detect.is_withdrawn() | (is_expired & (side("hist", ACTIVE) == 0))),
        "studies": F.count_distinct(F.when(is_changed, study)),
        "earliest": F.min(F.when(is_changed, changed_on)),
    }
    for at, (name, kind) in enumerate(_additive(attempt).items()):
        measures[f"net{at}"] = active_amount("new", name, kind) - active_amount("hist", name, kind)
    differing = attempt.read("detect_changes", "differing_df")
    return differing.agg(*[measure.alias(name) for name, measure in measures.items()]).collect()[0]


def _headers(attempt: Attempt) -> list[str]:
    return [*attempt.keys, *attempt.compare_cols, "from", "until", "change"]


def _checked_versions(attempt: Attempt) -> list[Row]:
    """The first versions of the changed studies as they will be, and those that go. Raises if any breaks rule 2."""
    keys, compare_cols = attempt.keys, attempt.compare_cols
    shown = [*keys, *compare_cols, START, END]

    def marked(df: DataFrame, change: str | None) -> DataFrame:
        return df.select(*cols(shown), ACTIVE, F.lit(change).cast("string").alias(_CHANGE))

    withdrawn = attempt.read("preserve", "exceptions").where(DELETE)
    written = union_all(
        [
            marked(attempt.read("expire", "expired_records"), "expired"),
            marked(attempt.read("insert", "new_records"), "new"),
            marked(withdrawn, "withdrawn"),
        ]
    )
    rows = written.unionByName(marked(attempt.versions_of(written.select(*cols(keys))), None))
    versions = _with_outcomes(rows, attempt)
    values = [_shown(name, attempt) for name in shown]
    listed = versions.orderBy(F.col(_FAULT).isNull(), *cols(keys), START, F.col(_CHANGE) != "was").select(
        *values, _CHANGE, _FAULT, surrogate_key(keys, attempt.manifest.baseline).alias(_KEY)
    )
    found = listed.take(VERSIONS_SHOWN + 1)
    if found and found[0][_FAULT]:
        study, start = key_text(found[0][: len(keys)]), found[0][START]
        raise Scd2Error(
            f'Nothing was published: the version of "{study}" from {start} is unsound, as {found[0][_FAULT]}. '
            "Run `scd2 verify` and `scd2 rebuild`."
        )
    return found


def _with_outcomes(rows: DataFrame, attempt: Attempt) -> DataFrame:
    """Lays the written rows over the stored ones. A stored row that is restated stays in sight as `was`."""
    change = F.col(_CHANGE)
    written = F.max(change).over(Window.partitionBy(*cols(attempt.keys)).orderBy(START).rangeBetween(0, 0))
    laid = rows.withColumn("_scd2_written", written)
    is_hidden = change.isNull() & F.coalesce(F.col("_scd2_written") != "new", F.lit(False))
    outcome = F.coalesce(change, F.when(F.col("_scd2_written").isNotNull(), "was"), F.lit(""))
    outcomes = (
        laid.where(~is_hidden).withColumns({_CHANGE: outcome}).withColumn("_scd2_goes", change.isin("was", "withdrawn"))
    )
    fault = violation([*attempt.keys, "_scd2_goes"], attempt.compare_cols, attempt.manifest.columns)
    return outcomes.withColumn(_FAULT, F.when(~F.col("_scd2_goes"), fault))


def _shown(name: str, attempt: Attempt) -> Column:
    value = col(name)
    return value if is_numeric(attempt.manifest.columns.get(name, "")) else value.cast("string").alias(name)


def _affected_keys(attempt: Attempt, rows: list[Row], count: int) -> list[str]:
    """Facts that were given these surrogate keys may now belong to another version."""
    size = len(attempt.keys)
    verbs = {"withdrawn": "removed", "expired": "split or shortened"}
    lines = [
        f'  {row[_KEY]}  "{key_text(row[:size])}" from {row[START]}: {verbs[row[_CHANGE]]}'
        for row in rows
        if row[_CHANGE] in verbs
    ]
    if count > len(lines):
        lines.append(f"  ... and {count - len(lines):,} more.")
    return [f"Look up facts with these values of {key_name(attempt.store.spec)} again:", *lines] if count else []
