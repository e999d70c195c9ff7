"""The audit log: each change with its file, cell, reason and times, replayed from the ledger."""

import datetime as dt

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import DAY, PRESENT, cols
from clinical_scd2.frames.joins import join_on, union_all
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.ledger.master_records import MasterState
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.ledger.rows import master_values
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.log_entries import (
    CHAIN,
    ENTRY_FIELDS,
    INPUT,
    IS_OPENING,
    POSITION,
    STEP_FIELDS,
    field,
    master_entries,
    own_name,
    step_rows,
    with_steps,
    withdrawn_edit_entries,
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


def change_log(replay: Replay, as_of: dt.date = dt.date.max) -> DataFrame:
    index, keys = replay.index, replay.keys
    counting = {state.id for state in index.states} | {workbook.id for workbook in index.workbooks}
    withdrawn = [each for each in index.inputs.values() if each.id not in counting]

    entries = [_counting_states(replay)]
    if replay.edited:
        steps = replay.frame(
            "steps",
            STEP_FIELDS,
            (row for replayed_cells in replay.replayed_cells() for row in step_rows(*replayed_cells, as_of)),
        )
        entries = [with_steps(entries[0], steps, keys)]
    if states := [each for each in withdrawn if isinstance(each, MasterState) and each.content != each.base]:
        entries.append(_withdrawn_states(replay, states))
    if batches := [each.id for each in withdrawn if isinstance(each, Workbook)]:
        entries.append(replay.narrowed(withdrawn_edit_entries(replay.batches.rows("edit", batches), index.key_types)))

    def about(each: MasterState | Workbook) -> tuple[object, ...]:
        commit = index.recorded_in[each.id]
        gone = None if each.id in counting else index.withdrawn[each.id]
        withdrawal = (gone.commit.at, gone.commit.by, gone.reason, gone.status) if gone else (None,) * 4
        return each.id, each.title, commit.at, commit.by, *withdrawal

    fields = {INPUT: "string", **{field(name): kind for name, kind in _ABOUT.items()}, "_scd2_withdrawn": "string"}
    inputs = small_frame(replay.spark, fields, list(map(about, index.inputs.values())))
    names = [*ENTRY_FIELDS[:5], "source", *ENTRY_FIELDS[5:], *list(_ABOUT)[1:]]
    columns = {
        "effective_date": F.col(DAY),
        "column": F.col(COLUMN),
        **{name: F.col(field(name)) for name in names},
        "status": F.coalesce("_scd2_withdrawn", field("status")),
        "position": F.col(POSITION),
    }
    named = [value.alias(own_name(name, keys)) for name, value in columns.items()]
    return union_all(entries).join(F.broadcast(inputs), INPUT).select(*cols(keys), *named)


def _counting_states(replay: Replay) -> DataFrame:
    index = replay.index
    dated = [(index.day_of(state), state.id, state is index.states[0]) for state in index.states]
    states = small_frame(replay.spark, {DAY: "date", INPUT: "string", IS_OPENING: "boolean"}, dated)
    rows = replay.master.join(F.broadcast(states), DAY).withColumn(CHAIN, F.lit(""))
    return master_entries(rows, replay.keys, index.compared_types, DAY)


def _withdrawn_states(replay: Replay, states: list[MasterState]) -> DataFrame:
    """What each changed against the state that preceded it at the time."""
    index = replay.index
    places: list[tuple[str, *tuple[object, ...]]] = []
    for state in states:
        earlier = index.batches_of(state.base)
        places += [(batch, state.id, depth, None, None, None) for depth, batch in enumerate(earlier)]
        own = index.differences[state.content, state.base].batch
        places.append((own, state.id, len(earlier), state.id, state.date, state.base is None))
    fields = {"batch": "string", CHAIN: "string", _DEPTH: "int", INPUT: "string", DAY: "date", IS_OPENING: "boolean"}
    rows = replay.batches.rows("master", {place[0] for place in places})
    values = master_values(rows, index, index.columns)
    placed = rows.join(F.broadcast(small_frame(replay.spark, fields, places)), "batch")
    chains = replay.narrowed(placed.select(*values, F.col("present").alias(PRESENT), *list(fields)[1:]))
    changed = chains.where(F.col(INPUT).isNotNull()).select(*cols(replay.keys), CHAIN)
    own_chains = join_on(chains, changed, [*replay.keys, CHAIN], "left_semi")
    return master_entries(own_chains, replay.keys, index.compared_types, _DEPTH)
