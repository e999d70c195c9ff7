"""Brings edited cells from the engine to the rules, and lays their values over the master's rows."""

import datetime as dt
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.grain import Grain, Point, from_micros
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.building import join_on, union_all
from clinical_scd2.frames.columns import (
    DAWN,
    DAY,
    DAYS,
    MOMENT,
    PRESENT,
    TEXT,
    Axis,
    col,
    cols,
    literal,
    master_columns,
)
from clinical_scd2.frames.conversion import as_text, try_cast
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.ledger.rows import EDIT_FIELDS, typed_keys
from clinical_scd2.rules.cell import CellResult, CellTimeline, FiledEdit, MasterValue
from clinical_scd2.rules.within_days import stepped_days

COLUMN = "_scd2_column"
SHOWN = "_scd2_shown"
SHOWN_FIELDS = {"keys": "array<string>", COLUMN: "string", DAY: "date", SHOWN: "string"}  # MOMENT may follow
_EVENT = "_scd2_event"
_EDITS_A_PARTITION = 100_000
_DETAILS = list(EDIT_FIELDS)[5:]
_SO_FAR = (Window.unboundedPreceding, Window.currentRow)


def edit_events(rows_df: DataFrame, key_types: Mapping[str, str], edited: Mapping[str, str]) -> DataFrame:
    """Return the ledger's edit rows as the keys, COLUMN and an event. `edited` gives the edited columns' types."""
    column, value = F.col("column_name"), F.col("value")
    for name, kind in edited.items():
        if kind != "string" and not is_numeric(kind):  # spelled as the master's values will be
            value = F.when(column == name, as_text(try_cast(F.col("value"), kind), kind)).otherwise(value)
    details = {name: F.col(name) for name in _DETAILS if name in rows_df.columns}
    event = _event(day=F.col("effective_date"), batch=F.col("batch"), op=F.col("op"), value=value, **details)
    return rows_df.where(column.isin(*edited)).select(*typed_keys(key_types), column.alias(COLUMN), event)


