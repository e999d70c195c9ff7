"""What a report is asked to describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from pyspark.sql import DataFrame

from clinical_scd2.config.dimension import Config
from clinical_scd2.report.model.records import Close


@dataclass(frozen=True)
class Subject:
    """A dimension on the day `as_of`, as it was known at the moment `known_at`.

    `history` holds all versions, and `added` the workbooks' edits as the bridge takes them. `log`, `ahead`,
    `questions`, `unbooked` and `inputs` have the columns of the records of those names. Values from `baseline` until
    `first_seen` are assumed. The bridge begins on `start`, by default the last close before `as_of`, or the baseline.
    """

    config: Config
    compare_cols: list[str]
    history: DataFrame
    log: DataFrame
    ahead: DataFrame
    as_of: date
    known_at: datetime
    baseline: date
    first_seen: date
    last_seen: date
    start: date | None
    added: DataFrame
    questions: DataFrame
    unbooked: DataFrame
    inputs: DataFrame
    refused: Sequence[str]  # the names of the files that are still refused
    closes: Sequence[Close]
