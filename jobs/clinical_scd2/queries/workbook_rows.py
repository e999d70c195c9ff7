"""Lists what each row of a workbook has done to its cell. Receipts, previews and the web app all show these."""

import datetime as dt
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import functions as F

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.types import is_numeric, zero_of
from clinical_scd2.frames.building import among
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.replay.replay import Replay, ReplayedCell
from clinical_scd2.rules.numbers import EXACT
from clinical_scd2.wording.tabular import cell_text

Value = Decimal | str | None
_REMARKS = {
    "held": "held: see the question",
    "waiting": "waits until the master has the study",
    "included": "was already included",
    "overridden": "the master has changed it since",
}


class AppliedRow(NamedTuple):
    """An edit, with its cell's value before and after it."""

    edit: Edit
    day: dt.date  # on which it counts
    change: str  # as "+1,200.00" or "set to Active"
    before: Value
    after: Value
    added: Decimal | None
    status: str  # as in the log

    @property
    def remark(self) -> str:
        return "; ".join(
            filter(None, [self.edit.transfer and f"transfer {self.edit.transfer}", _REMARKS.get(self.status)])
        )


class DroppedRow(NamedTuple):
    """An edit that an earlier save of a workbook had, and a later one lacks."""

    study: Key
    column: str
    day: dt.date
    change: str


def cells_of(replay: Replay, batches: Collection[str]) -> Iterable[ReplayedCell]:
    """Replay only the studies that some workbooks name."""
    studies = replay.studies_in([], batches)
    narrowed = Replay(replay.index, replay.batches, lambda df: among(df, studies, replay.keys))
    return narrowed.replayed_cells()


def applied_rows(
    cells: Iterable[ReplayedCell], batches: Collection[str], types: Mapping[str, str]
) -> dict[str, list[AppliedRow]]:
    """Return the rows of each of some workbooks, by its batch, in the order of its sheets."""
    found: dict[str, list[AppliedRow]] = {batch: [] for batch in batches}
    for entry in (entry for _, result in cells for entry in result.entries):
        if entry.sent and entry.sent.batch in found:
            edit = entry.sent.edit
            kind = types[edit.column_name]
            values = _change(edit.op, edit.value, kind), typed(entry.old, kind), typed(entry.new, kind)
            found[entry.sent.batch].append(AppliedRow(edit, entry.day, *values, entry.added, entry.status))
    return {batch: sorted(rows, key=lambda row: row.edit.position) for batch, rows in found.items()}


def dropped_rows(replay: Replay, save: Workbook, most: int) -> list[DroppedRow]:
    """Return the first rows of the save before the newest one, `save`, that this no longer has."""
    saves = replay.index.saves[save.name][-2:]
    if len(saves) < 2 or not saves[0].edits:
        return []
    fields = ("keys", "column_name", "effective_date", "op", "value")
    surplus = F.sum(F.when(F.col("batch") == save.id, -1).otherwise(1)).alias("surplus")
    gone = replay.edits_in([each.id for each in saves]).groupBy(*fields).agg(surplus).where(F.col("surplus") > 0)
    return [
        DroppedRow(tuple(keys), column, day, _change(op, value, replay.index.columns[column]))
        for keys, column, day, op, value, count in gone.orderBy(*fields).take(most)
        for _ in range(count)
    ][:most]


def typed(text: str | None, kind: str) -> Value:
    """Return a number's text as a decimal with its column's decimals, and any other text as it is."""
    return EXACT.add(Decimal(text), zero_of(kind)) if text and is_numeric(kind) else text


def _change(op: str, text: str | None, kind: str) -> str:
    if (value := typed(text, kind)) is None:
        return "(clear)"
    return f"{value:+,f}" if op == "add" else f"set to {cell_text(value, separators=True)}"