def edited_cells(
    master_df: DataFrame,
    cells_df: DataFrame,
    edits_df: DataFrame,
    key_types: Mapping[str, str],
    edited: Mapping[str, str],
    files: Mapping[str, str],
    sources: Mapping[dt.date, str],
    edits: int = 0,
    axis: Axis = DAYS,
) -> Iterator[CellTimeline]:
    """Yield each cell of `cells_df` with its edits and the master's values for it, a partition at a time.

    `files` names the workbooks by batch, and `sources` the master's states by day. `edits` bounds the number of edits.
    """
    cell = [*cols(key_types), F.col(COLUMN)]
    value = F.coalesce(*[F.when(F.col(COLUMN) == name, as_text(col(name), kind)) for name, kind in edited.items()])
    at = {"at": F.unix_micros(MOMENT)} if MOMENT in axis.points else {}
    master_values = join_on(cells_df.distinct(), master_df, list(key_types), "inner").select(
        *cell, _event(day=F.col(DAY), present=F.col(PRESENT), value=value, **at)
    )
    events = master_values.union(edits_df)
    if edits > _EDITS_A_PARTITION:
        events = events.repartition(edits // _EDITS_A_PARTITION + 1, *cell)
    timelines = events.groupBy(*cell).agg(F.concat_ws(",", F.collect_list(_EVENT)).alias(_EVENT))
    for keys, column, text in timelines.select(key_texts(key_types), COLUMN, _EVENT).toLocalIterator():
        yield _cell(tuple(keys), column, edited[column], json.loads(f"[{text}]"), files, sources)


def shown_rows(cell: CellTimeline, result: CellResult, grain: Grain) -> Iterator[tuple[object, ...]]:
    """Yield a row of SHOWN_FIELDS for each point at which the cell's value changes."""
    values: list[tuple[object, ...]] = [day[:2] for day in result.days]
    if grain.has_times:
        values = [(day.date, shown, at) for day in stepped_days(cell, result, grain) for at, shown in day.shown.items()]
    for at, value in enumerate(values):
        if at == 0 or value[1] != values[at - 1][1]:
            yield cell.keys, cell.column, *value


def with_typed_keys(df: DataFrame, key_types: Mapping[str, str]) -> DataFrame:
    """Return a frame from Python with the master's key columns in place of its list `keys`."""
    return df.select(*typed_keys(key_types), *cols(df.columns[1:]))


def _event(**fields: Column) -> Column:
    """Pack fields as JSON, which every engine hands over quickly and alike."""
    return F.to_json(F.struct(*[value.cast(TEXT).alias(name) for name, value in fields.items()])).alias(_EVENT)


def _cell(
    keys: Key,
    column: str,
    kind: str,
    events: Sequence[dict[str, str]],
    files: Mapping[str, str],
    sources: Mapping[dt.date, str],
) -> CellTimeline:
    master_values, edits = [], []
    for event in events:
        day, value = dt.date.fromisoformat(event["day"]), event.get("value")
        if batch := event.get("batch"):
            details = {name: event.get(name) for name in _DETAILS} | {"position": int(event["position"])}
            edit = Edit(keys, day, column, event["op"], value, **details)  # type: ignore[arg-type]
            edits.append(FiledEdit(edit, files[batch], batch))
        else:
            at = from_micros(int(event["at"])) if "at" in event else None
            master_values.append(MasterValue(day, event["present"] == "true", value, sources.get(day, ""), at))
    return CellTimeline(keys, column, kind, sorted(master_values, key=lambda value: value.at or value.day), edits)


def with_last_values(
    master_df: DataFrame, keys: Sequence[str], lacking: Mapping[str, Sequence[tuple[Point, Point]]], axis: Axis
) -> DataFrame:
    """Give each study its last value at the points whose state is `lacking` a column (rule 9)."""
    timeline = Window.partitionBy(*cols(keys)).orderBy(axis.point).rowsBetween(*_SO_FAR)
    kept = {}
    for name, times in lacking.items():
        lacks = reduce(or_, [F.col(axis.point).between(literal(first), literal(last)) for first, last in times])
        known = F.when(F.col(PRESENT) & ~lacks, F.struct(col(name).alias("value")))
        kept[name] = F.last(known, ignorenulls=True).over(timeline)["value"]
    if not kept:
        return master_df
    return master_df.select(*[kept.get(name, col(name)).alias(name) for name in master_df.columns])


def edited_rows(
    master_df: DataFrame, shown_df: DataFrame, keys: Sequence[str], edited: Mapping[str, str], axis: Axis = DAYS
) -> DataFrame:
    """Return the master's rows with the edited cells laid over them: one row for each study and point."""
    others = [name for name in master_columns(master_df) if name not in keys]
    image = F.struct(*cols([*others, PRESENT]))
    images = master_df.select(*cols(keys), *axis.points, image.alias("_scd2_image"))
    # A value is wrapped in a struct, so that a cleared cell differs from an untouched one.
    wrapped = F.struct(F.col(SHOWN).alias("value"))
    slots = {name: f"_scd2_cell{at}" for at, name in enumerate(edited)}
    overlays = shown_df.select(
        *cols(keys), *axis.points, *[F.when(F.col(COLUMN) == name, wrapped).alias(slot) for name, slot in slots.items()]
    )

    timeline = Window.partitionBy(*cols(keys)).orderBy(axis.point)
    carried = {
        name: F.last(name, ignorenulls=True).over(timeline.rowsBetween(*_SO_FAR))
        for name in ("_scd2_image", *slots.values())
    }
    last_of_point = ~F.lead(axis.point).over(timeline).eqNullSafe(F.col(axis.point))
    rows = union_all([images, overlays])
    single = rows.withColumns(carried | {"_scd2_last": last_of_point}).where(F.col("_scd2_last"))

    values = {name: F.col("_scd2_image")[name] for name in (*others, PRESENT)}
    for name, slot in slots.items():
        values[name] = F.when(F.col(slot).isNull(), values[name]).otherwise(
            try_cast(F.col(slot)["value"], edited[name])
        )
    return single.select(
        *[values.get(name, col(name)).alias(name) for name in (*master_columns(master_df), *axis.points, PRESENT)]
    )


def from_the_start(states_df: DataFrame, studies_df: DataFrame, axis: Axis) -> DataFrame:
    """Add each study's absence at the dawn of time, so that the source speaks for its whole past."""
    dawn = dict(zip(axis.points, axis.limits(DAWN), strict=True))
    absent = studies_df.distinct().withColumns({**dawn, PRESENT: F.lit(False)})
    return union_all([states_df, absent])
