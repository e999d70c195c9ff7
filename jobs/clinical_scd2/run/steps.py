"""The five stages between the snapshot and the publish. Each makes one DataFrame."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare import actions
from clinical_scd2.compare.pairs import join_source
from clinical_scd2.frames.building import broadcast_if_small
from clinical_scd2.frames.columns import as_source, cols
from clinical_scd2.replay.cells import SHOWN_FIELDS, from_the_start, shown_rows, with_typed_keys
from clinical_scd2.run.cell_checks import RunFindings
from clinical_scd2.run.plan import StageOutput
from clinical_scd2.run.trial import Trial
from clinical_scd2.storage.tables import DELETE

Made = tuple[DataFrame, StageOutput]


def build_source(trial: Trial) -> Made:
    """`updated_source_df`: the touched studies, replayed, with one state for each date."""
    scope, replay, index, tally = trial.scope, trial.replay, trial.index, RunFindings(trial)

    def shown() -> Iterator[tuple[object, ...]]:
        for cell, result in replay.replayed_cells():
            tally.add(cell, result)
            yield from shown_rows(cell, result)

    part = trial.workspace.write("shown", SHOWN_FIELDS, shown()) if replay.edited else None
    if scope.since and not tally.cells:
        # Only the master has moved, and after all that was published: its earlier rows need not be read.
        states = replay.dated_rows([span for span in index.master_spans if span.first_day >= scope.since])
    else:
        shown_df = with_typed_keys(trial.workspace.read(part), index.key_types) if part and tally.cells else None
        studies = trial.historical_df.select(*cols(trial.keys)) if scope.everything else trial.touched_studies
        states = from_the_start(replay.states(shown_df), studies)
    return as_source(states, trial.plan.now), tally.output()


def standing(trial: Trial) -> StageOutput:
    """What an idle run has to repeat: the open questions, and the edits that wait."""
    tally = RunFindings(trial)
    for cell, result in trial.replay.replayed_cells() if trial.scope.rows else ():
        tally.add(cell, result)
    return tally.output()


def detect_changes(trial: Trial) -> Made:
    """The rows of `joined_df` that call for a write, each with its action. `changed_df` is a view of them."""
    compare_cols, stored = trial.index.compared, trial.narrowed(trial.historical_df)
    joined_df = join_source(stored, trial.frame("build_source"), trial.keys, compare_cols)
    return actions.version_changes(joined_df, compare_cols, trial.layout), StageOutput()


def expire(trial: Trial) -> Made:
    return actions.expired_records(trial.frame("detect_changes"), trial.plan.now), StageOutput()


def insert(trial: Trial) -> Made:
    return actions.new_records(trial.frame("detect_changes")), StageOutput()


def preserve(trial: Trial) -> Made:
    """`unchanged_records` stay in the pinned history. These are the exceptions: rows to refresh, and to withdraw."""
    decided_df = trial.frame("detect_changes")
    refreshed = actions.refreshed_records(decided_df).withColumn(DELETE, F.lit(False))
    withdrawn = actions.withdrawn_records(decided_df).withColumn(DELETE, F.lit(True))
    return refreshed.unionByName(withdrawn), StageOutput()


def final_scd2_df(trial: Trial) -> DataFrame:
    superseded = actions.superseded_versions(trial.frame("detect_changes"), trial.keys)
    superseded = superseded if trial.scope.everything else broadcast_if_small(superseded, 2 * trial.scope.rows)
    refreshed = trial.frame("preserve").where(~F.col(DELETE)).drop(DELETE)
    unchanged = actions.unchanged_records(trial.historical_df, superseded, refreshed, trial.keys)
    return actions.final_records(unchanged, trial.frame("expire"), trial.frame("insert"))


class Stage(NamedTuple):
    make: Callable[[Trial], Made]
    needs: str | None = None
    is_shared: bool = False  # several steps read its DataFrame, so that even one process saves it


MIDDLE_STAGES = {
    "build_source": Stage(build_source),
    "detect_changes": Stage(detect_changes, "build_source", is_shared=True),
    "expire": Stage(expire, "detect_changes"),
    "insert": Stage(insert, "detect_changes"),
    "preserve": Stage(preserve, "detect_changes"),
}
