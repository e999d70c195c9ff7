"""The audit log: each change with its file, cell, reason and times, replayed from the ledger."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import DAY, PRESENT, cols
from clinical_scd2.frames.joins import join_on, union_all
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.ledger.records import State, Workbook
from clinical_scd2.ledger.rows import master_values, of_batches
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.log_entries import (
    CHAIN,
    ENTRY,
    ENTRY_FIELDS,
    INPUT,
    IS_OPENING,
    POSITION,
    against_edits,
    edit_entries,
    master_entries,
    own_name,
)
from clinical_scd2.replay.replay import Replay

_DEPTH = "_scd2_depth"
_ABOUT = {
    "source": "string",
    "recorded_at": "timestamp",
    "recorded_by": "string",
    "withdrawn_at": "timestamp",
    "withdrawn_by": "string",
    "withdrawn_reason": "string",
}


def change_log(replay: Replay) -> DataFrame:
    manifest, keys = replay.manifest, replay.keys
    counting = {state.id for state in manifest.states} | {workbook.id for workbook in manifest.workbooks}
    states = [each for each in manifest.inputs.values() if isinstance(each, State)]
    workbooks = [each for each in manifest.inputs.values() if isinstance(each, Workbook)]

    entries = [_counting_states(replay)]
    if (events := replay.events()) is not None:
        entries = [against_edits(entries[0], events, keys), edit_entries(events, keys)]
    if withdrawn_states := [state for state in states if state.id not in counting and state.content != state.base]:
        entries.append(_withdrawn_states(replay, withdrawn_states))
    if withdrawn_workbooks := [workbook.id for workbook in workbooks if workbook.id not in counting]:
        entries.append(edit_entries(replay.edits(withdrawn_workbooks), keys))

    def about(each: State | Workbook) -> tuple[object, ...]:
        commit = manifest.recorded_in[each.id]
        version = f" version {each.version}" if isinstance(each, State) and each.version is not None else ""
        gone = None if each.id in counting else manifest.withdrawn[each.id]
        withdrawal = (gone.commit.at, gone.commit.by, gone.reason, gone.status) if gone else (None,) * 4
        return each.id, each.name + version, commit.at, commit.by, *withdrawal

    fields = {INPUT: "string", **{f"_scd2_{name}": kind for name, kind in _ABOUT.items()}, "_scd2_status": "string"}
    inputs = small_frame(replay.rows.sparkSession, fields, list(map(about, manifest.inputs.values())))
    entry = F.col(ENTRY).withField("status", F.coalesce("_scd2_status", F.col(ENTRY)["status"]))
    columns = {
        "effective_date": F.col(DAY),
        "column": F.col(COLUMN),
        **{name: entry[name] for name in ENTRY_FIELDS[:5]},
        "source": F.col("_scd2_source"),
        **{name: entry[name] for name in ENTRY_FIELDS[5:]},
        **{name: F.col(f"_scd2_{name}") for name in _ABOUT},
        "position": F.col(POSITION),
    }
    named = [value.alias(own_name(name, keys)) for name, value in columns.items()]
    return union_all(entries).join(F.broadcast(inputs), INPUT).select(*cols(keys), *named)


def _counting_states(replay: Replay) -> DataFrame:
    manifest = replay.manifest
    dated = [(manifest.day_of(state), state.id, state is manifest.states[0]) for state in manifest.states]
    states = small_frame(replay.rows.sparkSession, {DAY: "date", INPUT: "string", IS_OPENING: "boolean"}, dated)
    rows = replay.master().join(F.broadcast(states), DAY).withColumn(CHAIN, F.lit(""))
    return master_entries(rows, replay.keys, manifest.compared, DAY)


def _withdrawn_states(replay: Replay, states: list[State]) -> DataFrame:
    """What each changed against the state that preceded it at the time."""
    manifest, places = replay.manifest, []
    for state in states:
        earlier = manifest.batches_of(state.base)
        places += [(batch, state.id, depth, None, None, None) for depth, batch in enumerate(earlier)]
        own = manifest.encodings[state.content, state.base].batch
        places.append((own, state.id, len(earlier), state.id, state.date, state.base is None))  # type: ignore[arg-type]
    fields = {"batch": "string", CHAIN: "string", _DEPTH: "int", INPUT: "string", DAY: "date", IS_OPENING: "boolean"}
    placing = F.broadcast(small_frame(replay.rows.sparkSession, fields, places))
    rows = of_batches(replay.rows, "master", {place[0] for place in places}).join(placing, "batch")
    values = master_values(replay.rows, manifest, manifest.columns)
    chains = replay.narrowed(rows.select(*values, F.col("present").alias(PRESENT), *list(fields)[1:]))
    changed = chains.where(F.col(INPUT).isNotNull()).select(*cols(replay.keys), CHAIN)
    return master_entries(
        join_on(chains, changed, changed.columns, "left_semi"), replay.keys, manifest.compared, _DEPTH
    )
