"""The first stage's work: take in what is new, pin the published tables, and decide what to replay."""

import datetime as dt
import json
import re
from collections.abc import Mapping

from pyspark.sql import functions as F

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.errors import Problem
from clinical_scd2.frames.columns import METADATA, cols, types_of
from clinical_scd2.frames.invariants import lacks_key, well_formed
from clinical_scd2.intake.commands import take_in
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.store import Store
from clinical_scd2.replay.replay import Replay
from clinical_scd2.stages.plan import Plan
from clinical_scd2.stages.scope import Scope, first_scope, scope_since
from clinical_scd2.storage.workspace import Workspace

STUDIES_LISTED = 100
_EDITS_A_STUDY = 5
_SPELLED_EXACTLY = re.compile(r"(string|(tiny|small|big)?int|date)$|decimal")


def gold_settings(spec: Spec) -> str:
    return json.dumps([spec.name, spec.unknown_text, sorted(spec.additive_cols)])


def make_plan(store: Store, workspace: Workspace, request: Request, barred: Mapping[str, Problem]) -> Plan:
    records = store.records()
    draft = Draft(store, workspace, records.manifest, request, barred)
    has_commit = take_in(draft)
    plan = Plan(
        now=draft.commit.at,
        config=store.spec.model_dump_json(),
        commits=records.manifest.commits,
        commit=draft.commit if has_commit else None,
        pending=draft.pending,
        receipt=records.receipts[-1] if records.receipts else None,
        refusals=draft.refusals,
        notes=draft.notes,
    )
    manifest = records.manifest.plus(plan.commit)
    if manifest.commits:
        _pin(store, plan)
        _decide(store, plan, manifest, is_rebuild=request.command == "rebuild")
    if plan.scope and not plan.scope.everything:
        plan.scope.studies = _few_studies(draft, manifest, plan.scope)
    return plan


def _few_studies(draft: Draft, manifest: Manifest, scope: Scope) -> list[list[str]] | None:
    if scope.rows == 0:
        return []
    if scope.rows > _EDITS_A_STUDY * STUDIES_LISTED or not all(
        map(_SPELLED_EXACTLY.match, manifest.key_types.values())
    ):
        return None
    touched = Replay(manifest, draft.rows()).studies_in(scope.master_batches, scope.edit_batches)
    texts = touched.where(~lacks_key(draft.spec.keys)).select(
        *[F.hex(key.cast("string")) for key in cols(draft.spec.keys)]
    )
    studies = sorted(set(map(tuple, texts.collect())))
    return list(map(list, studies)) if len(studies) <= STUDIES_LISTED else None


def _pin(store: Store, plan: Plan) -> None:
    """Any data commit without a receipt is a kill, a race or a hand edit. All three are repaired alike."""
    receipted = plan.receipt.versions if plan.receipt else {}
    for setting, name in store.outputs.items():
        foreign = 0
        if store.tables.exists(name):
            plan.versions[name], foreign = store.tables.data_commits_after(name, receipted.get(name, -1))
        is_reshaped = setting == "gold" and plan.receipt and plan.receipt.gold_settings != gold_settings(store.spec)
        if foreign or is_reshaped or name not in plan.versions or name not in receipted:
            plan.outdated.append(setting)


def _decide(store: Store, plan: Plan, manifest: Manifest, *, is_rebuild: bool) -> None:
    history = store.spec.history
    if history not in plan.versions:
        plan.scope = first_scope(manifest)
        return
    if is_rebuild or plan.receipt is None or "history" in plan.outdated:
        plan.scope = Scope(everything=True, earliest=dt.date.max)
    elif plan.outdated or plan.receipt.sequence < manifest.sequence:
        plan.scope = scope_since(plan.receipt, manifest)
    if plan.scope and plan.scope.everything:
        stored = store.tables.read(history, plan.versions[history])
        plan.rewrite = list(types_of(stored).items()) != list((manifest.columns | METADATA).items())
        if "history" in plan.outdated:
            plan.notes.append("The history has a commit without a receipt, so all of it was compared with the ledger.")
            plan.rewrite = plan.rewrite or well_formed(stored, store.spec.keys).count() != stored.count()
