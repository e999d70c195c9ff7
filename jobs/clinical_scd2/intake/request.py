"""What a run is asked to do."""

import datetime as dt
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from clinical_scd2.core.ids import new_id


@dataclass(frozen=True)
class Adoption:
    table: str
    start: str
    end: str
    keep: Literal["master", "table"] | None = None
    drop: tuple[str, ...] = ()
    end_inclusive: bool | None = None


@dataclass(frozen=True)
class Request:
    command: Literal["run", "load", "retract", "rebuild", "adopt"]
    date: dt.date | None = None
    files: tuple[Path, ...] = ()  # workbooks for `run`, exports for `load`
    dry_run: bool = False
    target: str = ""
    reason: str = ""
    adoption: Adoption | None = None
    by: str = ""
    run_id: str = field(default_factory=new_id)
