"""The job step by step, on any DataFrames and with no tables of ours. These read the clock and check their input."""

import datetime as dt
from collections.abc import Iterable, Sequence
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.actions import Scd2Result, scd2
from clinical_scd2.core.errors import InputError, Problem, refusal
from clinical_scd2.core.text import did_you_mean, key_text
from clinical_scd2.frames.columns import (
    ACTIVE,
    DAWN,
    DAY,
    METADATA,
    PRESENT,
    START,
    col,
    cols,
    day,
    master_columns,
    types_of,
)
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.digests import digest
from clinical_scd2.frames.invariants import lacks_key
from clinical_scd2.frames.joins import join_on
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.frames.metadata import as_source, default_baseline, opened
from clinical_scd2.intake.workbooks.keys import StudyKeys
from clinical_scd2.intake.workbooks.take import edits_of, in_sheet_order
from clinical_scd2.ledger.rows import EDIT_FIELDS, edit_keys
from clinical_scd2.readers.files import read_bytes
from clinical_scd2.readers.workbook import Shape, read_workbook
from clinical_scd2.replay.cells import COLUMN, EDIT, OUTCOME, OVERFLOW, cell_events
from clinical_scd2.replay.states import edited_states

Names = str | Sequence[str]


def add_scd2_metadata(master_df: DataFrame, baseline: dt.date | None = None) -> DataFrame:
    """`historical_df`: each study as an open version from `baseline`, by default 100 days ago."""
    if taken := [name for name in master_df.columns if name.lower() in METADATA]:
        raise InputError(f'The master already has the column "{taken[0]}". If it is a history, use it as it is.')
    now = dt.datetime.now(dt.UTC)
    return opened(master_df.distinct(), baseline or default_baseline(now.date()), now)


def apply_workbook(
    historical_df: DataFrame, path: str | Path, keys: Names, additive_cols: Names = (), on: dt.date | None = None
) -> DataFrame:
    """`updated_source_df`: the active studies, the workbook's amounts added and its values set, from `on` (today)."""
    now, path = dt.datetime.now(dt.UTC), Path(path)
    on = on or now.date()
    _columns(historical_df, METADATA)
    keys, additive_cols = _columns(historical_df, keys), _columns(historical_df, additive_cols)
    active = historical_df.where(F.col(ACTIVE) == 1)
    types = {name: kind for name, kind in types_of(active).items() if name not in METADATA}
    key_types = {key: types[key] for key in keys}
    _require_one_row(active, keys, keys, "historical_df")

    shape = Shape(keys, [name for name in types if name not in keys], additive_cols, types)
    workbook = read_workbook(path.name, read_bytes(path), shape, on)
    studies = StudyKeys(active, key_types, [workbook], active.count() + 1)
    if problems := [*workbook.problems, *studies.problems(workbook)]:
        raise refusal(path.name, in_sheet_order(problems))
    edits_df = small_frame(active.sparkSession, EDIT_FIELDS, edits_of(workbook, studies, on)).select(
        *edit_keys(key_types),
        F.col("effective_date").alias(DAY),
        F.col("column_name").alias(COLUMN),
        F.struct("op", "value", "position", "cell").alias(EDIT),
    )

    # The active version is the master here: it has always been there, and is seen again today.
    days = F.explode(F.array(day(DAWN), F.greatest(day(on), F.col(START)))).alias(DAY)
    states = active.select(*cols(types), days, F.lit(True).alias(PRESENT))
    if edited := {change.column: types[change.column] for change in workbook.changes}:
        events = cell_events(states, edits_df, keys, edited)
        _require_applicable(path.name, join_on(events, active.select(*cols(keys), START), keys, "inner"))
        states = edited_states(states, events, keys, edited)
    return as_source(states.where(F.col(DAY) > day(DAWN)), now)


def apply_scd2(historical_df: DataFrame, updated_source_df: DataFrame, keys: Names, compare_cols: Names) -> Scd2Result:
    """The last five stages as DataFrames. A source without the Type 2 columns is taken as today's."""
    now = dt.datetime.now(dt.UTC)
    _columns(historical_df, METADATA)
    source = (
        updated_source_df
        if METADATA.keys() <= set(updated_source_df.columns)
        else opened(updated_source_df, now.date(), now)
    )
    keys = _columns(source, _columns(historical_df, keys))
    others = [name for name in master_columns(source) if name not in keys]
    compare_cols = others if compare_cols in ("*", ["*"]) else _columns(source, compare_cols)
    _columns(source, master_columns(historical_df))
    _require_one_row(historical_df.where(F.col(ACTIVE) == 1), keys, keys, "historical_df")
    _require_one_row(source, keys, [*keys, START], "updated_source_df")

    # Spark's own union widens each column to a type that holds both sides.
    both = types_of(historical_df.unionByName(source, allowMissingColumns=True))
    layout = {name: kind for name, kind in both.items() if name not in METADATA} | METADATA
    return scd2(conformed(historical_df, layout), conformed(source, layout), keys, compare_cols, now)


def _columns(df: DataFrame, names: str | Iterable[str]) -> list[str]:
    """`names` as `df` spells them."""
    spelled = {name.lower(): name for name in df.columns}
    names = [names] if isinstance(names, str) else list(names)
    for name in (name for name in names if name.lower() not in spelled):
        hint = " Start with add_scd2_metadata." if name in METADATA else did_you_mean(name, df.columns)
        raise InputError(f'The DataFrame has no column "{name}".{hint}')
    return [spelled[name.lower()] for name in names]


def _require_one_row(df: DataFrame, keys: Sequence[str], identity: Sequence[str], name: str) -> None:
    content = digest({column: kind for column, kind in types_of(df).items() if column not in METADATA})
    counted = df.groupBy(*cols(identity)).agg((F.min(content) != F.max(content)).alias("_scd2_differs"))
    for row in counted.where(col("_scd2_differs") | lacks_key(keys)).take(1):
        key = row[: len(keys)]
        fault = (
            "a row has an empty key. Fill it in."
            if None in key
            else f'different rows have the key "{key_text(key)}". Keep one.'
        )
        raise refusal(name, [Problem("", fault)])


def _require_applicable(name: str, events: DataFrame) -> None:
    is_too_early = F.col(DAY) < F.col(START)
    is_too_large = (F.col(EDIT)["op"] == "add") & (F.col(OUTCOME)["new"] == OVERFLOW)
    faulty = events.where(F.col(EDIT).isNotNull() & (is_too_early | is_too_large))
    problems = [
        Problem(cell, f"it is dated before the active version's start, {start}. To change the past, use Dimension.run.")
        if too_early
        else Problem(cell, f"the total would not fit {column}. Correct the amount, or widen the column.")
        for cell, too_early, start, column in faulty.select(F.col(EDIT)["cell"], is_too_early, START, COLUMN).collect()
    ]
    if problems:
        raise refusal(name, in_sheet_order(problems))
