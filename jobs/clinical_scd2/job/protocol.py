"""What an Airflow task and the job say to each other. Neither side's libraries are imported here."""

import base64
import datetime as dt
import re
import zlib
from contextlib import suppress
from hashlib import sha256
from typing import Literal, Self

from pydantic import BaseModel

from clinical_scd2.config.dimension import Config

TASKS = ("snapshot_historical", "build_source", "detect_changes", "expire", "insert", "preserve", "publish")
FIRST_TASK, *MIDDLE_TASKS, LAST_TASK = TASKS
ALL_TASKS = "all"
NEEDS_ATTENTION = "needs_attention"  # it is a job only when it is cleared
Action = Literal["run", "answer", "approve", "reject", "retract", "rekey", "close", "reopen", "rebuild"]
LOG_WIDTH = 96  # Airflow's UI does not wrap a log, and shows this much on a laptop
_REPLY_MARKER = "SCD2_REPLY:"


def dag_run_id(day: dt.date, identity: str) -> str:
    """Return the id under which the ledger knows a DAG's run."""
    return f"{day}_{sha256(identity.encode()).hexdigest()[:16]}"


def is_dag_run_id(run_id: str) -> bool:
    return re.fullmatch(r"\d{4}-\d\d-\d\d_[0-9a-f]{16}", run_id) is not None


class _Message(BaseModel):
    def encode(self) -> str:
        """One word, which no shell, template engine or Databricks `{{ }}` reference can alter."""
        return base64.urlsafe_b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode())).decode()

    @classmethod
    def decode(cls, word: str) -> Self:
        return cls.model_validate_json(zlib.decompress(base64.urlsafe_b64decode(word)))


class Form(BaseModel):
    """What a person asks of a run."""

    action: Action = "run"
    dry_run: bool = False
    allow_removals: bool = False
    target: str = ""  # what to retract, the study to re-key, or the file whose questions to answer
    new_key: str = ""
    approval_ids: list[str] = []
    question_ids: list[str] = []  # with neither these nor a target, an answer is for all open questions
    verdict: str = ""
    day: dt.date | None = None  # to close or reopen, or from which the new key holds
    reason: str = ""


class Task(_Message):
    """The job's argument: `--task=WORD`."""

    config: Config
    home: str
    name: str  # one of TASKS, ALL_TASKS or NEEDS_ATTENTION
    run_id: str  # the same for all tasks and tries of one DAG run, and for no other run
    date: dt.date
    at: dt.datetime | None = None  # the run's own moment, at the grain of timestamps
    form: Form = Form()
    by: str = ""  # who triggered the run, for the ledger
    first_asked: dt.datetime | None = None  # when the run was triggered, if somebody has cleared it since
    announced: list[int] = []  # the history's versions in the asset's latest events


class Change(BaseModel):
    """What a run did to the history."""

    version: int | None = None  # of the history's Delta table afterwards
    counts: dict[str, int] = {}


class Reply(_Message):
    """What the job reports. It goes into the file that `--reply` names, or else on a last line of stdout."""

    skip: list[str] = []  # the later tasks that have nothing to do
    change: Change | None = None  # the DAG run's latest, in any try, or else a later one that was made outside the DAGs
    attention: str = ""  # the inputs that the run refused, a stale master, and what the run has asked or held back
    waiting: str = ""  # the questions and submissions of other runs that still wait
    inputs: list[str] = []  # for lineage: the address of each file or folder table, or a catalog table's name
    outputs: list[str] = []
    refusal: str = ""  # why the run could do nothing at all. A retry would not help

    def line(self) -> str:
        return _REPLY_MARKER + self.encode()

    @classmethod
    def on_line(cls, line: str) -> Self | None:
        """None also for a reply that was cut short. Users' text never starts a line, so it cannot pose as one."""
        if line.startswith(_REPLY_MARKER):
            with suppress(ValueError, zlib.error):
                return cls.decode(line.removeprefix(_REPLY_MARKER).rstrip())
        return None
