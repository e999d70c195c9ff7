"""What an Airflow task and the job say to each other. Neither side's libraries are imported here."""

import base64
import datetime as dt
import zlib
from contextlib import suppress
from typing import Literal, Self

from pydantic import BaseModel

from clinical_scd2.config.dimension import Config

TASKS = ("snapshot_historical", "build_source", "detect_changes", "expire", "insert", "preserve", "publish")
FIRST_TASK, *MIDDLE_TASKS, LAST_TASK = TASKS
ALL_TASKS = "all"
Action = Literal["run", "answer", "approve", "reject", "retract", "rekey", "close", "reopen", "rebuild"]
_REPLY_MARKER = "SCD2_REPLY:"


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
    name: str  # one of TASKS, or ALL_TASKS
    run_id: str  # the same for all tasks and tries of one DAG run, and for no other run
    date: dt.date
    form: Form = Form()
    by: str = ""  # who triggered the run, for the ledger
    first_asked: dt.datetime | None = None  # when the run was triggered, if somebody has cleared it since


class Change(BaseModel):
    """What a run did to the history."""

    version: int | None = None  # of the history's Delta table afterwards
    counts: dict[str, int] = {}


class Reply(_Message):
    """What the job reports. It goes into the file that `--reply` names, or else on a last line of stdout."""

    skip: list[str] = []  # the later tasks that have nothing to do
    change: Change | None = None  # the DAG run's latest, in this try or an earlier one
    attention: str = ""  # the inputs that the run refused, and the questions that it raised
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
