"""Replays the audit log from the ledger: each change with its file, cell, reason and times."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.text import column_named, key_text
from clinical_scd2.frames.building import among, join_on, union_all
from clinical_scd2.frames.columns import (
    DAWN,
    DAY,
    MOMENT,
    OPEN_END,
    PRESENT,
    Axis,
    col,
    cols,
    day,
    field,
    moment,
    null_of,
    own_name,
)
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.frames.times import stored_time
from clinical_scd2.ledger.records import Input, MasterState, Rekey, Workbook
from clinical_scd2.ledger.rows import master_values, typed_keys
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.corrections import IS_REMOVED, corrected_rows, replaced_saves
from clinical_scd2.replay.rates import RATE, with_rates
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.cell import CellResult, CellTimeline
from clinical_scd2.rules.question import NO, YES, Answer
from clinical_scd2.rules.within_days import stepped_days

# An entry has the keys, its point, COLUMN, INPUT (the id of its state or workbook), POSITION and these as `field`s.
_OF_THE_ROW = ("cell", "reason", "requested_by", "notes", "reference", "approved_by")
ENTRY_FIELDS = ("op", "value", "old_value", "new_value", "status", *_OF_THE_ROW)
INPUT = "_scd2_input"
POSITION = "_scd2_position"
# Master rows come in chains: the states that count, and the past of each state that no longer does.
CHAIN = "_scd2_chain"
IS_OPENING = "_scd2_opening"
_MOVE = "struct<column:string,op:string,old:string,new:string>"

_CELL_ENTRY_FIELDS = {"keys": "array<string>", DAY: "date", COLUMN: "string", INPUT: "string", POSITION: "int"} | {
    field(name): "string" for name in ENTRY_FIELDS
}
_DEPTH = "_scd2_depth"
_REVALUED_AT = "revalued at "
_ABOUT = {
    "source": "string",
    "recorded_at": "timestamp",
    "recorded_by": "string",
    "withdrawn_at": "timestamp",
    "withdrawn_by": "string",
    "withdrawn_reason": "string",
}


def change_log(replay: Replay, as_of: dt.date = dt.date.max, *, is_brief: bool = False) -> DataFrame:
    """Return the whole log, with the entries of inputs that were replaced or retracted.

    If it `is_brief`, a study's first values are one entry, and a replaced save has only the rows that the next lacks.
    """
    index, keys, axis = replay.index, replay.keys, replay.axis
    counting = index.inputs.keys() - index.withdrawn.keys()
    withdrawn = [each for each in index.inputs.values() if each.id not in counting]

    entries = [_counting_states(replay, is_brief=is_brief)]
    if replay.edited:
        rows = (
            row for cell, result in replay.replayed_cells() for row in _timed_entries(cell, result, as_of, index.grain)
        )
        cells_df = replay.frame("steps", _CELL_ENTRY_FIELDS | axis.fields, rows)
        entries = [_with_cell_entries(entries[0], cells_df, keys, axis)]
    if index.answers:
        entries = [_with_leaving_answers(entries[0], replay)]
    if rekeys := [each for each in index.inputs.values() if isinstance(each, Rekey)]:
        entries = [_without_crossings(entries[0], replay), replay.narrowed(_rekey_entries(replay, rekeys))]
    if states := [each for each in withdrawn if isinstance(each, MasterState) and each.content != each.base]:
        entries.append(_withdrawn_states(replay, states, is_brief=is_brief))
    corrected = set(replaced_saves(index).values()) if is_brief else set()
    if corrected:
        entries.append(
            withdrawn_edit_entries(corrected_rows(replay).where(F.col(IS_REMOVED)), index.key_types, index.grain)
        )
    if batches := [each.id for each in withdrawn if isinstance(each, Workbook) and each.id not in corrected]:
        entries.append(replay.narrowed(withdrawn_edit_entries(replay.edits_in(batches), index.key_types, index.grain)))

    def about(each: Input) -> tuple[object, ...]:
        recorded = index.recorded_in[each.id]
        gone = None if each.id in counting else index.withdrawn[each.id]
        withdrawal = (gone.recorded.at, gone.recorded.by, gone.reason, gone.status) if gone else (None,) * 4
        return each.id, each.title, recorded.at, recorded.by, *withdrawal

    fields = {INPUT: "string", **{field(name): kind for name, kind in _ABOUT.items()}, "_scd2_withdrawn": "string"}
    inputs = replay.batches.workspace.listed(fields, list(map(about, index.inputs.values())))
    names = [*ENTRY_FIELDS[:5], "source", *ENTRY_FIELDS[5:], *list(_ABOUT)[1:]]
    columns = {
        "effective_date": F.col(DAY),
        **({"effective_timestamp": F.col(MOMENT)} if index.grain.has_times else {}),
        "column": F.col(COLUMN),
        **{name: F.col(field(name)) for name in names},
        "status": F.coalesce("_scd2_withdrawn", field("status")),
        "position": F.col(POSITION),
    }
    named = [value.alias(own_name(name, keys)) for name, value in columns.items()]
    return union_all(entries).join(F.broadcast(inputs), INPUT).select(*cols(keys), *named)


def chosen_entries(
    replay: Replay, since: dt.datetime | None, columns: Iterable[str], start: dt.date | None, end: dt.date | None
) -> DataFrame:
    """Return the log's entries that were recorded or withdrawn `since`, are about `columns`, and count in a range."""
    if start and end and start > end:
        raise InputError(f"The first day, {start}, is after the last, {end}. Swap them.")
    index, entries = replay.index, change_log(replay)
    own = {
        name: col(own_name(name, replay.keys)) for name in ("recorded_at", "withdrawn_at", "column", "effective_date")
    }
    if names := [column_named(name, index.columns, "in the history") for name in columns]:
        if unlogged := [name for name in names if name not in (*index.compared, *replay.edited)]:
            raise InputError(
                f'"{unlogged[0]}" is not compared, so the log has none of its changes. `scd2 diff` has them.'
            )
        entries = entries.where(own["column"].isin(names))
    if since:
        entries = entries.where((own["recorded_at"] >= moment(since)) | (own["withdrawn_at"] >= moment(since)))
    return (
        entries.where(own["effective_date"].between(day(start or DAWN), day(end or OPEN_END)))
        if start or end
        else entries
    )


