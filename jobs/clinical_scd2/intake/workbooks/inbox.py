"""Which files of the inbox and the command line are new, and their dates."""

import datetime as dt
import hashlib
from dataclasses import dataclass
from pathlib import Path

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.core.location import Location
from clinical_scd2.intake.context import Context
from clinical_scd2.readers.files import inbox_files, read_bytes
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.wording.findings import RefusalError, refusal


@dataclass(frozen=True)
class WorkbookFile:
    name: str
    date: dt.date
    data: bytes
    sha256: str
    inbox_sha256: str | None


def new_files(context: Context, run_date: dt.date) -> tuple[list[WorkbookFile], list[Finding]]:
    """Oldest first. A file that is named outranks the inbox's file of that name."""
    inbox = {path.name: path for path in inbox_files(context.spec.inbox_folder(context.store.home))}
    named: dict[str, list[Path]] = {}
    for path in context.request.files:
        named.setdefault(path.name, []).append(path)
    found: list[WorkbookFile | Finding | None] = []
    for name in sorted({*inbox, *named}):
        try:
            if name in named:
                found.append(_named(context, named[name], inbox.get(name), run_date))
            else:
                found.append(_from_inbox(context, inbox[name], run_date))
        except RefusalError as error:
            found += error.findings
    files = sorted((each for each in found if isinstance(each, WorkbookFile)), key=lambda file: file.date)
    return files, [each for each in found if isinstance(each, Finding)]


def _from_inbox(context: Context, path: Location, run_date: dt.date) -> WorkbookFile | Finding | None:
    day = date_in_name(path.name, context.spec.date_order)
    if day is None:
        raise refusal(path.name, [refused("inbox-undated", example=f"{path.stem}_{run_date}{path.suffix}")])
    if day > run_date:
        return noted("inbox-not-due", name=path.name, day=day)
    data = read_bytes(path)
    held, sha256 = context.base.newest_save(path.name), _sha256(data)
    # An inbox file that was already there when a correction was named must not undo that correction.
    if held and sha256 in (held.sha256, held.inbox_sha256):
        return None
    return WorkbookFile(path.name, day, data, sha256, sha256)


def _named(context: Context, paths: list[Path], in_inbox: "Location | None", run_date: dt.date) -> WorkbookFile | None:
    name = paths[0].name
    data, *others = {read_bytes(path) for path in paths}
    if others:
        raise refusal(name, [refused("name-twice")])
    held, sha256 = context.base.newest_save(name), _sha256(data)
    day = date_in_name(name, context.spec.date_order) or run_date
    if day > run_date:
        raise refusal(name, [refused("after-run-date", day=day, run_date=run_date)])
    if held and not context.base.is_retracted(held.id):
        if held.date != day:
            raise refusal(name, [refused("name-has-other-date", day=held.date)])
        if held.sha256 == sha256:
            return None
    return WorkbookFile(name, day, data, sha256, _sha256(read_bytes(in_inbox)) if in_inbox else None)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
