"""Lists what the rules found in the edited cells: questions, unbooked additions, and values ahead of the master."""

import datetime as dt
from collections.abc import Iterator
from decimal import Decimal
from itertools import takewhile

from pyspark.sql import DataFrame

from clinical_scd2.core.types import scale_of
from clinical_scd2.frames.columns import DAY, col, cols, own_name
from clinical_scd2.replay.cells import COLUMN
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.cell import unbooked
from clinical_scd2.wording.questions import question_text

_ANSWER_FIELDS = {"status": "string", "answer": "string", "answered_by": "string", "answer_reason": "string"}
_ROW_FIELDS = dict.fromkeys(("file", "cell", "reason", "requested_by", "reference"), "string")
_FIELDS = {"column": "string", "master_value": "string", "history_value": "string", "since": "date"}


def questions(replay: Replay, *, everything: bool) -> DataFrame:
    """The open questions; with `everything`, also those that are answered or settled, and the moves that matched."""

    def rows() -> Iterator[tuple[object, ...]]:
        for cell, result in replay.replayed_cells():
            for each in shown_questions(cell, result, only_open=not everything):
                row = each.keys, each.id, each.column, each.date, f"{each.amount:f}"
                if everything:
                    by, reason = (each.answer.by, each.answer.reason) if each.answer else (None, None)
                    yield *row, question_text(each), each.status, each.verdict, by, reason
                else:
                    yield *row, question_text(each)

    fields = {"amount": "string", "question": "string"} | (_ANSWER_FIELDS if everything else {})
    return _listed(replay, "questions", fields, rows())


def unbooked_additions(replay: Replay, as_of: dt.date) -> DataFrame:
    def rows() -> Iterator[tuple[object, ...]]:
        for cell, result in replay.replayed_cells():
            for id, date, amount, left, (edit, file, _) in unbooked(result, as_of):
                sums = f"{amount:f}", f"{left:f}", (as_of - date).days
                yield (
                    cell.keys,
                    id,
                    cell.column,
                    date,
                    *sums,
                    file,
                    edit.cell,
                    edit.reason,
                    edit.requested_by,
                    edit.reference,
                )

    return _listed(replay, "unbooked", {"amount": "string", "open": "string", "days": "int"} | _ROW_FIELDS, rows())


def added(replay: Replay) -> DataFrame:
    """Each edit that moved an additive cell, on the day that it took effect, as the bridge takes them."""
    rows = (
        (cell.keys, step.day, cell.column, f"{step.added:f}")
        for cell, result in replay.replayed_cells()
        for step in result.steps
        if step.sent and isinstance(step.added, Decimal) and step.added
    )
    return replay.frame(
        "added", {"keys": "array<string>", DAY: "date", COLUMN: "string", "_scd2_added": "string"}, rows
    )


def _listed(replay: Replay, name: str, fields: dict[str, str], rows: Iterator[tuple[object, ...]]) -> DataFrame:
    """`id`, the keys, `column`, `date` and the `fields`, with amounts as decimals, oldest first."""
    keys = replay.keys
    df = replay.records(name, {"id": "string", "column": "string", "date": "date"} | fields, rows)
    amounts = f"decimal(38,{max(map(scale_of, replay.index.additive.values()), default=2)})"
    own = {field: own_name(field, keys) for field in ("id", "column", "date", *fields)}
    values = [
        col(each).cast(amounts).alias(each) if field in ("amount", "open") else col(each) for field, each in own.items()
    ]
    return df.select(values[0], *cols(keys), *values[1:]).orderBy(own["date"], *cols(keys), own["column"], own["id"])


def cells_ahead(replay: Replay, on: dt.date) -> DataFrame:
    """The cells of studies in force on a day whose value then is not the master's, and since when."""

    def rows() -> Iterator[tuple[object, ...]]:
        for cell, result in replay.replayed_cells():
            seen = [sighting.present for sighting in cell.master_values if sighting.day <= on]
            days = [each for each in reversed(result.days) if each[0] <= on]
            if seen[-1:] == [True] and (ahead := list(takewhile(lambda each: each[1] != each[2], days))):
                yield cell.keys, cell.column, ahead[0][2], ahead[0][1], ahead[-1][0]

    return replay.records("ahead", _FIELDS, rows())
