"""Gathers what changed beyond the versions: in columns that are not compared, and between the saves of a workbook."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.building import among
from clinical_scd2.frames.columns import START, col, cols, comparable, day, field, own_name
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.ledger.rows import typed_keys
from clinical_scd2.queries.diff import DIFF_FIELDS, diff
from clinical_scd2.queries.published import Published
from clinical_scd2.replay.corrections import IS_REMOVED, SAVE, corrected_rows, replaced_saves
from clinical_scd2.report.collect import keyed_rows
from clinical_scd2.report.model import CellDifference, CorrectedRow, OtherChange


def other_changes(
    published: Published, studies: DataFrame | None, as_of: date, room: int
) -> tuple[list[OtherChange], list[str]]:
    """Return the changes in the columns that are not compared, and the columns that are left out to fit the `room`."""
    names = published.replay.index.uncompared
    if not names:
        return [], []
    later_df = _later_rows(published, names, studies, as_of)
    if len(rows := _listed(published, later_df, names, room + 1)) > room:
        # A column such as the time of the last update changes far more often than those that people ask about.
        counts = later_df.agg(*[F.count_if(_flag(published, name)).alias(f"n{at}") for at, name in enumerate(names)])
        quietest = sorted(zip(counts.collect()[0], names, strict=True))
        fitting = [
            name for at, (_, name) in enumerate(quietest) if sum(count for count, _ in quietest[: at + 1]) <= room
        ]
        rows = _listed(published, later_df, fitting, room) if fitting else []
    else:
        fitting = names
    found = [change for changes in rows for change in changes]
    return sorted(found, key=lambda change: change[:3]), [name for name in names if name not in fitting]


def _old(published: Published, name: str) -> str:
    return field(f"old{published.replay.index.uncompared.index(name)}")


def _flag(published: Published, name: str) -> str:
    return f"{_old(published, name)}_differs"


def _later_rows(published: Published, names: Sequence[str], studies: DataFrame | None, as_of: date) -> DataFrame:
    """Return each study's rows after its first, with each column's value before, and whether that differs."""
    keys, types = published.replay.keys, published.replay.index.columns
    rows = published.stretches(names).where(col(START) <= day(as_of))
    rows = rows if studies is None else among(rows, studies, keys)
    timeline = Timeline(keys, START)
    before = {_old(published, name): F.lag(col(name)).over(timeline.window) for name in names}
    later = rows.withColumns(before | {field("first"): timeline.is_first}).where(~F.col(field("first")))
    return later.withColumns(
        {
            _flag(published, name): ~comparable(col(name), types[name]).eqNullSafe(
                comparable(F.col(_old(published, name)), types[name])
            )
            for name in names
        }
    )


def _listed(published: Published, later_df: DataFrame, names: Sequence[str], most: int) -> list[list[OtherChange]]:
    """Return the changes of each of the first rows in which any of these columns has changed."""
    changed = later_df.where(reduce(or_, [F.col(_flag(published, name)) for name in names])).limit(most)
    triples = [each for name in names for each in (_flag(published, name), _old(published, name), name)]
    return [
        [OtherChange(key, on, name, *cells[3 * at + 1 : 3 * at + 3]) for at, name in enumerate(names) if cells[3 * at]]
        for key, on, *cells in keyed_rows(changed, published.config, [START, *triples])
    ]


def cell_differences(published: Published, start: date, as_of: date, room: int) -> list[CellDifference]:
    """Return the rows of `diff` that fit: first the changed cells, and then those of studies that entered or left."""
    keys = published.replay.keys
    if not room:
        return []
    own = [own_name(name, keys) for name in DIFF_FIELDS]
    first = diff(published, start, as_of).orderBy(col(own[-1]) != "changed", *cols([*keys, own[0]])).limit(room)
    found = [CellDifference(*row) for row in keyed_rows(first, published.config, own)]
    return sorted(found, key=lambda each: (each.kind != "changed", each.key, each.column, each.old or ""))


def corrections(published: Published, room: int) -> list[CorrectedRow]:
    """Return the rows that each save of a workbook took out or put in. Of many, those of the latest days are kept."""
    replay = published.replay
    if not replaced_saves(replay.index):
        return []
    names = (SAVE, IS_REMOVED, "effective_date", "column_name", "op", "value", "cell", "reason", "requested_by")
    latest = corrected_rows(replay).orderBy(F.desc("effective_date"), SAVE, "position", IS_REMOVED).limit(room)
    rows = latest.select(*typed_keys(replay.index.key_types), *[F.col(name).alias(field(name)) for name in names])
    found = [CorrectedRow(*row) for row in keyed_rows(rows, published.config, list(map(field, names)))]
    return sorted(found, key=lambda row: (row.batch, row.key, row.column, not row.is_removed, repr(row)))
