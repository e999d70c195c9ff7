"""The ledger's commit records, format 1. docs/ledger.md describes them."""

import datetime as dt
from typing import Any, Literal

from pydantic import BaseModel, Field

from clinical_scd2.core.ids import new_id

FORMAT = 1
Origin = Literal["adopted", "table", "export"]


class Content(BaseModel):
    """A set of master rows: one export's, or one table version's. Several dates may share it."""

    id: str
    columns: dict[str, str]
    studies: int


class Encoding(BaseModel):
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


class Workbook(BaseModel):
    """One saved version of a workbook. Its `id` is the batch of its edits and of its bytes."""

    id: str = Field(default_factory=new_id)
    name: str
    date: dt.date
    sha256: str | None = None  # None for the values that `adopt` kept
    inbox_sha256: str | None = None  # of the inbox's file of this name at the time
    edits: int
    columns: list[str]
    first_day: dt.date
    last_day: dt.date


class Retraction(BaseModel):
    input: str
    reason: str


class Commit(BaseModel):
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
    contents: list[Content] = []
    encodings: list[Encoding] = []
    states: list[State] = []
    workbooks: list[Workbook] = []
    retractions: list[Retraction] = []
    skipped: list[str] = []  # contents of the master table that were bad or out of reach


class Receipt(BaseModel):
    """The proof that these table versions hold the replay of the ledger up to `sequence`."""

    format: int = FORMAT
    sequence: int
    at: dt.datetime
    run_id: str
    versions: dict[str, int]
    gold_settings: str
    counts: dict[str, int] = {}
    waiting: list[str] = []  # lines about edits whose study is absent
    waiting_batches: list[str] = []
