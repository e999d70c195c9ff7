"""Rules 1 and 5 of a workbook: which files of the inbox and the command line are new, and their dates."""

import datetime as dt
import hashlib
from dataclasses import dataclass
from pathlib import Path

from clinical_scd2.core.errors import InputError, Problem, refusal
from clinical_scd2.intake.context import Draft
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.readers.files import date_in_name, inbox_files, read_bytes


@dataclass(frozen=True)
class WorkbookFile:
    name: str
    date: dt.date
    data: bytes
    sha256: str
    inbox_sha256: str | None


def new_workbook_files(draft: Draft, run_date: dt.date) -> list[WorkbookFile]:
    """Oldest first. A file that is named outranks the inbox's file of that name."""
    inbox = {path.name: path for path in inbox_files(draft.spec.inbox_folder(draft.store.home))}
    named: dict[str, list[Path]] = {}
    for path in draft.request.files:
        named.setdefault(path.name, []).append(path)
    files = []
    for name in sorted({*inbox, *named}):
        try:
            if name in named:
                files.append(_named(draft, named[name], inbox.get(name), run_date))
            else:
                files.append(_from_inbox(draft, inbox[name], run_date))
        except InputError as error:
            draft.refusals.append(str(error))
    return sorted((file for file in files if file), key=lambda file: file.date)


def _from_inbox(draft: Draft, path: Path, run_date: dt.date) -> WorkbookFile | None:
    day = date_in_name(path.name, draft.spec.date_order)
    if day is None:
        example = f"{path.stem}_{run_date}{path.suffix}"
        raise _refused(path.name, f"a file in the inbox needs a date in its name. Rename it, such as to {example}.")
    if day > run_date:
        draft.notes.append(f"{path.name} waits for a run of {day} or later.")
        return None
    data = read_bytes(path)
    held, sha256 = _held(draft, path.name), _sha256(data)
    # An inbox file that was already there when a correction was named must not undo that correction.
    if held and sha256 in (held.sha256, held.inbox_sha256):
        return None
    return WorkbookFile(path.name, day, data, sha256, sha256)


def _named(draft: Draft, paths: list[Path], in_inbox: Path | None, run_date: dt.date) -> WorkbookFile | None:
    name = paths[0].name
    data, *others = {read_bytes(path) for path in paths}
    if others:
        raise _refused(name, "different files have this name, and a workbook is known by its name. Rename one.")
    held, sha256 = _held(draft, name), _sha256(data)
    counts = held is not None and not draft.base.is_retracted(held.id)
    day = date_in_name(name, draft.spec.date_order) or run_date
    if day > run_date:
        raise _refused(name, f"it is dated {day}, after the run's date {run_date}. Run it on that date or later.")
    if held and counts and held.date != day:
        remedy = f"To correct it, run it with --date {held.date}. To add it as a new workbook, put a date in its name."
        raise _refused(name, f"a workbook of this name was taken in for {held.date}. {remedy}")
    if held and counts and held.sha256 == sha256:
        return None
    return WorkbookFile(name, day, data, sha256, _sha256(read_bytes(in_inbox)) if in_inbox else None)


def _held(draft: Draft, name: str) -> Workbook | None:
    return draft.base.versions[name][-1] if name in draft.base.versions else None


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _refused(name: str, message: str) -> InputError:
    return refusal(name, [Problem("", message)])
