"""Tells how a dimension stands, and whether it needs a person. It reads the ledger's records, and none of its rows."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import Finding, refusals, warned
from clinical_scd2.core.location import Location, make_folder, write_whole
from clinical_scd2.core.text import counted, first_few, printable
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.table import Records
from clinical_scd2.queries.approvals import ListedApproval, approvals
from clinical_scd2.queries.inputs import still_refused
from clinical_scd2.wording.findings import sentence

_LAST_RUN = "last-run.json"


@dataclass(frozen=True)
class Status:
    """How a dimension stands now. `str()` gives what the command prints. Times are in the dimension's zone."""

    master_last_seen: dt.date
    master_age_days: int
    max_master_age_days: int | None
    master_is_stale: bool
    last_run: dt.datetime  # of any command that wrote, or of a run that found nothing new
    last_close: dt.date | None  # the last closed day
    seal: str | None  # of that close
    open_questions: list[str]  # their ids
    waiting_approvals: list[ListedApproval]
    refused: list[str]  # the names of the files, or of the master table, that are still refused
    unpublished: int  # commits that the history lacks, during a run or after a kill. The next run publishes them

    @property
    def needs_a_person(self) -> bool:
        return bool(self.master_is_stale or self.open_questions or self.waiting_approvals or self.refused)

    def __str__(self) -> str:
        age = f"{counted(self.master_age_days, 'day')} ago" if self.master_age_days else "today"
        lines = [
            f"The master was last seen on {self.master_last_seen}, {age}.",
            f"The last run was at {self.last_run:%Y-%m-%d %H:%M %Z}.",
            f"The days up to {self.last_close} are closed." if self.last_close else "No day is closed.",
        ]
        if self.unpublished:
            lines.append("A run is under way, or was interrupted. In that case the next one finishes it.")
        return "\n".join(map(printable, [*lines, "", *(self._waiting_lines() or ["Nothing waits for a person."])]))

    def _waiting_lines(self) -> list[str]:
        lines = list(map(sentence, staleness(self.master_last_seen, self.master_age_days, self.max_master_age_days)))
        submissions = [f"{each.name} ({each.id})" for each in self.waiting_approvals]
        for names, singular, plural, command in (
            (self.open_questions, "question is open", "questions are open", "questions"),
            (submissions, "input waits for approval", "inputs wait for approval", "approvals"),
            (self.refused, "input is refused", "inputs are refused", "run"),
        ):
            if names:
                named = ", ".join(first_few(names))
                lines.append(f"{counted(len(names), singular, plural)}: {named}. `scd2 {command}` says more.")
        return lines


class LastRun(BaseModel):
    """What the latest `run` saw. It is kept under `runs/`, since one that finds nothing new leaves no commit.

    Without it the ledger alone counts, so a lost note can only make the master look older than it is.
    """

    ledger: str  # the id of its first commit
    at: dt.datetime
    master_seen: dt.date
    is_table_refused: bool


def status(records: Records, config: Config, home: Location, now: dt.datetime) -> Status:
    """Return how the dimension stands at the moment `now`.

    Raises:
        MismatchError: If the ledger's chain is broken, since no run gets past that.
    """
    if records.broken:
        raise records.broken
    index, published = records.index, records.publications[-1] if records.publications else None
    noted = _last_run(index, config, home)
    seen = max(index.last_seen, noted.master_seen) if noted and index.is_live else index.last_seen
    age = max(0, (config.day_of(now) - seen).days)
    table = [config.master] if config.master and noted and noted.is_table_refused else []
    return Status(
        master_last_seen=seen,
        master_age_days=age,
        max_master_age_days=config.max_master_age_days,
        master_is_stale=bool(staleness(seen, age, config.max_master_age_days)),
        last_run=max(each.at for each in (index.commits[-1], published, noted) if each).astimezone(
            ZoneInfo(config.timezone)
        ),
        last_close=index.closed_through,
        seal=index.closed[-1].commit.sha256 if index.closed else None,
        open_questions=published.open_questions if published else [],
        waiting_approvals=approvals(index),
        refused=[*table, *still_refused(index, config, home)],
        unpublished=index.sequence - (published.sequence if published else 0),
    )


def staleness(seen: dt.date, age: int, most: int | None) -> list[Finding]:
    """Return a warning if a master that was `seen` so many days ago is older than max_master_age_days allows."""
    return [warned("master_stale", day=seen, age=age, most=most)] if most and age > most else []


def note_run(index: LedgerIndex, config: Config, home: Location, findings: list[Finding]) -> None:
    """Keep what a run's `findings` say of the master. A failure holds no run back."""
    if seen := [dt.date.fromisoformat(each.facts["day"]) for each in findings if each.code == "last_seen"]:
        earlier, folder = _last_run(index, config, home), config.runs_folder(home)
        noted = LastRun(
            ledger=index.commits[0].id,
            at=dt.datetime.now(dt.UTC),
            master_seen=max(*seen, earlier.master_seen if earlier else dt.date.min),
            is_table_refused=is_table_refused(config, findings),
        )
        with suppress(OSError):
            make_folder(folder)
            write_whole(folder / _LAST_RUN, noted.model_dump_json().encode())


def is_table_refused(config: Config, findings: list[Finding]) -> bool:
    """Tell whether a run has found the master table missing, or has refused its present content."""
    sources = {each.source.partition(" (")[0] for each in refusals(findings)}
    return config.master in sources


def _last_run(index: LedgerIndex, config: Config, home: Location) -> LastRun | None:
    try:
        noted = LastRun.model_validate_json((config.runs_folder(home) / _LAST_RUN).read_bytes())
    except (OSError, ValueError):
        return None
    return noted if noted.ledger == index.commits[0].id else None
