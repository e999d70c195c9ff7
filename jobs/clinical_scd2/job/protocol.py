"""What an Airflow task and the Spark job say to each other. Neither side's libraries are imported here."""

import base64
import datetime as dt
import zlib
from typing import Literal, Self

from pydantic import BaseModel

from clinical_scd2.config.spec import Spec

STAGES = ("snapshot_historical", "build_source", "detect_changes", "expire", "insert", "preserve", "publish")
ALL_STAGES = "all"
_REPLY_MARKER = "SCD2_REPLY:"


class _Message(BaseModel):
    def encode(self) -> str:
        """One word, which no shell, template engine or Databricks `{{ }}` reference can alter."""
        return base64.urlsafe_b64encode(zlib.compress(self.model_dump_json().encode())).decode()

    @classmethod
    def decode(cls, word: str) -> Self:
        return cls.model_validate_json(zlib.decompress(base64.urlsafe_b64decode(word)))


class Task(_Message):
    """The job's one argument: `--task=WORD`."""

    spec: Spec
    home: str
    stage: str  # one of STAGES, or ALL_STAGES
    run_id: str  # the same for all tasks and tries of one DAG run, and for no other run
    date: dt.date
    action: Literal["run", "retract", "rebuild"] = "run"
    dry_run: bool = False
    target: str = ""  # what to retract
    reason: str = ""
    by: str = ""  # who triggered the run, for the ledger


class Reply(_Message):
    """The job's last line on stdout. A wheel task that refuses input also ends its error with this line."""

    idle: bool = False  # nothing is new, so the later stages can be skipped
    published: bool = False  # this DAG run changed the history, in this try or an earlier one
    counts: dict[str, int] = {}
    refusal: str = ""  # permanent: do not retry

    def line(self) -> str:
        return _REPLY_MARKER + self.encode()

    @classmethod
    def find(cls, output: str) -> Self | None:
        """The reply in a job's output. Users' text never starts a line, so it cannot pose as one."""
        lines = [line.rstrip() for line in output.split("\n") if line.startswith(_REPLY_MARKER)]
        return cls.decode(lines[-1].removeprefix(_REPLY_MARKER)) if lines else None
