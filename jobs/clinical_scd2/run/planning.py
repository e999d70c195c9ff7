"""Plans a trial: pins the published tables, and decides which studies to replay and how to write them."""

import json
import re
from typing import NamedTuple

from clinical_scd2.compare.soundness import lacks_key, well_formed
from clinical_scd2.config.dimension import Config
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import noted
from clinical_scd2.frames.columns import types_of
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.intake import IntakeResult
from clinical_scd2.intake.request import CloseCommand, Command, RebuildCommand
from clinical_scd2.ledger.records import Commit, Publication
from clinical_scd2.ledger.store import PublishedFrom, Store, is_table_damaged
from clinical_scd2.ledger.table import Records
from clinical_scd2.run.plan import Plan
from clinical_scd2.run.scope import Scope, first_scope, scope_since
from clinical_scd2.run.trial import Trial
from clinical_scd2.storage.engines.base import beyond_sail, sail_handles

STUDIES_LISTED = 100
_EDITS_A_STUDY = 5
_SPELLED_EXACTLY = re.compile(r"(string|(tiny|small|big)?int|date)$|decimal")


def gold_settings(config: Config) -> str:
    return json.dumps([config.name, config.unknown_text, sorted(config.additive_cols)])


class PinnedLedger(NamedTuple):
    """The ledger's records, and the tables that were derived from it, as a trial finds them."""

    records: Records
    versions: dict[str, int]
    outdated: list[str]
    lost: PublishedFrom | None


def read_ledger(store: Store, command: Command) -> PinnedLedger:
    """Read and check the ledger. Its rows are checked too before a close, and before the history is made anew."""
    may_be_older = isinstance(command, RebuildCommand) and command.older_ledger
    records = store.records(may_be_older=may_be_older)
    if records.broken:
        raise records.broken
    versions, outdated = _pinned(store, records.publications[-1] if records.publications else None)
    if isinstance(command, RebuildCommand | CloseCommand) or "history" in outdated:
        store.ledger.check_rows(records.index.commits)
    return PinnedLedger(records, versions, outdated, store.lost_commit(records.index) if may_be_older else None)


def planned(store: Store, ledger: PinnedLedger, header: Commit, commit: Commit | None, taken: IntakeResult) -> Trial:
    (records, versions, outdated, _), is_rebuild = ledger, header.command == RebuildCommand.name
    damaged = [setting for setting, name in store.outputs.items() if is_rebuild and is_table_damaged(store, name)]
    plan = Plan(
        now=header.at,
        config=store.config.model_dump_json(),
        commits=records.index.recorded,
        commit=commit,
        staged=list(taken.staged),
        findings=[*taken.findings, *(noted("table_damaged", table=store.outputs[setting]) for setting in damaged)],
        publication=records.publications[-1] if records.publications else None,
        raised_before=[
            id for earlier in records.publications if earlier.run_id == header.run_id for id in earlier.raised
        ],
        versions=versions,
        outdated=sorted({*outdated, *damaged}),
        damaged=damaged,
        needs_approval=taken.needs_approval,
    )
    trial = Trial(store.config, store.tables, store.batches(header.run_id), plan, records.index)
    if not store.tables.can.spell_any_type and trial.index.states:
        for name, kind in (trial.index.key_types | trial.index.compared_types).items():
            if not sail_handles(kind):
                raise beyond_sail(f'the column "{name}" has the type {kind}')
    plan.scope, plan.is_idle = _scope(trial, is_rebuild=is_rebuild)
    if not plan.scope.everything:
        plan.scope.studies = _few_studies(trial)
    elif store.config.history in versions:
        plan.rewrite = _needs_rewrite(trial)
        plan.findings += [noted("commit_without_receipt")] if "history" in outdated else []
    return trial


def _pinned(store: Store, publication: Publication | None) -> tuple[dict[str, int], list[str]]:
    """Return each output table's version, and the settings of those that are not as `publication` left them.

    A data commit that no publication names is a kill, a race or a hand edit. All three are repaired alike.
    """
    published = publication.versions if publication else {}
    versions, outdated = {}, []
    for setting, name in store.outputs.items():
        foreign = 0
        if store.tables.exists(name):
            versions[name], foreign = store.tables.data_commits_after(name, published.get(name, -1))
        is_reshaped = setting == "gold" and publication and publication.gold_settings != gold_settings(store.config)
        if foreign or is_reshaped or name not in versions or name not in published:
            outdated.append(setting)
    return versions, outdated


def _scope(trial: Trial, *, is_rebuild: bool) -> tuple[Scope, bool]:
    """Return what to replay, and whether the run is idle."""
    plan, index = trial.plan, trial.index
    if not index.commits:
        return Scope(), True
    if trial.config.history not in plan.versions:
        return first_scope(index), False
    if is_rebuild or plan.publication is None or "history" in plan.outdated:
        return Scope(everything=True), False
    return scope_since(plan.publication, index), not plan.outdated and plan.publication.sequence == index.sequence


def _few_studies(trial: Trial) -> list[Key] | None:
    if trial.scope.rows == 0:
        return []
    is_exact = all(map(_SPELLED_EXACTLY.match, trial.index.key_types.values()))
    if trial.scope.rows > _EDITS_A_STUDY * STUDIES_LISTED or not is_exact:
        return None
    touched = trial.touched_studies.where(~lacks_key(trial.keys))
    studies = sorted({tuple(key) for (key,) in touched.select(key_texts(trial.index.key_types)).collect()})
    return studies if len(studies) <= STUDIES_LISTED else None


def _needs_rewrite(trial: Trial) -> bool:
    stored = trial.stored_history
    if stored is None or list(types_of(stored).items()) != list(trial.layout.items()):
        return True
    return "history" in trial.plan.outdated and well_formed(stored, trial.keys, trial.axis).count() != stored.count()
