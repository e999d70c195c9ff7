"""The five stages between the snapshot and the publish. Each reads and writes only under `runs/`."""

from collections.abc import Callable

from pyspark.sql import functions as F

from clinical_scd2.compare import actions as records
from clinical_scd2.compare import pairs as detect
from clinical_scd2.frames.columns import cols
from clinical_scd2.frames.metadata import as_source
from clinical_scd2.replay.replay import Replay
from clinical_scd2.replay.states import from_the_start
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.objections import add_notices
from clinical_scd2.stages.plan import StageOutput
from clinical_scd2.storage.tables import DELETE


def build_source(attempt: Attempt) -> StageOutput:
    """`updated_source_df`: the touched studies, replayed, with one state for each date."""
    scope, replay = attempt.scope, attempt.replay
    if scope.everything:
        studies = attempt.historical_df.select(*cols(attempt.keys))
    else:
        studies = replay.studies_in(scope.master_batches, scope.edit_batches)
        replay = Replay(attempt.manifest, replay.rows, lambda df: attempt.narrowed(df, studies))
    output, events = StageOutput(), replay.events()
    if events is not None:
        events = attempt.workspace.read(attempt.workspace.save("cell_events", events))
        add_notices(attempt, events, output)
    states = replay.states(events, scope.since) if scope.since else from_the_start(replay.states(events), studies)
    output.parts = attempt.saved(updated_source_df=as_source(states, attempt.plan.now)).parts
    return output


def detect_changes(attempt: Attempt) -> StageOutput:
    """`changed_df`, saved together with the rows of `joined_df` that differ only outside `compare_cols`."""
    source = attempt.read("build_source", "updated_source_df")
    stored = attempt.narrowed(attempt.historical_df, source.select(*cols(attempt.keys)))
    joined_df = detect.join_source(stored, source, attempt.keys, attempt.compare_cols)
    return attempt.saved(differing_df=detect.differing_records(joined_df, attempt.compare_cols))


def expire(attempt: Attempt) -> StageOutput:
    changed_df = detect.changed_records(attempt.read("detect_changes", "differing_df"), attempt.compare_cols)
    return attempt.saved(expired_records=records.expired_records(changed_df, attempt.compare_cols, attempt.plan.now))


def insert(attempt: Attempt) -> StageOutput:
    changed_df = detect.changed_records(attempt.read("detect_changes", "differing_df"), attempt.compare_cols)
    return attempt.saved(new_records=records.new_records(changed_df, attempt.compare_cols))


def preserve(attempt: Attempt) -> StageOutput:
    """`unchanged_records` stay in the pinned history. Saved are the exceptions: rows to refresh, and to withdraw."""
    differing_df = attempt.read("detect_changes", "differing_df")
    refreshed = records.refreshed_records(differing_df, attempt.compare_cols).withColumn(DELETE, F.lit(False))
    withdrawn = records.withdrawn_records(differing_df).withColumn(DELETE, F.lit(True))
    output = attempt.saved(exceptions=refreshed.unionByName(withdrawn))
    opening = attempt.manifest.master_spans[0].rows if attempt.scope.opening else None
    output.counts["pinned"] = opening or attempt.historical_df.count()
    return output


# Each stage with the one whose output it needs.
MIDDLE_STAGES: dict[str, tuple[Callable[[Attempt], StageOutput], str | None]] = {
    "build_source": (build_source, None),
    "detect_changes": (detect_changes, "build_source"),
    "expire": (expire, "detect_changes"),
    "insert": (insert, "detect_changes"),
    "preserve": (preserve, "detect_changes"),
}
