"""Defines what the tasks of a run hand on to one another: the plan, and what each has saved."""

import datetime as dt

from pydantic import BaseModel, Field

from clinical_scd2.core.findings import Finding
from clinical_scd2.core.ids import new_id
from clinical_scd2.ledger.batches import Staged
from clinical_scd2.ledger.records import Commit, Publication
from clinical_scd2.rules.question import Question
from clinical_scd2.run.blame import Objection
from clinical_scd2.run.scope import Scope
from clinical_scd2.storage.workspace import Part


class Plan(BaseModel):
    trial: str = Field(default_factory=new_id)
    now: dt.datetime
    config: str
    commits: list[Commit]  # the ledger as it was read
    commit: Commit | None  # what goes into it
    staged: list[Staged]
    findings: list[Finding]
    publication: Publication | None
    raised_before: list[str] = []  # the questions that an earlier try of this run has raised
    versions: dict[str, int] = {}  # the pinned outputs that exist, by table
    outdated: list[str] = []  # settings that name an output which is not what the publication says
    damaged: list[str] = []  # those of them that cannot be read
    scope: Scope = Scope()
    is_idle: bool = False  # the outputs hold all that the ledger does, and nothing is new
    needs_approval: bool = False  # some inputs count only so that they are checked, and the next trial holds them back
    rewrite: bool = False  # the history's columns change, or it holds rows that no MERGE can address


class CellReport(BaseModel):
    """What the rules found in the replayed cells."""

    cells: int = 0
    findings: list[Finding] = []
    open_questions: list[Question] = []
    watched_batches: list[str] = []
    objections: list[Objection] = []


class TaskOutput(BaseModel):
    """What one task of the DAG leaves for the next."""

    part: Part
    report: CellReport = CellReport()
