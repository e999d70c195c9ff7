"""The first stage: take in what is new, pin the published tables, and decide what to replay."""

import json
import re

from pyspark.sql import functions as F

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.findings import noted
from clinical_scd2.frames.columns import col, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.frames.invariants import lacks_key, well_formed
from clinical_scd2.intake.commands import take_in
from clinical_scd2.intake.context import Context, Objections
from clinical_scd2.intake.header import next_header
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.damage import is_table_damaged
from clinical_scd2.ledger.records import Receipt
from clinical_scd2.ledger.store import Store
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.plan import Plan
from clinical_scd2.stages.scope import Scope, first_scope, scope_since
from clinical_scd2.storage.workspace import Workspace

STUDIES_LISTED = 100
_EDITS_A_STUDY = 5
_SPELLED_EXACTLY = re.compile(r"(string|(tiny|small|big)?int|date)$|decimal")


def gold_settings(spec: Spec) -> str:
    return json.dumps([spec.name, spec.unknown_text, sorted(spec.additive_cols)])


def snapshot_historical(store: Store, workspace: Workspace, request: Request, objections: Objections) -> Attempt:
    records = store.records(may_be_older=request.older_ledger)
    if records.broken:
        raise records.broken
    base, receipt = records.manifest, records.receipts[-1] if records.receipts else None
    versions, outdated = _pinned(store, receipt)
    is_rebuild = request.command == "rebuild"
    if is_rebuild or request.command == "close" or "history" in outdated:
        store.ledger.check_rows(base.commits)
    header = next_header(store, base, request)
    commit, taken = take_in(Context(store, workspace, request, base, header, objections))
    damaged = [each for each, name in store.outputs.items() if is_rebuild and is_table_damaged(store, name)]
    plan = Plan(
        now=header.at,
        config=store.spec.model_dump_json(),
        commits=base.commits,
        commit=commit,
        staged=list(taken.staged),
        findings=[*taken.findings, *(noted("table_damaged", table=store.outputs[setting]) for setting in damaged)],
        receipt=receipt,
        raised_before=[id for each in records.receipts if each.run_id == request.run_id for id in each.raised],
        versions=versions,
        outdated=sorted({*outdated, *damaged}),
        damaged=damaged,
    )
    attempt = Attempt(store, workspace, plan)
    plan.scope, plan.is_idle = _scope(attempt, is_rebuild=is_rebuild)
    if not plan.scope.everything:
        plan.scope.studies = _few_studies(attempt)
    elif store.spec.history in versions:
        plan.rewrite = "history" in damaged or _needs_rewrite(attempt)
        plan.findings += [noted("commit_without_receipt")] if "history" in outdated else []
    return attempt


def _pinned(store: Store, receipt: Receipt | None) -> tuple[dict[str, int], list[str]]:
    """Any data commit without a receipt is a kill, a race or a hand edit. All three are repaired alike."""
    receipted = receipt.versions if receipt else {}
    versions, outdated = {}, []
    for setting, name in store.outputs.items():
        foreign = 0
        if store.tables.exists(name):
            versions[name], foreign = store.tables.data_commits_after(name, receipted.get(name, -1))
        is_reshaped = setting == "gold" and receipt and receipt.gold_settings != gold_settings(store.spec)
        if foreign or is_reshaped or name not in versions or name not in receipted:
            outdated.append(setting)
    return versions, outdated


def _scope(attempt: Attempt, *, is_rebuild: bool) -> tuple[Scope, bool]:
    """What to replay, and whether the run is idle."""
    plan, manifest = attempt.plan, attempt.manifest
    if not manifest.commits:
        return Scope(), True
    if attempt.store.spec.history not in plan.versions:
        return first_scope(manifest), False
    if is_rebuild or plan.receipt is None or "history" in plan.outdated:
        return Scope(everything=True), False
    return scope_since(plan.receipt, manifest), not plan.outdated and plan.receipt.sequence == manifest.sequence


def _few_studies(attempt: Attempt) -> list[list[str]] | None:
    if attempt.scope.rows == 0:
        return []
    is_exact = all(map(_SPELLED_EXACTLY.match, attempt.manifest.key_types.values()))
    if attempt.scope.rows > _EDITS_A_STUDY * STUDIES_LISTED or not is_exact:
        return None
    touched = attempt.touched_studies.where(~lacks_key(attempt.keys))
    texts = touched.select(*[F.hex(as_text(col(key), kind)) for key, kind in attempt.manifest.key_types.items()])
    studies = sorted(set(map(tuple, texts.collect())))
    return list(map(list, studies)) if len(studies) <= STUDIES_LISTED else None


def _needs_rewrite(attempt: Attempt) -> bool:
    history = attempt.store.spec.history
    stored = attempt.store.tables.read(history, attempt.plan.versions[history])
    if list(types_of(stored).items()) != list(attempt.layout.items()):
        return True
    return "history" in attempt.plan.outdated and well_formed(stored, attempt.keys).count() != stored.count()
