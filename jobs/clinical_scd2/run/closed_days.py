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
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import day, types_of
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.replay.closed_days import require_signed_figures
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.blame import Objection, sheets_about, states_until
from clinical_scd2.run.steps import final_scd2_df
from clinical_scd2.run.trial import Trial

_CELLS_NAMED = 200


def check_closed_days(trial: Trial) -> tuple[list[Objection], list[Finding]]:
    """Object to each change of a signed figure, and name the changes of other columns on closed days."""
    index, commit, scope = trial.index, trial.plan.commit, trial.scope
    if not index.closed_through or not trial.before.closed_through:
        return [], []
    closed = min(index.closed_through, trial.before.closed_through)
    writes_closed_days = scope.everything or scope.opening or _writes_until(trial, closed)
    late: list[Finding] = []
    if commit and (writes_closed_days or commit.answers or scope.earliest <= closed):
        changed, late = _compared(trial, closed)
        if changed:
            return list(_objections(trial, changed, closed)), []
    if writes_closed_days:  # no input explains that, so the digests must show that it repairs the history
        require_signed_figures(Replay(index, trial.batches), final_scd2_df(trial))
    return [], late


def _writes_until(trial: Trial, closed: dt.date) -> bool:
    first_day = changed_on(trial.index.compared, trial.layout)
    return not trial.frame("detect_changes").where(first_day <= day(closed)).isEmpty()


def _compared(trial: Trial, closed: dt.date) -> tuple[dict[Key, dt.date], list[Finding]]:
    """Return the studies whose signed figures change, each with its first such day, and the other changes."""
    index, after = trial.index, trial.replay
    before = Replay(trial.before, trial.batches, trial.narrowed)
    names, signed = [name for name in index.columns if name not in trial.keys], [PRESENCE, *trial.before.signed]
    after_df = after.dated_values()
    cells = changed_days(conformed(before.dated_values(), types_of(after_df)), after_df, trial.keys, names, closed)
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
    for cell, result in replay.replayed_cells():
        for step in result.steps if cell.additive else ():
            if step.added and step.day <= closed:
                added[cell.keys, cell.column, step.day] += step.added
    return added


def _objections(trial: Trial, changed: dict[Key, dt.date], closed: dt.date) -> Iterator[Objection]:
    index, commit = trial.index, trial.index.commits[-1]
    rows = _rows_until(trial, list(changed), closed)
    anything = states_until(index, dt.date.max) | dict.fromkeys(commit.file_names, "")
    for study, since in changed.items():
        finding = refused("closed_day", study=study, day=since, closed=closed, first_open=closed + dt.timedelta(1))
        suspects = states_until(index, since) | sheets_about(commit, study) | rows.get(study, {})
        yield Objection(finding, suspects or anything)


def _rows_until(trial: Trial, studies: list[Key], closed: dt.date) -> dict[Key, dict[str, str]]:
    """Return for each study the new workbooks that have a row for it on a closed day, or had one before this save."""
    new = trial.index.commits[-1].workbooks
    earlier = [each for each in trial.before.workbooks if each.name in {save.name for save in new}]
    names = {save.id: save.name for save in (*earlier, *new) if save.first_day <= closed}
    if not names:
        return {}
    wanted = F.broadcast(small_frame(trial.store.spark, {"keys": "array<string>"}, [[study] for study in studies]))
    edits = trial.batches.rows("edit", names).where(F.col("effective_date") <= day(closed))
    found = edits.join(wanted, "keys", "left_semi").select("keys", "batch", "position", "cell").collect()
    order, gone = {batch: at for at, batch in enumerate(names)}, {save.id for save in earlier}
    rows: dict[Key, dict[str, str]] = {}
    for keys, batch, _, cell in sorted(found, key=lambda row: (order[row.batch], -row.position)):
        rows.setdefault(tuple(keys), {})[names[batch]] = "" if batch in gone else cell
    return rows
