"""The only writes: the ledger's commit, then the history, the tables derived from it, and the receipt."""

import datetime as dt
import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare import actions as records
from clinical_scd2.frames.columns import START, cols
from clinical_scd2.frames.gold import gold_records, key_name, with_surrogate_key
from clinical_scd2.frames.joins import broadcast_if_small, union_all
from clinical_scd2.ledger.records import Receipt
from clinical_scd2.publish.summary import Summary
from clinical_scd2.replay.log import change_log
from clinical_scd2.replay.replay import Replay
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.snapshot import gold_settings
from clinical_scd2.storage.tables import DELETE, TARGET

log = logging.getLogger(__name__)
COMPACT_EVERY = 16  # commits of the ledger
_WRITES = ("inserted", "expired", "restated", "withdrawn", "refreshed")


def is_current(attempt: Attempt) -> bool:
    """No other run has moved the ledger or an output since the snapshot."""
    store, plan = attempt.store, attempt.plan
    if store.records().manifest.sequence != len(plan.commits):
        return False
    return _versions(attempt, written=set()) is not None


def commit_ledger(attempt: Attempt) -> bool:
    """The commit point. From here on any run would publish the same history. False if another run came first."""
    plan, commit = attempt.plan, attempt.plan.commit
    if commit is None:
        return True
    commit.at = max([dt.datetime.now(dt.UTC), *(last.at + dt.timedelta(microseconds=1) for last in plan.commits[-1:])])
    return attempt.store.ledger.commit(commit, plan.pending.frames(attempt.store, attempt.workspace, with_bytes=True))


def write_outputs(attempt: Attempt, summary: Summary, run_id: str) -> bool:
    """Brings the history, gold and log up to the ledger. False if another writer came between."""
    store, plan = attempt.store, attempt.plan
    has_changes = any(summary.counts[name] for name in _WRITES)
    written = set()
    if plan.rewrite or store.spec.history not in plan.versions:
        store.write_whole("history", _final_scd2_df(attempt), attempt.manifest)
        written.add("history")
    elif has_changes:
        store.tables.merge(
            store.spec.history, _changes(attempt), [*attempt.keys, START], attempt.may_be_touched(TARGET)
        )
        written.add("history")
    summary.published = bool(written)
    if store.spec.gold and _refresh_gold(attempt, has_changes=bool(written)):
        written.add("gold")
    if store.spec.log and _refresh_log(attempt):
        written.add("log")

    versions = _versions(attempt, written)
    if versions is None:
        return False
    if written or plan.outdated or plan.receipt is None or plan.receipt.sequence != attempt.manifest.sequence:
        source = attempt.finished("build_source")
        receipt = Receipt(
            sequence=attempt.manifest.sequence,
            at=dt.datetime.now(dt.UTC),
            run_id=run_id,
            versions=versions,
            gold_settings=gold_settings(store.spec),
            counts=summary.counts if summary.published else {},
            waiting=source.waiting,
            waiting_batches=source.waiting_batches,
        )
        store.ledger.add_receipt(receipt)
    return True


def compact(attempt: Attempt) -> None:
    """Joins small files now and then. It changes no row, and deletes no file that time travel needs."""
    if attempt.plan.commit and attempt.manifest.sequence % COMPACT_EVERY == 0:
        log.info("Compacting small files ...")
        for name in (attempt.store.ledger.name, *attempt.store.outputs.values()):
            attempt.store.tables.compact(name)


def _changes(attempt: Attempt) -> DataFrame:
    """How `final_scd2_df` differs from the pinned history."""
    written = attempt.read("expire", "expired_records").unionByName(attempt.read("insert", "new_records"))
    return union_all([written.withColumn(DELETE, F.lit(False)), attempt.read("preserve", "exceptions")])


def _final_scd2_df(attempt: Attempt) -> DataFrame:
    superseded = _changes(attempt).select(*cols(attempt.keys), START)
    superseded = superseded if attempt.scope.everything else broadcast_if_small(superseded, 2 * attempt.scope.rows)
    refreshed = attempt.read("preserve", "exceptions").where(~F.col(DELETE)).drop(DELETE)
    unchanged = records.unchanged_records(attempt.historical_df, superseded, refreshed, attempt.keys)
    return records.final_records(
        unchanged, attempt.read("expire", "expired_records"), attempt.read("insert", "new_records")
    )


def _refresh_gold(attempt: Attempt, *, has_changes: bool) -> bool:
    store, spec, baseline = attempt.store, attempt.store.spec, attempt.manifest.baseline
    if (
        "gold" in attempt.plan.outdated
        or "history" in attempt.plan.outdated
        or (has_changes and attempt.scope.everything)
    ):
        store.write_whole("gold", gold_records(store.tables.read(spec.history), spec, baseline), attempt.manifest)
        return True
    if has_changes:
        changes = with_surrogate_key(_changes(attempt), spec, baseline)
        store.tables.merge(store.outputs["gold"], changes, [key_name(spec)], attempt.may_be_touched(TARGET))
    return has_changes


def _refresh_log(attempt: Attempt) -> bool:
    store, plan, scope = attempt.store, attempt.plan, attempt.scope
    has_news = plan.receipt is None or plan.receipt.sequence != attempt.manifest.sequence
    if not has_news and "log" not in plan.outdated:
        return False
    replay = Replay(attempt.manifest, store.ledger.rows())
    # A state that is replaced or re-encoded can change entries of studies whose history stays as it is.
    if "log" in plan.outdated or scope.since is None:
        store.write_whole("log", change_log(replay), attempt.manifest)
    else:
        studies = replay.studies_in(scope.master_batches, scope.edit_batches).distinct()
        touched = Replay(attempt.manifest, replay.rows, lambda df: attempt.narrowed(df, studies))
        store.tables.swap_rows(store.outputs["log"], studies, change_log(touched))
    return True


def _versions(attempt: Attempt, written: set[str]) -> dict[str, int] | None:
    """The outputs' versions, unless one has a data commit since its pin besides this run's own."""
    tables, pinned, versions = attempt.store.tables, attempt.plan.versions, {}
    for setting, name in attempt.store.outputs.items():
        if not tables.exists(name):
            if name in pinned:
                return None
            continue
        versions[name], commits = tables.data_commits_after(name, pinned.get(name, -1))
        if commits > (setting in written):
            return None
    return versions
