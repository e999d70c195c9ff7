"""What every kind of master table offers."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import Offer
from clinical_scd2.ledger.master_records import State


class Sighting(NamedTuple):
    """A content of the master, and where in the table it is."""

    content: str
    version: int | None = None
    as_of: dt.date | None = None


class Source(ABC):
    """Making one raises RefusalError if nothing can be taken from the table."""

    timeline: dict[dt.date, Sighting]  # what the table says of the master, each from its day until the next
    first_day: dt.date = dt.date.min  # of those that are taken in

    @abstractmethod
    def offer(self, context: Context, states: Sequence[State]) -> Offer:
        """Reads what the ledger lacks of `states`, whose contents are the timeline's."""

    def progress(self, context: Context) -> Taken:
        """What the next run needs to know, once the states are judged."""
        return Taken()
