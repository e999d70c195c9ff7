"""What the first stage decides, and the later ones carry out."""

import datetime as dt

from pydantic import BaseModel, Field

from clinical_scd2.ledger.pending import Pending
from clinical_scd2.ledger.records import Commit, Receipt, new_id
from clinical_scd2.stages.scope import Scope
from clinical_scd2.storage.workspace import Part


class Plan(BaseModel):
    attempt: str = Field(default_factory=new_id)
    now: dt.datetime
    config: str
    commits: list[Commit]  # the ledger as it was read
    commit: Commit | None  # what goes into it
    pending: Pending
    receipt: Receipt | None
    versions: dict[str, int] = {}  # the pinned outputs that exist, by table
    outdated: list[str] = []  # settings that name an output which is not what the receipt says
    scope: Scope | None = None  # None: nothing is new
    rewrite: bool = False  # the history's columns change, or it holds rows that no MERGE can address
    refusals: list[str]
    notes: list[str]


class StageOutput(BaseModel):
    parts: dict[str, Part] = {}
    counts: dict[str, int] = {}
    notes: list[str] = []
    waiting: list[str] = []
    waiting_batches: list[str] = []