def _counting_states(replay: Replay, *, is_brief: bool) -> DataFrame:
    index, grain, axis = replay.index, replay.index.grain, replay.axis
    causes = {grain.point(rekey.date): (rekey.id, False) for rekey in index.rekeys}
    causes |= {grain.point(*index.holds_from(state)): (state.id, index.is_opening(state)) for state in index.states}
    dated = [(point, *cause) for point, cause in causes.items()]
    states = replay.batches.workspace.listed(
        {axis.point: axis.types[-1], INPUT: "string", IS_OPENING: "boolean"}, dated
    )
    rows = replay.master.join(F.broadcast(states), axis.point).withColumn(CHAIN, F.lit(""))
    entries = _master_entries(rows, replay, axis.point, _first_logged(replay, is_brief=is_brief))
    if not index.rates:
        return entries
    named = with_rates(entries, index, field("old_value"), field("new_value"))
    return named.withColumn(field("reason"), F.concat(F.lit(_REVALUED_AT), RATE)).drop(RATE)


def _without_crossings(entries_df: DataFrame, replay: Replay) -> DataFrame:
    """Leave out that an old key leaves and a new one enters on the day of their re-key, which has its own entries."""
    days = [(key, change.date) for change in replay.index.key_changes.by_old.values() for key in change[:2]]
    linked = replay.frame("rekeyed", {"keys": "array<string>", DAY: "date"}, days)
    crossings = join_on(entries_df.where(F.col(COLUMN).isNull()), linked, [*replay.keys, DAY], "left_anti")
    return entries_df.where(F.col(COLUMN).isNotNull()).union(crossings)


def _rekey_entries(replay: Replay, rekeys: list[Rekey]) -> DataFrame:
    """Return an entry under both keys of each re-key."""
    rows = []
    for rekey in rekeys:
        said = {"op": "rekey", "old_value": key_text(rekey.old), "new_value": key_text(rekey.new), "status": "applied"}
        fields = [(said | {"reason": rekey.reason}).get(name) for name in ENTRY_FIELDS]
        at = replay.index.grain.values(rekey.date)[1:]
        rows += [(key, rekey.date, None, rekey.id, 0, *fields, *at) for key in (rekey.old, rekey.new)]
    return replay.frame("rekeys", _CELL_ENTRY_FIELDS | replay.axis.fields, rows)


