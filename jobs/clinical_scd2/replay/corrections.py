"""Finds the rows by which each save of a workbook differs from the save that it replaced."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.building import small_frame
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.ledger.rows import EDIT_FIELDS
from clinical_scd2.replay.replay import Replay

SAVE, IS_REMOVED = "_scd2_save", "_scd2_removed"
_CONTENT, _REPEAT, _SIDES = "_scd2_content", "_scd2_repeat", "_scd2_sides"


def replaced_saves(index: LedgerIndex) -> dict[str, str]:
    """Return the id of each save that was replaced, by the id of the save that took its place."""
    latest: dict[str, str] = {}
    replaced = {}
    for save in (each for each in index.inputs.values() if isinstance(each, Workbook)):
        if (earlier := latest.get(save.name)) in index.withdrawn and not index.is_retracted(earlier):
            replaced[save.id] = earlier
        latest[save.name] = save.id
    return replaced


def corrected_rows(replay: Replay) -> DataFrame:
    """Return the edit rows that a SAVE took out (IS_REMOVED) or put in. One that only moved in its sheet is neither."""
    pairs = replaced_saves(replay.index).items()
    sides = [(batch, later, batch == earlier) for later, earlier in pairs for batch in (earlier, later)]
    saves = small_frame(replay.spark, {"batch": "string", SAVE: "string", IS_REMOVED: "boolean"}, sides)
    rows = replay.edits_in({batch for batch, _, _ in sides}).join(F.broadcast(saves), "batch")
    said = [name for name in EDIT_FIELDS if name in rows.columns and name not in ("position", "cell")]
    rows = rows.withColumn(_CONTENT, F.to_json(F.struct(*said)))
    # Equal rows are numbered, so that dropping one of two shows.
    rows = rows.withColumn(
        _REPEAT, F.row_number().over(Window.partitionBy(SAVE, IS_REMOVED, _CONTENT).orderBy("position"))
    )
    paired = rows.withColumn(_SIDES, F.count("*").over(Window.partitionBy(SAVE, _CONTENT, _REPEAT)))
    return paired.where(F.col(_SIDES) == 1).drop(_CONTENT, _REPEAT, _SIDES)
