"""Where workbooks stand ahead of the master."""

import datetime as dt
from collections.abc import Iterator
from itertools import takewhile

from pyspark.sql import DataFrame

from clinical_scd2.replay.replay import Replay

_FIELDS = {"column": "string", "master_value": "string", "history_value": "string", "since": "date"}


def cells_ahead(replay: Replay, on: dt.date) -> DataFrame:
    """The cells of studies in force on a day whose value then is not the master's, and since when."""

    def rows() -> Iterator[tuple[object, ...]]:
        for cell, result in replay.replayed_cells():
            seen = [sighting.present for sighting in cell.master_values if sighting.day <= on]
            days = [each for each in reversed(result.days) if each[0] <= on]
            if seen[-1:] == [True] and (ahead := list(takewhile(lambda each: each[1] != each[2], days))):
                yield cell.keys, cell.column, ahead[0][2], ahead[0][1], ahead[-1][0]

    return replay.records("ahead", _FIELDS, rows())
