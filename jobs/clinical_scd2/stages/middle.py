"""The five stages between the snapshot and the publish. Each makes one DataFrame."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare import actions
from clinical_scd2.compare.pairs import join_source
from clinical_scd2.frames.columns import cols
from clinical_scd2.frames.joins import broadcast_if_small
from clinical_scd2.frames.metadata import as_source
from clinical_scd2.replay.cells import SHOWN_FIELDS, shown_rows, with_typed_keys
from clinical_scd2.replay.states import from_the_start
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.plan import StageOutput
from clinical_scd2.stages.tally import Tally
from clinical_scd2.storage.tables import DELETE

Made = tuple[DataFrame, StageOutput]


def build_source(attempt: Attempt) -> Made:
    """`updated_source_df`: the touched studies, replayed, with one state for each date."""
    scope, replay, manifest, tally = attempt.scope, attempt.replay, attempt.manifest, Tally(attempt)

    def shown() -> Iterator[tuple[object, ...]]:
        for cell, outcome in replay.folded():
            tally.add(cell, outcome)
            yield from shown_rows(cell, outcome)

    part = attempt.workspace.write("shown", SHOWN_FIELDS, shown()) if replay.edited else None
    if scope.since and not tally.cells:
        # Only the master has moved, and after all that was published: its earlier rows need not be read.
        states = replay.dated_rows([span for span in manifest.master_spans if span.first_day >= scope.since])
    else:
        shown_df = with_typed_keys(attempt.workspace.read(part), manifest.key_types) if part and tally.cells else None
        studies = attempt.historical_df.select(*cols(attempt.keys)) if scope.everything else attempt.touched_studies
        states = from_the_start(replay.states(shown_df), studies)
    return as_source(states, attempt.plan.now), tally.output()


def standing(attempt: Attempt) -> StageOutput:
    """What an idle run has to repeat: the open questions, and the edits that wait."""
    tally = Tally(attempt)
    for cell, outcome in attempt.replay.folded() if attempt.scope.rows else ():
        tally.add(cell, outcome)
    return tally.output()


def detect_changes(attempt: Attempt) -> Made:
    """The rows of `joined_df` that call for a write, each with its action. `changed_df` is a view of them."""
    compare_cols, stored = attempt.manifest.compared, attempt.narrowed(attempt.historical_df)
    joined_df = join_source(stored, attempt.frame("build_source"), attempt.keys, compare_cols)
    return actions.decided(joined_df, compare_cols, attempt.layout), StageOutput()


def expire(attempt: Attempt) -> Made:
    return actions.expired_records(attempt.frame("detect_changes"), attempt.plan.now), StageOutput()


def insert(attempt: Attempt) -> Made:
    return actions.new_records(attempt.frame("detect_changes")), StageOutput()


def preserve(attempt: Attempt) -> Made:
    """`unchanged_records` stay in the pinned history. These are the exceptions: rows to refresh, and to withdraw."""
    decided_df = attempt.frame("detect_changes")
    refreshed = actions.refreshed_records(decided_df).withColumn(DELETE, F.lit(False))
    withdrawn = actions.withdrawn_records(decided_df).withColumn(DELETE, F.lit(True))
    return refreshed.unionByName(withdrawn), StageOutput()


def final_scd2_df(attempt: Attempt) -> DataFrame:
    superseded = actions.superseded_versions(attempt.frame("detect_changes"), attempt.keys)
    superseded = superseded if attempt.scope.everything else broadcast_if_small(superseded, 2 * attempt.scope.rows)
    refreshed = attempt.frame("preserve").where(~F.col(DELETE)).drop(DELETE)
    unchanged = actions.unchanged_records(attempt.historical_df, superseded, refreshed, attempt.keys)
    return actions.final_records(unchanged, attempt.frame("expire"), attempt.frame("insert"))


class Stage(NamedTuple):
    make: Callable[[Attempt], Made]
    needs: str | None = None
    is_shared: bool = False  # several steps read its DataFrame, so that even one process saves it


MIDDLE_STAGES = {
    "build_source": Stage(build_source),
    "detect_changes": Stage(detect_changes, "build_source", is_shared=True),
    "expire": Stage(expire, "detect_changes"),
    "insert": Stage(insert, "detect_changes"),
    "preserve": Stage(preserve, "detect_changes"),
}
