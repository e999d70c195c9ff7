"""Works out which studies a run must replay."""

import datetime as dt
from collections.abc import Iterator

from pydantic import BaseModel

from clinical_scd2.core.edit import Key
from clinical_scd2.ledger.index import LedgerIndex, Span
from clinical_scd2.ledger.records import Difference, MasterState, Publication
from clinical_scd2.rules.rates import Rate


class Scope(BaseModel):
    """The studies that a run must replay."""

    everything: bool = False
    master_batches: list[str] = []  # otherwise, the studies with rows in these batches
    edit_batches: list[str] = []
    rekeyed: list[Key] = []  # and these
    rows: int = 0
    studies: list[Key] | None = None  # their keys, if they are few
    since: int | None = None  # for the studies without edits, the source may skip so many of the master's spans
    earliest: dt.date = dt.date.max  # of the inputs that came or went
    opening: bool = False  # there is no history yet, and the master's earliest state stands in for it


def first_scope(index: LedgerIndex) -> Scope:
    master = index.master_spans
    if [span.first_day for span in master].count(index.baseline) != 1 or index.rekeys:
        return Scope(everything=True, earliest=dt.date.min)
    since = None if index.lacking() else 1
    return _touching(master[1:], index.edit_spans).model_copy(update={"since": since, "opening": True})


def scope_since(publication: Publication, index: LedgerIndex) -> Scope:
    """Return the scope of the studies in the batches that came or went after `publication`."""
    published = index.until(publication.sequence)
    master = sorted(set(published.master_spans) ^ set(index.master_spans))
    edits = sorted(set(published.edit_spans) ^ set(index.edit_spans))
    scope = _touching(master, edits)
    for old, new, date in {*published.key_changes.by_old.values()} ^ {*index.key_changes.by_old.values()}:
        scope.rekeyed += [*published.key_changes.family(old), new]
        scope.rows, scope.earliest = scope.rows + 2, min(scope.earliest, date)
    if _shape(published) != _shape(index) or (index.rekeys and published.additive != index.additive):
        return Scope(everything=True, earliest=scope.earliest)
    if _only_follows(published, index) and not (index.lacking() or index.rekeys or scope.rekeyed):
        scope.since = len(published.master_spans)
    for difference in _relabelled(published, index):
        if difference.batch not in scope.master_batches:
            scope.master_batches.append(difference.batch)
            scope.rows += difference.rows
    revalued = {day for _, day, _ in dated_rates(published) ^ dated_rates(index)}
    for span in (span for span in index.master_spans if span.first_day in revalued and span not in master):
        scope.master_batches.append(span.batch)
        scope.rows, scope.since, scope.earliest = scope.rows + span.rows, None, min(scope.earliest, span.first_day)
    # Each run lists what waits or is asked about. A decision or an upgrade may bear on any edited cell.
    later = index.commits[publication.sequence :]
    is_decided = published.rules != index.rules or any(commit.answers or commit.closes for commit in later)
    for span in set(index.edit_spans) - set(edits):
        if is_decided or span.batch in publication.watched_batches:
            scope.edit_batches.append(span.batch)
            scope.rows += span.rows
    return scope


def dated_rates(index: LedgerIndex) -> set[tuple[str, dt.date, tuple[Rate, ...]]]:
    return {(column, day, rates) for column, days in index.rates.items() for day, rates in days.items()}


def _touching(master: list[Span], edits: list[Span]) -> Scope:
    return Scope(
        master_batches=[span.batch for span in master],
        edit_batches=[span.batch for span in edits],
        rows=sum(span.rows for span in master + edits),
        earliest=min((span.first_day for span in master + edits), default=dt.date.max),
    )


def _relabelled(published: LedgerIndex, index: LedgerIndex) -> Iterator[Difference]:
    """Yield the rows of the states that came or went. Even where the history stays, the log names those states."""
    before, now = ({state.id: (state.content, base) for state, base in ledger.links} for ledger in (published, index))
    points = {
        index.point(state)
        for id, state in index.inputs.items()
        if isinstance(state, MasterState) and (id not in published.inputs or (id in before) != (id in now))
    }
    for id, state in index.inputs.items():
        if isinstance(state, MasterState) and index.point(state) in points:
            links = {(state.content, state.base), before.get(id), now.get(id)}
            yield from (index.differences[link] for link in links if link and link in index.differences)


def _only_follows(published: LedgerIndex, index: LedgerIndex) -> bool:
    """Tell whether the master's only news is states that are later than all the published ones."""
    states = (each for each in index.inputs.values() if isinstance(each, MasterState))
    arrived = [state for state in states if state.id not in published.inputs]
    none_went = {state.id for state in index.states} == {state.id for state in (*published.states, *arrived)}
    return none_went and all(index.point(state) > index.point(published.states[-1]) for state in arrived)


def _shape(index: LedgerIndex) -> object:
    return list(index.columns.items()), index.compared, index.baseline, index.renamed_before
