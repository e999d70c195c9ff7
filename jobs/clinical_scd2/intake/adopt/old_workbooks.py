"""Keeps out the workbooks that the job before an adoption may have applied, where rule 4a would not ask about them."""

import datetime as dt
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from pyspark.sql import functions as F

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import cols
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.intake import Intake
from clinical_scd2.ledger.rows import master_values


def shown_already(intake: Intake, name: str, edits: Sequence[Edit]) -> list[Finding]:
    """Refuse each addition of a new workbook to a cell that the adopted table changed on or after the row's date."""
    base = intake.base
    if not base.commits or not base.adopted_on or name in base.saves:
        return []
    last_day = max(state.date for state in base.commits[0].states if state.origin == "adopted")
    unasked_from = base.adopted_on if intake.config.master_books_additions else dt.date.min
    additions = [edit for edit in edits if edit.op == "add" and unasked_from <= edit.effective_date <= last_day]
    changed = _last_changes(intake, {edit.keys for edit in additions}) if additions else {}
    return [
        refused("adopted_has_addition", edit.cell, study=edit.keys, column=edit.column_name, day=day)
        for edit in additions
        if (day := changed.get((edit.keys, edit.column_name), dt.date.min)) >= edit.effective_date
    ]


def _last_changes(intake: Intake, studies: Collection[Key]) -> dict[tuple[Key, str], dt.date]:
    """Return the last day on which the adopted table changed each additive cell of the `studies`."""
    index, first = intake.base, intake.base.commits[0]
    adopted = [state for state in first.states if state.origin == "adopted"]
    batches = [index.differences[state.content, state.base].batch for state in adopted]
    order = {batch: at for at, batch in enumerate(batches)}
    rows = intake.batches.rows("master", batches).where(F.col("present"))
    rows = rows.select(*master_values(rows, index, index.key_types | index.additive), F.col("batch").alias("_scd2_in"))
    rows = rows.select(key_texts(index.key_types).alias("_scd2_study"), "_scd2_in", *cols(index.additive))
    wanted = small_frame(intake.spark, {"_scd2_study": "array<string>"}, [[study] for study in studies])
    found = rows.join(F.broadcast(wanted), "_scd2_study", "left_semi").collect()
    found.sort(key=lambda row: (row[0], order[row[1]]))
    return {
        (tuple(study), column): adopted[order[new[1]]].date
        for study, own in groupby(found, lambda row: row[0])
        for old, new in pairwise(own)
        for column in index.additive
        if old[column] != new[column]
    }
