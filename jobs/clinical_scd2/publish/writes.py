"""The only writes: the ledger's commit, then the history, the tables derived from it, and the receipt."""

import datetime as dt
import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.tables import odd_columns, odd_rows
from clinical_scd2.frames.columns import START
from clinical_scd2.frames.gold import gold_records, key_name, with_surrogate_key
from clinical_scd2.frames.joins import union_all
from clinical_scd2.ledger.records import Receipt
from clinical_scd2.publish.summary import Summary
from clinical_scd2.replay.log import change_log
from clinical_scd2.replay.replay import Replay
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.middle import final_scd2_df
from clinical_scd2.stages.snapshot import gold_settings
from clinical_scd2.storage.tables import DELETE, TARGET, MergeSource
from clinical_scd2.wording.summary import WRITES

log = logging.getLogger(__name__)
COMPACT_EVERY = 16  # commits of the ledger
_FEW_CHANGES = 250_000  # ledger rows. Each may bring several wide rows, and a hash join cannot spill them


def is_current(attempt: Attempt) -> bool:
    """No other run has moved the ledger or an output since the snapshot."""
    store, plan = attempt.store, attempt.plan
    if store.ledger.records().manifest.sequence != len(plan.commits):
        return False
    return _versions(attempt, written=set()) is not None


def commit_ledger(attempt: Attempt) -> bool:
    """The commit point. From here on any run would publish the same history. False if another run came first."""
    plan = attempt.plan
    return plan.commit is None or attempt.store.ledger.commit(plan.commit, plan.commits, attempt.batches.staged())


def changes_history(attempt: Attempt, summary: Summary) -> bool:
    return _is_written_whole(attempt) or any(summary.counts[name] for name in WRITES)


def write_outputs(attempt: Attempt, summary: Summary) -> dict[str, int] | None:
    """Brings the history, gold and log up to the ledger. Gives their versions, unless another writer came between."""
    store, plan, history = attempt.store, attempt.plan, attempt.store.spec.history
    written = {"history"} if changes_history(attempt, summary) else set()
    pinned = None if "history" in plan.damaged else plan.versions.get(history)
    store.label_history(attempt.manifest)
    if _is_written_whole(attempt):
        store.write_whole("history", final_scd2_df(attempt), attempt.manifest, pinned)
        store.label_history(attempt.manifest)
    elif written:
        store.tables.merge(history, _for_merge(attempt, _changes(attempt)), [*attempt.keys, START], pinned)
    if store.spec.gold and _refresh_gold(attempt, has_changes=bool(written)):
        written.add("gold")
    if store.spec.log and _refresh_log(attempt):
        written.add("log")
    return _versions(attempt, written)


def add_receipt(attempt: Attempt, summary: Summary, versions: dict[str, int], run_id: str) -> None:
    plan, sequence = attempt.plan, attempt.manifest.sequence
    if versions == plan.versions and not plan.outdated and plan.receipt and plan.receipt.sequence == sequence:
        return
    receipt = Receipt(
        sequence=sequence,
        at=dt.datetime.now(dt.UTC),
        run_id=run_id,
        versions=versions,
        gold_settings=gold_settings(attempt.store.spec),
        counts=summary.counts if changes_history(attempt, summary) else {},
        history_rows=summary.counts["versions"],
        watched_batches=attempt.output("build_source").watched_batches,
        open_questions=[question.id for question in summary.open_questions],
        raised=[question.id for question in summary.new_questions],
        outbox_behind=attempt.told if any(each.code == "outbox_unwritable" for each in summary.findings) else None,
    )
    attempt.store.ledger.add_receipt(receipt)


def compact(attempt: Attempt) -> None:
    """Joins small files now and then. It changes no row, and deletes no file that time travel needs."""
    if attempt.plan.commit and attempt.manifest.sequence % COMPACT_EVERY == 0:
        log.info("Compacting small files ...")
        for name in (attempt.store.ledger.name, *attempt.store.outputs.values()):
            attempt.store.tables.compact(name)


def _is_written_whole(attempt: Attempt) -> bool:
    return attempt.plan.rewrite or attempt.store.spec.history not in attempt.plan.versions


def _changes(attempt: Attempt) -> DataFrame:
    """How `final_scd2_df` differs from the pinned history."""
    written = attempt.frame("expire").unionByName(attempt.frame("insert"))
    return written.withColumn(DELETE, F.lit(False)).unionByName(attempt.frame("preserve"))


def _for_merge(attempt: Attempt, changes_df: DataFrame) -> MergeSource:
    scope = attempt.scope
    return MergeSource(changes_df, attempt.may_be_touched(TARGET), not scope.everything and scope.rows <= _FEW_CHANGES)


def _refresh_gold(attempt: Attempt, *, has_changes: bool) -> bool:
    store, spec, baseline = attempt.store, attempt.store.spec, attempt.manifest.baseline
    is_outdated = "gold" in attempt.plan.outdated or "history" in attempt.plan.outdated
    if is_outdated or attempt.scope.everything:
        gold_df = gold_records(store.tables.read(spec.history), spec, baseline)
        return _write_whole(attempt, "gold", gold_df, surely=is_outdated or has_changes)
    if has_changes:
        changes = with_surrogate_key(_changes(attempt), spec, baseline)
        gold = store.outputs["gold"]
        store.tables.merge(gold, _for_merge(attempt, changes), [key_name(spec)], attempt.plan.versions[gold])
    return has_changes


def _refresh_log(attempt: Attempt) -> bool:
    store, plan, scope = attempt.store, attempt.plan, attempt.scope
    has_news = plan.receipt is None or plan.receipt.sequence != attempt.manifest.sequence
    if "log" in plan.outdated or scope.everything or attempt.published.rules != attempt.manifest.rules:
        log_df = change_log(Replay(attempt.manifest, attempt.batches))
        return _write_whole(attempt, "log", log_df, surely=has_news or "log" in plan.outdated)
    if not has_news or not scope.rows:
        return False
    old = attempt.touched_studies.distinct().withColumn(DELETE, F.lit(True))
    changes = union_all([change_log(attempt.replay).withColumn(DELETE, F.lit(False)), old])
    saved = attempt.workspace.read(attempt.workspace.save("log", changes))  # a MERGE reads its source three times
    store.tables.swap_rows(store.outputs["log"], _for_merge(attempt, saved), attempt.keys)
    return True


def _write_whole(attempt: Attempt, setting: str, df: DataFrame, *, surely: bool) -> bool:
    """Unless `surely`, only if the table differs, so that a rebuild of sound tables commits nothing."""
    store = attempt.store
    if not surely:
        stored = store.tables.read(store.outputs[setting])
        if not odd_columns(stored, df) and odd_rows(stored, df, attempt.keys).isEmpty():
            return False
    store.write_whole(setting, df, attempt.manifest)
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
