"""Lists the checks that a trial must pass. Each looks at its effect, whatever input has caused that."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal

from pyspark.sql import functions as F

from clinical_scd2.compare.dated_values import PRESENCE, changed_days
from clinical_scd2.core.edit import Key
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.findings import Finding, refusals, refused, warned
from clinical_scd2.core.text import key_text
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import day, types_of
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.replay.closed_days import require_signed_figures
from clinical_scd2.replay.replay import Replay
from clinical_scd2.run.blame import Objection, sheets_about, states_until
from clinical_scd2.run.effect import Effect
from clinical_scd2.run.trial import Trial

_CELLS_NAMED = 200


def cells_fit(effect: Effect) -> list[Objection]:
    """Object to a total that its column cannot hold or that is beyond [limits], and to an export sent as additions."""
    return effect.cells.objections


def closed_days_stay(effect: Effect) -> list[Objection]:
    """Compare the closed days with and without the new inputs. A change of a column that was not signed only warns."""
    trial, commit = effect.trial, effect.trial.plan.commit
    if not commit or not (closed := _closed_through(trial)):
        return []
    if not (commit.answers or trial.scope.earliest <= closed or _writes_closed_days(effect, closed)):
        return []
    changed, late = _compared(trial, closed)
    return list(_objections(trial, changed, closed)) or [Objection(finding, {}) for finding in late]


def signed_figures_hold(effect: Effect) -> list[Objection]:
    """Fail if closed days are written and then lack their digests, which no input explains, but a changed rule may."""
    trial = effect.trial
    if (closed := _closed_through(trial)) and _writes_closed_days(effect, closed):
        require_signed_figures(Replay(trial.index, trial.batches), effect.steps.final_scd2_df)
    return []


def versions_are_sound(effect: Effect) -> list[Objection]:
    """Fail if a changed study's versions would break rule 2, as they may after an edit behind Delta's back."""
    if effect.changed_versions and (first := effect.changed_versions[0]).fault:
        raise Scd2Error(
            f'Nothing was published: the version of "{key_text(first.study)}" from {first.start} is unsound, '
            f"as {first.fault}. Run `scd2 verify` and `scd2 rebuild`."
        )
    return []


CHECKS: list[Callable[[Effect], list[Objection]]] = [
    cells_fit,
    closed_days_stay,
    signed_figures_hold,
    versions_are_sound,
]


def first_objections(effect: Effect) -> list[Objection]:
    """Run the checks until one objects. What only warns goes among the trial's findings."""
    for check in CHECKS:
        found = check(effect)
        if refusals(objection.finding for objection in found):
            return found
        effect.trial.plan.findings += [objection.finding for objection in found]
    return []


def _closed_through(trial: Trial) -> dt.date | None:
    """Return the last day that is closed both before and after the trial."""
    before, after = trial.before.closed_through, trial.index.closed_through
    return min(before, after) if before and after else None


def _writes_closed_days(effect: Effect, closed: dt.date) -> bool:
    scope = effect.trial.scope
    return scope.everything or scope.opening or (effect.totals["earliest"] or dt.date.max) <= closed


def _compared(trial: Trial, closed: dt.date) -> tuple[dict[Key, dt.date], list[Finding]]:
    """Return the studies whose signed figures change, each with its first such day, and the other changes."""
    index, after = trial.index, trial.replay
    before = Replay(trial.before, trial.batches, trial.narrowed)
    names, signed = [name for name in index.columns if name not in trial.keys], [PRESENCE, *trial.before.signed]
    after_df = after.timed_values()
    before_df = conformed(before.timed_values(), types_of(after_df))
    cells = changed_days(before_df, after_df, trial.keys, names, closed, trial.axis)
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
        if cell.additive:
            for entry in result.entries:
                if entry.added and entry.day <= closed:
                    added[cell.keys, cell.column, entry.day] += entry.added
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
    earlier = [old for old in trial.before.workbooks if old.name in {save.name for save in new}]
    names = {save.id: save.name for save in (*earlier, *new) if save.first_day <= closed}
    if not names:
        return {}
    wanted = F.broadcast(small_frame(trial.batches.spark, {"keys": "array<string>"}, [[study] for study in studies]))
    edits = trial.batches.rows("edit", names).where(F.col("effective_date") <= day(closed))
    found = edits.join(wanted, "keys", "left_semi").select("keys", "batch", "position", "cell").collect()
    order, gone = {batch: at for at, batch in enumerate(names)}, {save.id for save in earlier}
    rows: dict[Key, dict[str, str]] = {}
    for keys, batch, _, cell in sorted(found, key=lambda row: (order[row.batch], -row.position)):
        rows.setdefault(tuple(keys), {})[names[batch]] = "" if batch in gone else cell
    return rows
