"""The ledger's commit records, format 1. docs/ledger.md describes them."""

import datetime as dt
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from clinical_scd2.core.findings import Finding
from clinical_scd2.core.ids import new_id

FORMAT = 1
Origin = Literal["adopted", "table", "export"]


class Content(BaseModel):
    """A set of master rows: one export's, or one table version's. Several dates may share it."""

    id: str
    columns: dict[str, str]
    studies: int


class Difference(BaseModel):
    """A batch of ledger rows: those by which `content` differs from `base`."""

    content: str
    base: str | None
    batch: str = Field(default_factory=new_id)
    rows: int = 0
    removed: int = 0


class State(BaseModel):
    """The master on a date."""

    id: str = Field(default_factory=new_id)
    date: dt.date
    origin: Origin
    name: str
    content: str
    sha256: str | None = None
    version: int | None = None
    base: str | None = None  # the content that preceded it when it was taken in

    @property
    def title(self) -> str:
        return self.name if self.version is None else f"{self.name} version {self.version}"


class Workbook(BaseModel):
    """One save of a workbook. Its `id` is the batch of its edits and of its bytes."""

    id: str = Field(default_factory=new_id)
    name: str
    date: dt.date
    sha256: str | None = None  # None for the values that `adopt` kept
    inbox_sha256: str | None = None  # of the inbox's file of this name at the time
    edits: int
    columns: list[str]
    first_day: dt.date
    last_day: dt.date

    @property
    def title(self) -> str:
        return self.name


class Retraction(BaseModel):
    input: str
    reason: str


class Inputs(BaseModel):
    """What a run takes in."""

    model_config = ConfigDict(populate_by_name=True)

    contents: list[Content] = []
    differences: list[Difference] = Field(default=[], validation_alias="encodings", serialization_alias="encodings")
    states: list[State] = []
    workbooks: list[Workbook] = []
    retractions: list[Retraction] = []
    skipped: list[str] = []  # contents of the master table that were bad or out of reach

    def __add__(self, other: "Inputs") -> Self:
        return self.model_copy(
            update={name: getattr(self, name) + getattr(other, name) for name in Inputs.model_fields}
        )

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, name) for name in Inputs.model_fields)


class Commit(Inputs):
    """What one run added to the ledger."""

    format: int = FORMAT
    id: str = Field(default_factory=new_id)
    sequence: int
    at: dt.datetime
    by: str
    command: str
    run_id: str
    package_version: str
    config: dict[str, Any]
    baseline: dt.date | None = None
    first_run: dt.date | None = None
    last_run: dt.date | None = None


class Receipt(BaseModel):
    """The proof that these table versions hold the replay of the ledger up to `sequence`."""

    format: int = FORMAT
    sequence: int
    at: dt.datetime
    run_id: str
    versions: dict[str, int]
    gold_settings: str
    counts: dict[str, int] = {}
    history_rows: int | None = None
    standing: list[Finding] = []  # what each run repeats: edits that wait for their study
    waiting_batches: list[str] = []  # the batches of those edits, which each run replays again
