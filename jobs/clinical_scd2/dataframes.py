"""Offers the job's steps on any DataFrames. They keep no ledger, so a workbook that is applied twice counts twice."""

import datetime as dt
from collections.abc import Iterable, Sequence
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.compare.soundness import lacks_key
from clinical_scd2.core.edit import Edit
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import in_sheet_order, refusals, refused
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import (
    ACTIVE,
    DAWN,
    DAY,
    METADATA,
    PRESENT,
    START,
    as_source,
    col,
    cols,
    day,
    default_baseline,
    master_columns,
    opened,
    types_of,
)
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.intake.workbooks.keys import StudyKeys
from clinical_scd2.ledger.rows import EDIT_FIELDS
from clinical_scd2.readers.files import read_bytes
from clinical_scd2.readers.workbook.read import read_workbook
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.replay.cells import COLUMN, SHOWN_FIELDS, edit_events, edited_cells, edited_rows, with_typed_keys
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.run.steps import Scd2Result
from clinical_scd2.wording.findings import refusal

Names = str | Sequence[str]


def add_scd2_metadata(master_df: DataFrame, baseline: dt.date | None = None) -> DataFrame:
    """Return `historical_df`: each study of the master as an open version.

    Args:
        baseline: The day on which the versions start. The default is 100 days ago.

    Raises:
        InputError: If the master already has one of the Type 2 columns.
    """
    if taken := [name for name in master_df.columns if name.lower() in METADATA]:
        raise InputError(f'The master already has the column "{taken[0]}". If it is a history, use it as it is.')
    now = dt.datetime.now(dt.UTC)
    return opened(master_df.distinct(), baseline or default_baseline(now.date()), now)


def apply_workbook(
    historical_df: DataFrame, path: str | Path, keys: Names, additive_cols: Names = (), on: dt.date | None = None
) -> DataFrame:
    """Return `updated_source_df`: the active studies, with a workbook's amounts added and its values set.

    Args:
        additive_cols: The columns in which an amount adds. In any other, a value replaces the old one.
        on: The day from which the edits count, unless a row has its own. The default is today.

    Raises:
        InputError: If the workbook is refused, a column is missing, or a key is empty or on different active rows.
    """
    now, path = dt.datetime.now(dt.UTC), Path(path)
    on = on or now.date()
    _columns(historical_df, METADATA)
    keys, additive_cols = _columns(historical_df, keys), _columns(historical_df, additive_cols)
    active = historical_df.where(F.col(ACTIVE) == 1)
    types = {name: kind for name, kind in types_of(active).items() if name not in METADATA}
    key_types = {key: types[key] for key in keys}
    _require_one_row(active, keys, keys, "historical_df")

    schema = WorkbookSchema(keys, [name for name in types if name not in keys], additive_cols, types)
    parsed = read_workbook(path.name, read_bytes(path), schema, on)
    studies = StudyKeys(active, key_types, parsed.studies.values(), active.count())
    if faults := [*refusals(parsed.findings), *studies.findings(parsed)]:
        raise refusal(path.name, in_sheet_order(faults))

    # The active version is the master here: it has always been there, and is seen again today.
    days = F.explode(F.array(day(DAWN), F.greatest(day(on), F.col(START)))).alias(DAY)
    states = active.select(*cols(types), days, F.lit(True).alias(PRESENT))
    if edits := studies.edits(parsed):
        edited = {edit.column_name: types[edit.column_name] for edit in edits}
        shown_df = _shown(path.name, active, edits, key_types, edited)
        states = edited_rows(states, with_typed_keys(shown_df, key_types), keys, edited)
    return as_source(states.where(F.col(DAY) > day(DAWN)), now)


def apply_scd2(historical_df: DataFrame, updated_source_df: DataFrame, keys: Names, compare_cols: Names) -> Scd2Result:
    """Compare a source with the history, and return each step's DataFrame, from `joined_df` to `final_scd2_df`.

    Args:
        updated_source_df: The studies' new values. Without the Type 2 columns, they count from today.
        compare_cols: The columns whose change makes a new version, or "*" for all.

    Raises:
        InputError: If a column is missing, or a key is empty or on different rows of one day.
    """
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
    return Scd2Result(conformed(historical_df, layout), conformed(source, layout), keys, compare_cols, layout, now)


def _columns(df: DataFrame, names: str | Iterable[str]) -> list[str]:
    """Return `names` as `df` spells them, and refuse one that it lacks."""
    spelled = {name.lower(): name for name in df.columns}
    names = [names] if isinstance(names, str) else list(names)
    if missing := [name for name in names if name.lower() not in spelled]:
        name = missing[0]
        hint = " Start with add_scd2_metadata." if name in METADATA else did_you_mean(name, df.columns)
        raise InputError(f'The DataFrame has no column "{name}".{hint}')
    return [spelled[name.lower()] for name in names]


def _require_one_row(df: DataFrame, keys: Sequence[str], identity: Sequence[str], name: str) -> None:
    """Refuse the DataFrame `name` if a key is empty, or rows that differ share their `identity`."""
    content = row_hash({column: kind for column, kind in types_of(df).items() if column not in METADATA})
    counted = df.groupBy(*cols(identity)).agg((F.min(content) != F.max(content)).alias("_scd2_differs"))
    if row := counted.where(col("_scd2_differs") | lacks_key(keys)).first():
        key = row[: len(keys)]
        raise refusal(name, [refused("frame_empty_key" if None in key else "frame_key_twice", study=key)])


def _shown(
    name: str, active: DataFrame, edits: list[Edit], key_types: dict[str, str], edited: dict[str, str]
) -> DataFrame:
    """Return the edited cells' values from day to day. With no master to book them, additions simply add."""
    rows = [(name, *edit) for edit in edits]
    events = edit_events(small_frame(active.sparkSession, {"batch": "string", **EDIT_FIELDS}, rows), key_types, edited)
    master = active.withColumns({DAY: F.col(START), PRESENT: F.lit(True)})
    shown: list[tuple[object, ...]] = []
    faults = []
    for cell in edited_cells(
        master, events.select(*cols(key_types), COLUMN), events, key_types, edited, {name: name}, {}
    ):
        start, result = cell.master_values[0].day, replay_cell(cell)
        early = [sent.edit for sent in cell.edits if sent.edit.effective_date < start]
        faults += [refused("before_active_version", edit.cell, start=start) for edit in early]
        if result.overflow and result.overflow.sent:
            faults.append(refused("step_too_large", result.overflow.sent.edit.cell, column=cell.column))
        first_edit = min(sent.edit.effective_date for sent in cell.edits)
        shown += [(cell.keys, cell.column, on, value) for on, value, _ in result.days if on >= first_edit]
    if faults:
        raise refusal(name, in_sheet_order(faults))
    return small_frame(active.sparkSession, SHOWN_FIELDS, shown)
