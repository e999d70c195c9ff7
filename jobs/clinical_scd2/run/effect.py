"""Counts and describes what a trial would do to the history, before anything is written."""

import datetime as dt
from collections.abc import Iterator
from functools import cached_property

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from clinical_scd2.compare.actions import EXPIRING, INSERTING, REFRESH, RESTATE, WITHDRAW, changed_on, has_action
from clinical_scd2.compare.pairs import side
from clinical_scd2.compare.soundness import violation
from clinical_scd2.core.findings import Finding, noted
from clinical_scd2.core.types import is_numeric, sum_type, zero_of
from clinical_scd2.frames.building import among
from clinical_scd2.frames.columns import ACTIVE, END, START, col, cols, null_of
from clinical_scd2.frames.conversion import any_as_text, as_text, converted, try_cast
from clinical_scd2.frames.gold import surrogate_key
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.intake.request import AnswerCommand, CloseCommand, Command, ReopenCommand, Request, RunCommand
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit
from clinical_scd2.queries.status import is_table_refused, staleness
from clinical_scd2.run.cell_checks import CellInspector
from clinical_scd2.run.plan import CellReport
from clinical_scd2.run.scope import dated_rates
from clinical_scd2.run.steps import FATE, RECORD, steps_of
from clinical_scd2.run.summary import STALE_KEYS_LISTED, VERSIONS_SHOWN, ShownVersion, StaleKey, Summary
from clinical_scd2.run.trial import Trial

_COUNTED = {
    "inserted": INSERTING,
    "expired": EXPIRING,
    "restated": (RESTATE,),
    "withdrawn": (WITHDRAW,),
    "refreshed": (REFRESH,),
}
_CHANGE, _FAULT, _WRITTEN, _GOES = "_scd2_change", "_scd2_fault", "_scd2_written", "_scd2_goes"


class Effect:
    """A trial's steps, and the figures about them that the checks and the summary share."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.steps, self.cells = steps_of(trial)

    @cached_property
    def totals(self) -> Row:
        """Return the number of each action, the changed `studies`, the `earliest` changed day, and each net amount."""
        index = self.trial.index
        study = F.concat_ws("\x1f", *[any_as_text(_key(key), kind) for key, kind in index.key_types.items()])

        def active_amount(alias: str, name: str, kind: str) -> Column:
            amount = F.when(side(alias, ACTIVE) == 1, converted(side(alias, name), kind, sum_type(kind)))
            return try_cast(F.coalesce(F.try_sum(amount), F.lit(0)), sum_type(kind))

        is_corrected = has_action(RESTATE, WITHDRAW) | (has_action(*EXPIRING) & (side("hist", ACTIVE) == 0))
        measures = {name: F.count_if(has_action(*counted)) for name, counted in _COUNTED.items()} | {
            "corrected": F.count_if(is_corrected),
            "studies": F.count_distinct(F.when(~has_action(REFRESH), study)),
            "earliest": F.min(changed_on(index.compared, self.trial.layout, self.trial.axis)),
        }
        for at, (name, kind) in enumerate(index.additive.items()):
            measures[f"net{at}"] = active_amount("new", name, kind) - active_amount("hist", name, kind)
        return self.steps.actions_df.agg(*[measure.alias(name) for name, measure in measures.items()]).collect()[0]

    @cached_property
    def changed_versions(self) -> list[ShownVersion]:
        """Return the first versions of the changed studies, both those to be and those that go. Unsound ones lead."""
        trial, steps, keys = self.trial, self.steps, self.trial.keys
        if not self.totals["studies"]:
            return []
        axis, grain = trial.axis, trial.index.grain
        shown = [*keys, *trial.index.compared, axis.start, axis.end]
        needed = list(dict.fromkeys([*shown, END]))

        def readable(name: str) -> Column:
            if name in axis.bounds:
                return as_text(col(name), trial.layout[name]).alias(name)
            return col(name) if is_numeric(trial.layout[name]) else col(name).cast("string").alias(name)

        records = steps.packed_records("expired", "new", "withdrawn")
        written = records.select(
            *[side(RECORD, name).alias(name) for name in (*needed, ACTIVE)], F.col(FATE).alias(_CHANGE)
        )
        studies = steps.actions_df.where(~has_action(REFRESH)).select(*[_key(key).alias(key) for key in keys])
        stored = among(steps.historical_df.where(trial.may_be_touched), studies, keys, trial.touched_rows)
        stored = stored.select(*cols(needed), ACTIVE, null_of("string").alias(_CHANGE))
        versions = _laid_over(written.union(stored), trial).select(*map(readable, shown), _CHANGE, _FAULT)
        first = versions.orderBy(F.col(_FAULT).isNull(), *cols(keys), axis.start, F.col(_CHANGE) != "was")

        def on_clock(text: str) -> str:
            return text and grain.text(grain.read(text))

        return [
            ShownVersion(row[: len(keys)], row[len(keys) : -4], on_clock(row[-4]), on_clock(row[-3]), *row[-2:])
            for row in first.take(VERSIONS_SHOWN + 1)
        ]

    def summary(self, request: Request) -> Summary:
        trial, totals, pinned = self.trial, self.totals, self._pinned_rows()
        summary = _summary(trial, request, self.cells)
        counts = {name: totals[name] or 0 for name in _COUNTED}
        summary.counts = counts | {
            "studies_changed": totals["studies"],
            "unchanged": pinned - counts["expired"] - counts["restated"] - counts["withdrawn"],
            "versions": pinned + counts["inserted"] - counts["withdrawn"],
        }
        for at, (name, kind) in enumerate(trial.index.additive.items()):
            summary.net_change[name] = totals[f"net{at}"] or zero_of(kind)
        summary.opened = pinned if trial.scope.opening else 0
        summary.versions = self.changed_versions
        is_change = totals["studies"] and trial.config.history in trial.plan.versions
        if is_change and (totals["corrected"] or totals["earliest"] < _last_day(trial.published)):
            summary.restated_from = totals["earliest"]
            summary.stale_keys = self._stale_keys() if trial.config.gold else []
        return summary

    def _stale_keys(self) -> list[StaleKey]:
        keys, index, axis = self.trial.keys, self.trial.index, self.trial.axis
        stale = self.steps.actions_df.where(has_action(WITHDRAW, *EXPIRING))
        versions = stale.select(
            *[side("hist", name).alias(name) for name in (*keys, *axis.starts)], has_action(WITHDRAW).alias(_GOES)
        )
        rows = versions.select(key_texts(index.key_types), START, surrogate_key(keys, index.baseline, axis), _GOES)
        return sorted(StaleKey(tuple(study), *rest) for study, *rest in rows.take(STALE_KEYS_LISTED + 1))

    def _pinned_rows(self) -> int:
        plan = self.trial.plan
        if plan.scope.opening:
            return self.trial.index.master_spans[0].rows
        recorded = plan.publication.history_rows if plan.publication and "history" not in plan.outdated else None
        return recorded or self.steps.historical_df.count()


def idle_summary(trial: Trial, request: Request) -> Summary:
    """Return the summary of a run with nothing new, which repeats the open questions and the waiting edits."""
    inspector = CellInspector(trial)
    if trial.scope.rows:
        for cell, result in trial.replay.replayed_cells():
            inspector.add(cell, result)
    return _summary(trial, request, inspector.report())


def _summary(trial: Trial, request: Request, cells: CellReport) -> Summary:
    plan = trial.plan
    # A question that was answered, and is open all the same, is asked anew.
    unpublished = trial.index.commits[trial.published.sequence :]
    answered = [answer.id for commit in unpublished for answer in commit.answers]
    known = set(plan.publication.open_questions if plan.publication else ()).difference(plan.raised_before, answered)
    return Summary(
        trial.config,
        trial.index,
        plan.commit,
        [*cells.findings, *plan.findings, *_new_rates(trial), *_master_seen(trial, request.command)],
        open_questions=cells.open_questions,
        new_questions=[question for question in cells.open_questions if question.id not in known],
        new_submissions=[each for each in trial.index.waiting if _is_news(each.commit, trial, request)],
        dry_run=request.dry_run,
    )


def _is_news(commit: Commit, trial: Trial, request: Request) -> bool:
    """Tell whether a commit is this run's, also from an earlier try, or that of a run that was killed."""
    return commit.sequence > trial.published.sequence or commit.run_id == request.run_id


