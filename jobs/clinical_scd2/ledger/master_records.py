"""What a commit says of the master."""

import datetime as dt
from typing import Literal

from pydantic import AliasChoices, BaseModel, Field

from clinical_scd2.core.ids import new_id

Origin = Literal["adopted", "table", "export"]  # for one date, the later outranks the earlier


class RowSet(BaseModel):
    """A set of master rows: one export's, or one table version's. Several dates may share it."""

    id: str
    columns: dict[str, str]
    studies: int
    has_repeats: bool | None = None  # of identical rows. None in format 1


class Difference(BaseModel):
    """A batch of ledger rows: those by which `content` differs from `base`."""

    content: str
    base: str | None
    batch: str = Field(default_factory=new_id)
    rows: int = 0
    removed: int = 0


class MasterState(BaseModel):
    """The master on a date."""

    id: str = Field(default_factory=new_id)
    date: dt.date
    origin: Origin
    name: str
    content: str
    notes: list[str] = []  # the texts around an export's table
    sha256: str | None = None
    folder_sha256: list[str] = []  # of the files of this date that the exports folder had at the time
    version: int | None = None
    version_at: dt.datetime | None = None  # when `version` was committed. None in older ledgers
    as_of: dt.date | None = None  # the date of its snapshot, or of its last rows in a feed
    base: str | None = None  # the content that preceded it when it was taken in

    @property
    def title(self) -> str:
        return self.name if self.version is None else f"{self.name} version {self.version}"


class FeedRead(BaseModel):
    """How far a feed was read: a checksum for each day that was new, and a batch with a hash of each row."""

    table: str
    batch: str = Field(default_factory=new_id)
    days: dict[dt.date, str]


class MasterInputs(BaseModel):
    """Every field is a list, so that two of these can be added."""

    contents: list[RowSet] = []
    # Format 1 calls them encodings.
    differences: list[Difference] = Field(default=[], validation_alias=AliasChoices("differences", "encodings"))
    states: list[MasterState] = []
    skipped: list[str] = []  # contents of the master table that were bad or out of reach
    late: list[str] = []  # contents of the master table that came after their day was closed
    feed_reads: list[FeedRead] = []
