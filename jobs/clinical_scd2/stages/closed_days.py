"""Holds a run's effect to the closes, whatever has caused it: the ledger must give the same closed days as before."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from pyspark.sql import functions as F

from clinical_scd2.compare.actions import changed_on
from clinical_scd2.compare.dated_values import PRESENCE, changed_days
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, refused, warned
from clinical_scd2.frames.columns import day, types_of
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.replay.closed_days import require_signed_figures
from clinical_scd2.replay.replay import Replay
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.middle import final_scd2_df
from clinical_scd2.stages.objections import Objection, sheets_about, states_until

_CELLS_NAMED = 200


def check_closed_days(attempt: Attempt) -> tuple[list[Objection], list[Finding]]:
    """Object to each change of a signed figure, and name the changes of other columns on closed days."""
    manifest, commit, scope = attempt.manifest, attempt.plan.commit, attempt.scope
    if not manifest.closed_through or not attempt.before.closed_through:
        return [], []
    closed = min(manifest.closed_through, attempt.before.closed_through)
    writes_closed_days = scope.everything or scope.opening or _writes_until(attempt, closed)
    late: list[Finding] = []
    if commit and (writes_closed_days or commit.answers or scope.earliest <= closed):
        changed, late = _compared(attempt, closed)
        if changed:
            return list(_objections(attempt, changed, closed)), []
    if writes_closed_days:  # no input explains that, so the digests must show that it repairs the history
        require_signed_figures(Replay(manifest, attempt.batches), final_scd2_df(attempt))
    return [], late


def _writes_until(attempt: Attempt, closed: dt.date) -> bool:
    first_day = changed_on(attempt.manifest.compared, attempt.layout)
    return not attempt.frame("detect_changes").where(first_day <= day(closed)).isEmpty()


def _compared(attempt: Attempt, closed: dt.date) -> tuple[dict[Key, dt.date], list[Finding]]:
    """Return the studies whose signed figures change, each with its first such day, and the other changes."""
    manifest, after = attempt.manifest, attempt.replay
    before = Replay(attempt.before, attempt.batches, attempt.narrowed)
    names, signed = [name for name in manifest.columns if name not in attempt.keys], [PRESENCE, *attempt.before.signed]
    after_df = after.dated_values()
    cells = changed_days(conformed(before.dated_values(), types_of(after_df)), after_df, attempt.keys, names, closed)
    first = cells.withColumn("other", ~F.col("column").isin(signed)).orderBy("other", "since", "study", "column")
    changes, late = [], []
    for study, column, since, is_other in first.take(_CELLS_NAMED):
        if is_other:
            late.append(warned("late_change", study=study, column=column, day=since, closed=closed))
        else:
            changes.append((since, tuple(study)))
    # The bridge of a closed month is signed too, and a row that the master books on its own day shows only there.
    was, now = _added(before, closed), _added(after, closed)
    changes += [
        (on, study) for study, column, on in was.keys() | now.keys() if was[study, column, on] != now[study, column, on]
    ]
    first_days: dict[Key, dt.date] = {}
    for since, study in sorted(changes)[:_CELLS_NAMED]:
        first_days.setdefault(study, since)
    return first_days, late


def _added(replay: Replay, closed: dt.date) -> dict[tuple[Key, str, dt.date], Decimal]:
    added: dict[tuple[Key, str, dt.date], Decimal] = defaultdict(Decimal)
    for cell, outcome in replay.folded():
        for step in outcome.steps if cell.additive else ():
            if step.added and step.day <= closed:
                added[cell.keys, cell.column, step.day] += step.added
    return added


def _objections(attempt: Attempt, changed: dict[Key, dt.date], closed: dt.date) -> Iterator[Objection]:
    manifest, commit = attempt.manifest, attempt.manifest.commits[-1]
    rows = _rows_until(attempt, list(changed), closed)
    anything = states_until(manifest, dt.date.max) | dict.fromkeys(commit.file_names, "")
    for study, since in changed.items():
        finding = refused("closed_day", study=study, day=since, closed=closed, first_open=closed + dt.timedelta(1))
        suspects = states_until(manifest, since) | sheets_about(commit, study) | rows.get(study, {})
        yield Objection(finding, suspects or anything)


def _rows_until(attempt: Attempt, studies: list[Key], closed: dt.date) -> dict[Key, dict[str, str]]:
    """Return for each study the new workbooks that have a row for it on a closed day, or had one before this save."""
    new = attempt.manifest.commits[-1].workbooks
    earlier = [each for each in attempt.before.workbooks if each.name in {save.name for save in new}]
    names = {save.id: save.name for save in (*earlier, *new) if save.first_day <= closed}
    if not names:
        return {}
    wanted = F.broadcast(small_frame(attempt.store.spark, {"keys": "array<string>"}, [[study] for study in studies]))
    edits = attempt.batches.rows("edit", names).where(F.col("effective_date") <= day(closed))
    found = edits.join(wanted, "keys", "left_semi").select("keys", "batch", "position", "cell").collect()
    order, gone = {batch: at for at, batch in enumerate(names)}, {save.id for save in earlier}
    rows: dict[Key, dict[str, str]] = {}
    for keys, batch, _, cell in sorted(found, key=lambda row: (order[row.batch], -row.position)):
        rows.setdefault(tuple(keys), {})[names[batch]] = "" if batch in gone else cell
    return rows