def _new_rates(trial: Trial) -> Iterator[Finding]:
    for column, day, rates in sorted(
        dated_rates(trial.index) - dated_rates(trial.published), key=lambda each: each[:2]
    ):
        yield noted(
            "revalued", column=column, day=day, rates=[f"{rate.name} ({rate.studies:,} studies)" for rate in rates]
        )


def _master_seen(trial: Trial, command: Command) -> list[Finding]:
    index, config = trial.index, trial.config
    if not index.states or isinstance(command, AnswerCommand | CloseCommand | ReopenCommand):
        return []
    first, last, stale = index.states[0], index.last_seen, []
    if isinstance(command, RunCommand):
        run_date = command.date or config.day_of(trial.plan.now)
        # A run that reads an unchanged table leaves no trace in the ledger.
        if index.is_live and not is_table_refused(config, trial.plan.findings):
            last = max(last, run_date)
        stale = staleness(last, (run_date - last).days, config.max_master_age_days)
    code = "first_adopted" if first.origin == "adopted" else "first_seen"
    return [noted(code, day=first.date, baseline=index.baseline), noted("last_seen", day=last), *stale]


def _last_day(published: LedgerIndex) -> dt.date:
    """Return the last day that the published history had any input for."""
    return max([published.last_seen, *(save.date for save in published.workbooks)]) if published.states else dt.date.max


def _key(name: str) -> Column:
    return F.coalesce(side("new", name), side("hist", name))


def _laid_over(rows: DataFrame, trial: Trial) -> DataFrame:
    """Lay the written rows over the stored ones. A stored row that is restated stays in sight as `was`."""
    change = F.col(_CHANGE)
    written = Timeline([*trial.keys, trial.axis.start], _CHANGE).following(
        _CHANGE
    )  # a stored row has no change, and comes first
    is_hidden = change.isNull() & F.coalesce(F.col(_WRITTEN) != "new", F.lit(False))
    outcome = F.coalesce(change, F.when(F.col(_WRITTEN).isNotNull(), "was"), F.lit(""))
    laid = rows.withColumn(_WRITTEN, written).where(~is_hidden).withColumn(_CHANGE, outcome)
    fault = violation([*trial.keys, _GOES], trial.index.compared, trial.index.columns, trial.axis)
    return laid.withColumn(_GOES, change.isin("was", "withdrawn")).withColumn(_FAULT, F.when(~F.col(_GOES), fault))