def _withdrawn_states(replay: Replay, states: list[MasterState], *, is_brief: bool) -> DataFrame:
    """Return the entries for what each withdrawn state changed against the one that preceded it at the time."""
    index = replay.index
    places: list[tuple[Any, ...]] = []
    for state in states:
        earlier = index.batches_of(state.base)
        places += [
            (batch, state.id, depth, None, None, *[None] * len(replay.axis.points))
            for depth, batch in enumerate(earlier)
        ]
        own = index.differences[state.content, state.base].batch
        places.append(
            (own, state.id, len(earlier), state.id, state.base is None, *index.grain.values(state.date, state.at))
        )
    fields = {"batch": "string", CHAIN: "string", _DEPTH: "int", INPUT: "string", IS_OPENING: "boolean"}
    fields |= replay.axis.fields
    rows = replay.batches.rows("master", {place[0] for place in places})
    values = master_values(rows, index, index.columns)
    placed = rows.join(F.broadcast(replay.batches.workspace.listed(fields, places)), "batch")
    chains = replay.narrowed(placed.select(*values, F.col("present").alias(PRESENT), *list(fields)[1:]))
    changed = chains.where(F.col(INPUT).isNotNull()).select(*cols(replay.keys), CHAIN)
    own_chains = among(chains, changed, [*replay.keys, CHAIN])
    return _master_entries(own_chains, replay, _DEPTH, _first_logged(replay, is_brief=is_brief))


def _first_logged(replay: Replay, *, is_brief: bool) -> list[str] | None:
    """Return the columns whose first values a brief log needs: those in which one may book an addition, or be held."""
    return [name for name in replay.index.additive if name in replay.edited] if is_brief else None


def _master_entries(rows_df: DataFrame, replay: Replay, order: str, first_logged: list[str] | None) -> DataFrame:
    """Return an entry for each study that enters or leaves and each compared cell that moves, in rows with an INPUT.

    With `first_logged`, each study has one entry for the opening, and a new one's values only have theirs in those.
    """
    keys, compared, points = replay.keys, replay.index.compared_types, replay.axis.points
    timeline = Timeline([*keys, CHAIN], order)
    present, nothing = F.col(PRESENT), null_of("string")
    texts = F.array(*[as_text(col(name), kind) for name, kind in compared.items()]).cast("array<string>")
    was_present, none = F.coalesce(timeline.previous(PRESENT), F.lit(False)), F.array().cast("array<string>")
    rows = rows_df.withColumns({"_scd2_new": texts, "_scd2_was": was_present, "_scd2_first": timeline.is_first})
    # The values before are those of the study's last present row. The empty list keeps out those of the study before.
    known = F.when(present, F.col("_scd2_new")).when(F.col("_scd2_first"), none)
    before = F.last(known, ignorenulls=True).over(timeline.window.rowsBetween(Window.unboundedPreceding, -1))
    rows = rows.withColumn("_scd2_old", F.when(~F.col("_scd2_first") & (F.size(before) > 0), before))

    def move(column: Column, op: Column, old: Column, new: Column) -> Column:
        return F.struct(column.alias("column"), op.alias("op"), old.alias("old"), new.alias("new")).cast(_MOVE)

    crosses = (present != F.col("_scd2_was")) & ~F.col(IS_OPENING)
    moves = [F.when(crosses, move(nothing, F.when(present, "enter").otherwise("leave"), nothing, nothing))]
    op = F.when(F.col(IS_OPENING), "open").otherwise("change")
    for at, name in enumerate(compared):
        old, new = F.get("_scd2_old", at), F.get("_scd2_new", at)
        has_moved = present & ~old.eqNullSafe(new)
        if first_logged is not None:
            has_moved &= ~F.col(IS_OPENING) if name in first_logged else F.col("_scd2_old").isNotNull()
        moves.append(F.when(has_moved, move(F.lit(name), op, old, new)))
    if first_logged is not None:
        moves.append(F.when(present & F.col(IS_OPENING), move(nothing, op, nothing, nothing)))
    found = rows.where(F.col(INPUT).isNotNull()).select(
        *cols(keys), *points, INPUT, F.explode(F.array_compact(F.array(*moves))).alias("_scd2_move")
    )
    moved = F.col("_scd2_move")
    entry = _entry(op=moved["op"], old_value=moved["old"], new_value=moved["new"], status=F.lit("applied"))
    return found.select(*cols(keys), *points, moved["column"].alias(COLUMN), INPUT, F.lit(0).alias(POSITION), *entry)


def _timed_entries(cell: CellTimeline, result: CellResult, as_of: dt.date, grain: Grain) -> Iterator[tuple[Any, ...]]:
    """Yield `_cell_entries` at the history's grain.

    A day's net move stands in place of the master's last step, and the other steps are `netted`. Where the cell follows
    the steps, the master's own entries say all.
    """
    if not grain.has_times:
        yield from _cell_entries(cell, result, as_of)
        return
    days = {day.date: day for day in stepped_days(cell, result, grain)}
    judged = set()
    for entry in _cell_entries(cell, result, as_of):
        _, on, _, batch, *_ = entry
        if batch is not None:
            yield *entry, grain.point(on)
        elif not days[on].follows:
            judged.add(on)
            yield *entry, days[on].steps[-1].at if days[on].steps else grain.point(on)
    for on, follows, steps, shown in days.values():
        has_net_move = on in judged or len(set(shown.values())) > 1
        for step in steps[:-1] if has_net_move else steps:
            if not follows and not step.is_first:
                said = {"old_value": step.old, "new_value": step.new, "status": "netted"}
                yield cell.keys, on, cell.column, None, 0, *map(said.get, ENTRY_FIELDS), step.at


