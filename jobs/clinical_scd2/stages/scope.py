"""Which studies a run must replay, given what the history is known to hold."""

import datetime as dt

from pydantic import BaseModel

from clinical_scd2.ledger.manifest import Manifest, Span
from clinical_scd2.ledger.records import Receipt


class Scope(BaseModel):
    everything: bool = False
    master_batches: list[str] = []  # otherwise, the studies with rows in these batches
    edit_batches: list[str] = []
    rows: int = 0
    studies: list[list[str]] | None = None  # their keys, if they are few, as `is_one_of` takes them
    since: dt.date | None = None  # the history before this day stands, so the source may start here
    earliest: dt.date = dt.date.max  # of the inputs that came or went
    opening: bool = False  # there is no history yet, and the master's earliest state stands in for it


def first_scope(manifest: Manifest) -> Scope:
    master = manifest.master_spans
    if not master or master[0].first_day != manifest.baseline:
        return Scope(everything=True, earliest=dt.date.min)
    since = manifest.baseline + dt.timedelta(days=1)
    return _touching(master[1:], manifest.edit_spans).model_copy(update={"since": since, "opening": True})


def scope_since(receipt: Receipt, manifest: Manifest) -> Scope:
    """The studies in the batches that came or went after `receipt`."""
    published = manifest.until(receipt.sequence)
    master = sorted(set(published.master_spans) ^ set(manifest.master_spans))
    edits = sorted(set(published.edit_spans) ^ set(manifest.edit_spans))
    scope = _touching(master, edits)
    if _shape(published) != _shape(manifest):
        return Scope(everything=True, earliest=scope.earliest)
    if all(span.last_day < scope.earliest for span in published.master_spans + published.edit_spans):
        scope.since = scope.earliest
    # Edits that wait for their study are looked at again, so that each run can list them.
    for span in manifest.edit_spans:
        if span.batch in receipt.waiting_batches and span.batch not in scope.edit_batches:
            scope.edit_batches.append(span.batch)
            scope.rows += span.rows
    return scope


def _touching(master: list[Span], edits: list[Span]) -> Scope:
    return Scope(
        master_batches=[span.batch for span in master],
        edit_batches=[span.batch for span in edits],
        rows=sum(span.rows for span in master + edits),
        earliest=min((span.first_day for span in master + edits), default=dt.date.max),
    )


def _shape(manifest: Manifest) -> object:
    return list(manifest.columns.items()), manifest.compared, manifest.baseline
