"""Writes a trial that has passed its checks. Apart from a restore and upkeep, nothing else writes a table.

The ledger's commit comes first, and from there on any run would publish the same history. Then come the history, the
tables that are derived from it, and the publication, which records that they hold the ledger.
"""

import datetime as dt
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.soundness import odd_columns, odd_rows
from clinical_scd2.frames.building import union_all
from clinical_scd2.frames.gold import gold_records, key_name, with_surrogate_key
from clinical_scd2.frames.studies import may_be_one_of
from clinical_scd2.ledger.records import Publication
from clinical_scd2.ledger.store import Store
from clinical_scd2.replay.log import change_log
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.effect import Effect
from clinical_scd2.run.planning import gold_settings
from clinical_scd2.run.steps import FATE, RECORD, Scd2Result
from clinical_scd2.run.summary import WRITES, Summary
from clinical_scd2.run.trial import Trial
from clinical_scd2.storage.tables import DELETE, TARGET, MergeSource

_FEW_CHANGES = 250_000  # ledger rows. Each may bring several wide rows, and a hash join cannot spill them


def is_current(store: Store, trial: Trial) -> bool:
    """Tell whether no other run has moved the ledger or an output since the trial was planned."""
    is_same_ledger = store.ledger.records().index.sequence == len(trial.plan.commits)
    return is_same_ledger and _versions(store, trial, written=set()) is not None


def commit_ledger(store: Store, trial: Trial) -> bool:
    """Append the trial's commit. Return False if another run came first."""
    plan = trial.plan
    return plan.commit is None or store.ledger.commit(plan.commit, plan.commits, trial.batches.staged())


def changes_history(trial: Trial, summary: Summary) -> bool:
    return _is_written_whole(trial) or any(summary.counts[name] for name in WRITES)


def write_outputs(store: Store, effect: Effect, summary: Summary) -> dict[str, int] | None:
    """Bring the history, gold and log up to the ledger. Return their versions, unless another writer came between."""
    trial, plan, history = effect.trial, effect.trial.plan, store.config.history
    written = {"history"} if changes_history(trial, summary) else set()
    pinned = None if "history" in plan.damaged else plan.versions.get(history)
    store.label_history(trial.index)
    if _is_written_whole(trial):
        has_writes = any(summary.counts[name] for name in WRITES)  # a first load has none
        store.write_whole(
            "history", effect.steps.final_scd2_df if has_writes else effect.steps.historical_df, trial.index, pinned
        )
        store.label_history(trial.index)
    elif written:
        store.tables.merge(history, _for_merge(trial, _changes(effect.steps)), [*trial.keys, trial.axis.start], pinned)
    if store.config.gold and _refresh_gold(store, effect, has_changes=bool(written)):
        written.add("gold")
    if store.config.log and _refresh_log(store, trial):
        written.add("log")
    trial.batches.check_versions()  # a master that was made again meanwhile may have given these writes other rows
    return _versions(store, trial, written)


def add_publication(store: Store, effect: Effect, summary: Summary, versions: dict[str, int], run_id: str) -> None:
    trial, plan, sequence = effect.trial, effect.trial.plan, effect.trial.index.sequence
    if versions == plan.versions and not plan.outdated and plan.publication and plan.publication.sequence == sequence:
        return
    publication = Publication(
        sequence=sequence,
        at=dt.datetime.now(dt.UTC),
        run_id=run_id,
        versions=versions,
        gold_settings=gold_settings(store.config),
        counts=summary.counts if changes_history(trial, summary) else {},
        history_rows=summary.counts["versions"],
        watched_batches=effect.cells.watched_batches,
        open_questions=[question.id for question in summary.open_questions],
        raised=[question.id for question in summary.new_questions],
        outbox_behind=trial.told if any(each.code == "outbox_unwritable" for each in summary.findings) else None,
    )
    store.ledger.add_publication(publication)


def _is_written_whole(trial: Trial) -> bool:
    return trial.plan.rewrite or trial.config.history not in trial.plan.versions


def _changes(steps: Scd2Result) -> DataFrame:
    """Return the rows by which `final_scd2_df` differs from the stored history, so that a MERGE can write it."""
    records = steps.packed_records("expired", "new", "refreshed", "withdrawn")
    return records.select(F.inline(F.array(RECORD)), (F.col(FATE) == "withdrawn").alias(DELETE))


def _for_merge(trial: Trial, changes_df: DataFrame) -> MergeSource:
    are_few = not trial.scope.everything and trial.scope.rows <= _FEW_CHANGES
    studies = trial.scope.studies
    within = "true" if studies is None else may_be_one_of(trial.index.key_types, studies, TARGET)
    return MergeSource(changes_df, within, are_few, partial(trial.workspace.saved, "changes"))


def _refresh_gold(store: Store, effect: Effect, *, has_changes: bool) -> bool:
    trial, config, baseline = effect.trial, store.config, effect.trial.index.baseline
    is_outdated = "gold" in trial.plan.outdated or "history" in trial.plan.outdated
    if is_outdated or trial.scope.everything:
        gold_df = gold_records(store.tables.read(config.history), config, baseline, trial.axis)
        return _write_whole(store, trial, "gold", gold_df, surely=is_outdated or has_changes)
    if has_changes:
        changes = with_surrogate_key(_changes(effect.steps), config, baseline, trial.axis)
        gold = store.outputs["gold"]
        store.tables.merge(gold, _for_merge(trial, changes), [key_name(config)], trial.plan.versions[gold])
    return has_changes


def _refresh_log(store: Store, trial: Trial) -> bool:
    plan, scope = trial.plan, trial.scope
    has_news = plan.publication is None or plan.publication.sequence != trial.index.sequence
    if "log" in plan.outdated or scope.everything or trial.published.rules != trial.index.rules:
        log_df = change_log(Replay(trial.index, trial.batches))
        return _write_whole(store, trial, "log", log_df, surely=has_news or "log" in plan.outdated)
    if not has_news or not scope.rows:
        return False
    old = trial.touched_studies.distinct().withColumn(DELETE, F.lit(True))
    changes = union_all([change_log(trial.replay).withColumn(DELETE, F.lit(False)), old])
    saved = trial.workspace.saved("log", changes)  # a MERGE reads its source three times
    store.tables.swap_rows(store.outputs["log"], _for_merge(trial, saved), trial.keys)
    return True


def _write_whole(store: Store, trial: Trial, setting: str, df: DataFrame, *, surely: bool) -> bool:
    """Write a table whole, and tell if it was. Unless `surely`, it is left alone if it would not change."""
    if not surely:
        stored = store.tables.read(store.outputs[setting])
        if not odd_columns(stored, df) and odd_rows(stored, df, trial.keys).isEmpty():
            return False
    store.write_whole(setting, df, trial.index)
    return True


def _versions(store: Store, trial: Trial, written: set[str]) -> dict[str, int] | None:
    """Return the outputs' versions, or None if another writer has changed one since it was pinned."""
    tables, pinned, versions = store.tables, trial.plan.versions, {}
    for setting, name in store.outputs.items():
        if not tables.exists(name):
            if name in pinned:
                return None
            continue
        versions[name], commits = tables.data_commits_after(name, pinned.get(name, -1))
        if commits > (setting in written):
            return None
    return versions