def _cell_entries(cell: CellTimeline, result: CellResult, as_of: dt.date) -> Iterator[tuple[Any, ...]]:
    """Yield a cell's log as rows. The master's have no INPUT. An edit overridden after `as_of` shows as applied."""
    answers = {
        (asked.subject.source, asked.subject.cell): asked.answer
        for asked in result.questions
        if asked.kind == "addition"
    }
    for entry in result.entries:
        batch, edit = (entry.sent.batch, entry.sent.edit) if entry.sent else (None, None)
        op, value, *details = (getattr(edit, name, None) for name in ("op", "value", *_OF_THE_ROW))
        answer = answers.get((entry.sent.file, entry.sent.edit.cell)) if entry.sent else entry.answer
        said = [
            _REVALUED_AT + entry.rate.name if entry.rate else "",
            details[1],
            _answer_text(answer) if answer else "",
        ]
        details[1] = "; ".join(filter(None, said)) or details[1]
        status = "applied" if entry.overridden_on and entry.overridden_on > as_of else entry.status
        place = cell.keys, entry.day, cell.column, batch, entry.position
        if op == "add" and status == "applied" and answer and answer.verdict not in (YES, NO):
            # An addition of which a part was included is two entries, so that the applied ones add up.
            yield *place, op, answer.verdict, entry.new, entry.new, "included", *details
            value = f"{entry.added:f}"
        yield *place, op, value, entry.old, entry.new, status, *details


def _answer_text(answer: Answer) -> str:
    return f"answered {answer.verdict} by {answer.by}: {answer.reason}"


def _with_leaving_answers(entries_df: DataFrame, replay: Replay) -> DataFrame:
    """Give a study's leaving the answer that it really left, as its reason."""
    asked = (question for _, result in replay.replayed_cells() for question in result.questions)
    said = {(each.keys, each.date): _answer_text(each.answer) for each in asked if each.kind == "left" and each.answer}
    if not said:
        return entries_df
    fields = {"keys": "array<string>", DAY: "date", field("answer"): "string"}
    answers = replay.frame("left", fields, [(*place, text) for place, text in said.items()])
    reason = F.when(F.col(field("op")) == "leave", F.col(field("answer"))).otherwise(F.col(field("reason")))
    joined = join_on(entries_df, answers, [*replay.keys, DAY], "left")
    return joined.withColumn(field("reason"), reason).drop(field("answer"))


def _with_cell_entries(entries_df: DataFrame, cells_df: DataFrame, keys: Sequence[str], axis: Axis) -> DataFrame:
    """Return the master's entries, with each move of an edited cell as the rules judged it, and then the edits."""
    place = [*keys, COLUMN, axis.point]
    judged = {field(name): f"_scd2_judged_{name}" for name in ("old_value", "new_value", "status", "reason")}
    moves = cells_df.where(F.col(INPUT).isNull()).select(
        *cols(place), *[F.col(name).alias(other) for name, other in judged.items()]
    )
    is_judged = F.col("_scd2_judged_status").isNotNull()
    values = {name: F.when(is_judged, F.col(other)).otherwise(F.col(name)) for name, other in judged.items()}
    names = [*keys, *axis.points, COLUMN, INPUT, POSITION, *map(field, ENTRY_FIELDS)]
    master = join_on(entries_df, moves, place, "left").select(
        *[values[name].alias(name) if name in values else col(name) for name in names]
    )
    return master.union(cells_df.where(F.col(INPUT).isNotNull()).select(*cols(names)))


def withdrawn_edit_entries(rows_df: DataFrame, key_types: Mapping[str, str], grain: Grain) -> DataFrame:
    """Return the entries for the edit rows of workbooks that no longer count."""
    entry = _entry(**{name: F.col(name) for name in ("op", "value", *_OF_THE_ROW) if name in rows_df.columns})
    places = {DAY: F.col("effective_date"), COLUMN: F.col("column_name"), INPUT: F.col("batch"), POSITION: F.lit(1)}
    if grain.has_times:
        places[MOMENT] = stored_time(places[DAY], "date").instant(grain.timezone)
    return rows_df.select(*typed_keys(key_types), *[value.alias(name) for name, value in places.items()], *entry)


def _entry(**values: Column) -> list[Column]:
    return [values.get(name, F.lit(None)).cast("string").alias(field(name)) for name in ENTRY_FIELDS]
