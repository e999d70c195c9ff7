"""The first stage: take in what is new, pin the published tables, and decide what to replay."""

import json
import re

from pyspark.sql import functions as F

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.findings import noted
from clinical_scd2.frames.columns import cols, types_of
from clinical_scd2.frames.invariants import lacks_key, well_formed
from clinical_scd2.intake.commands import take_in
from clinical_scd2.intake.context import Context, Objections
from clinical_scd2.intake.header import next_header
from clinical_scd2.intake.request import Request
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
    records = store.records()
    header = next_header(store, records.manifest, request)
    commit, taken = take_in(Context(store, workspace, request, records.manifest, header, objections))
    receipt = records.receipts[-1] if records.receipts else None
    versions, outdated = _pinned(store, receipt)
    plan = Plan(
        now=header.at,
        config=store.spec.model_dump_json(),
        commits=records.manifest.commits,
        commit=commit,
        staged=list(taken.staged),
        findings=list(taken.findings),
        receipt=receipt,
        versions=versions,
        outdated=outdated,
    )
    attempt = Attempt(store, workspace, plan)
    plan.scope = _scope(attempt, is_rebuild=request.command == "rebuild")
    if plan.scope and not plan.scope.everything:
        plan.scope.studies = _few_studies(attempt)
    elif plan.scope and store.spec.history in versions:
        plan.rewrite = _needs_rewrite(attempt)
        plan.findings += [noted("commit-without-receipt")] if "history" in outdated else []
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


def _scope(attempt: Attempt, *, is_rebuild: bool) -> Scope | None:
    plan, manifest = attempt.plan, attempt.manifest
    if not manifest.commits:
        return None
    if attempt.store.spec.history not in plan.versions:
        return first_scope(manifest)
    if is_rebuild or plan.receipt is None or "history" in plan.outdated:
        return Scope(everything=True)
    return scope_since(plan.receipt, manifest) if plan.outdated or plan.receipt.sequence < manifest.sequence else None


def _few_studies(attempt: Attempt) -> list[list[str]] | None:
    if attempt.scope.rows == 0:
        return []
    is_exact = all(map(_SPELLED_EXACTLY.match, attempt.manifest.key_types.values()))
    if attempt.scope.rows > _EDITS_A_STUDY * STUDIES_LISTED or not is_exact:
        return None
    touched = attempt.touched_studies.where(~lacks_key(attempt.keys))
    texts = touched.select(*[F.hex(key.cast("string")) for key in cols(attempt.keys)])
    studies = sorted(set(map(tuple, texts.collect())))
    return list(map(list, studies)) if len(studies) <= STUDIES_LISTED else None


def _needs_rewrite(attempt: Attempt) -> bool:
    history = attempt.store.spec.history
    stored = attempt.store.tables.read(history, attempt.plan.versions[history])
    if list(types_of(stored).items()) != list(attempt.layout.items()):
        return True
    return "history" in attempt.plan.outdated and well_formed(stored, attempt.keys).count() != stored.count()
