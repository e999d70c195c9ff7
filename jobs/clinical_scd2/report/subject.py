"""What a report is asked to describe."""

from dataclasses import dataclass
from datetime import date, datetime

from pyspark.sql import DataFrame

from clinical_scd2.config.spec import Spec


@dataclass(frozen=True)
class Subject:
    """A dimension on the day `as_of`, as it was known at the moment `known_at`.

    `history` holds all versions and `log` all changes. `ahead` holds the cells in which workbooks stand ahead
    of the master on `as_of`. Values from `baseline` until `first_seen` are assumed.
    """

    spec: Spec
    compare_cols: list[str]
    history: DataFrame
    log: DataFrame
    ahead: DataFrame
    as_of: date
    known_at: datetime
    baseline: date
    first_seen: date
