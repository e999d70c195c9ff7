"""Finds the new exports in the folder and on the command line, and their dates."""

import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.core.grain import Point
from clinical_scd2.core.location import Location, entries
from clinical_scd2.core.text import encodable
from clinical_scd2.intake.fingerprints import Fingerprints
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.exports.parts import PARQUET, is_parted, sha256_of
from clinical_scd2.intake.master.new_state import content_id
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.intake.request import LoadCommand
from clinical_scd2.readers.files import inbox_files
from clinical_scd2.readers.names import date_in_name, time_in_name
from clinical_scd2.wording.findings import RefusalError, refusal

_EXPORTS_IF_DATED = (".txt", ".tab", ".gz", ".zip", ".json")  # unlike a README.txt, these are read or refused


@dataclass(frozen=True)
class ExportFile:
    path: Location
    date: dt.date
    folder_sha256: Sequence[str] = ()
    at: dt.datetime | None = None


def new_in_folder(intake: Intake, until: Point) -> tuple[list[ExportFile], IntakeResult]:
    """Return the exports that are due and that the ledger has not seen, oldest first."""
    config, base, fingerprints = intake.config, intake.base, Fingerprints(intake)
    grain, run_date = intake.grain, intake.grain.day_of(until)
    try:
        paths = folder_exports(config.exports_folder(intake.home), may_be_absent=config.exports is None)
    except RefusalError as error:
        return [], IntakeResult(findings=error.findings)
    by_date, taken = _by_date(paths, lambda path: _date_in_folder(intake, path, run_date))
    files, first_day = [], intake.index.adopted_on or dt.date.min
    if early := [path.name for day in by_date if day < first_day for path in by_date[day]]:
        taken += IntakeResult(findings=[noted("exports_in_adopted_past", files=len(early), day=first_day)])
    for day in (day for day in by_date if day >= first_day):
        if day > run_date:
            taken += IntakeResult(findings=[noted("inbox_not_due", name=path.name, day=day) for path in by_date[day]])
            continue
        for at, same_time in _by_time(intake, day, by_date[day]).items():
            if (point := grain.point(day, at)) > until:
                taken += IntakeResult(
                    findings=[noted("inbox_not_due", name=path.name, day=grain.text(point)) for path in same_time]
                )
                continue
            hashed, unread = _hashed(same_time, fingerprints)
            recorded = base.latest_states.get((day, "export", at))
            # A file that was there when the ledger took another for its time must not undo that correction.
            seen = {recorded.sha256, *recorded.folder_sha256} if recorded else set()
            new = {sha256: path for sha256, path in hashed.items() if sha256 not in seen}
            rivals = len(new) + bool(recorded and recorded.sha256 in hashed and not base.is_retracted(recorded.id))
            taken += unread + (_sharing(new, rivals, day) if rivals > 1 else IntakeResult())
            files += [ExportFile(path, day, sorted(hashed), at) for path in new.values() if rivals == 1]
    fingerprints.save()
    return files, taken


def named_files(intake: Intake, command: LoadCommand) -> tuple[list[ExportFile], IntakeResult]:
    """Return the files of a `load`, oldest first. A folder that is not itself an export stands for those in it."""
    fingerprints = Fingerprints(intake)
    paths = [
        export
        for path in command.exports
        for export in (path.is_dir() and not is_parted(path) and folder_exports(path)) or [path]
    ]
    by_date, taken = _by_date(paths, lambda path: command.date or date_of_export(intake, path.name) or intake.today)
    files, in_folder = [], dated_in_folder(intake)
    for day, same_day in by_date.items():
        lying = _by_time(intake, day, in_folder.get(day, ()))
        for at, same in _by_time(intake, day, same_day).items():
            hashed, unread = _hashed(same, fingerprints) if len(same) > 1 else ({"": same[0]}, IntakeResult())
            taken += unread + (_sharing(hashed, len(hashed), day) if len(hashed) > 1 else IntakeResult())
            there = sorted(_hashed(lying.get(at, ()), fingerprints)[0])
            files += [ExportFile(path, day, there, at) for path in hashed.values() if len(hashed) == 1]
    return files, taken


def dated_in_folder(intake: Intake) -> dict[dt.date, list[Location]]:
    """Return the folder's files by date, for commands that leave its faults to `run`."""
    with suppress(RefusalError):
        paths = folder_exports(intake.config.exports_folder(intake.home))
        return _by_date(paths, lambda path: _date_in_folder(intake, path, intake.today))[0]
    return {}


def folder_exports(folder: Location, *, may_be_absent: bool = True) -> list[Location]:
    """List what is meant as an export in a folder, even if it will be refused."""
    paths = inbox_files(folder, may_be_absent=may_be_absent)
    for entry in (each for each in entries(folder) if not each.name.startswith((".", "_", "~$"))):
        path = folder / entry.name
        suffix = path.suffix.lower()
        if entry.is_folder:
            paths += [path] if is_parted(path) else []
        elif suffix in PARQUET or (suffix in _EXPORTS_IF_DATED and _is_dated(path)):
            paths.append(path)
    return sorted(paths, key=lambda path: path.name)


def refusing_export(
    path: Location, findings: Sequence[Finding], sha256: str = "", day: dt.date | None = None
) -> IntakeResult:
    name = encodable(path.name)
    content = sha256 or content_id(name, [finding.code for finding in findings])
    return refusing(name, "export", content, findings, day)


def date_of_export(intake: Intake, name: str) -> dt.date | None:
    """Return the date in a name. At the grain of timestamps, a time in UTC falls on its day in the dimension's zone."""
    day = date_in_name(name, intake.config.date_order)
    at = time_in_name(name, intake.config.timezone) if day and intake.grain.has_times else None
    return intake.grain.day_of(at) if at else day


def time_of_export(intake: Intake, name: str, day: dt.date) -> dt.datetime | None:
    """Return the time in a name, unless the file is taken for another `day`."""
    at = time_in_name(name, intake.config.timezone)
    return at if at and date_of_export(intake, name) == day else None


def _is_dated(path: Location) -> bool:
    try:
        return date_in_name(path.name) is not None
    except RefusalError:
        return True


def _date_in_folder(intake: Intake, path: Location, example: dt.date) -> dt.date:
    if day := date_of_export(intake, path.name):
        return day
    raise refusal(path.name, [refused("export_undated", example=f"{path.stem}_{example}{path.suffix}")])


def _by_date(
    paths: Iterable[Location], date_of: Callable[[Location], dt.date]
) -> tuple[dict[dt.date, list[Location]], IntakeResult]:
    by_date: dict[dt.date, list[Location]] = {}
    taken = IntakeResult()
    for path in paths:
        try:
            by_date.setdefault(date_of(path), []).append(path)
        except RefusalError as error:
            taken += refusing_export(path, error.findings)
    return dict(sorted(by_date.items())), taken


def _by_time(intake: Intake, day: dt.date, paths: Iterable[Location]) -> dict[dt.datetime | None, list[Location]]:
    """Group a day's files by the time in their names, unless the ledger has one of them without its time."""
    recorded = intake.base.latest_states.get((day, "export", None))
    is_untimed = recorded and time_of_export(intake, recorded.name, day)
    by_time: dict[dt.datetime | None, list[Location]] = {}
    for path in paths:
        by_time.setdefault(None if is_untimed else time_of_export(intake, path.name, day), []).append(path)
    return by_time


def _hashed(paths: Iterable[Location], fingerprints: Fingerprints) -> tuple[dict[str, Location], IntakeResult]:
    """Return the files by their hash. Of equal files the shortest name stays: the original, and not its copy."""
    hashed: dict[str, Location] = {}
    taken = IntakeResult()
    for path in sorted(paths, key=lambda path: len(path.name)):
        try:
            hashed.setdefault(sha256_of(path, fingerprints.sha256), path)
        except RefusalError as error:
            taken += refusing_export(path, error.findings)
    return hashed, taken


def _sharing(files: dict[str, Location], rivals: int, day: dt.date) -> IntakeResult:
    """Refuse the new ones among different files for one date, since nothing says which is the later."""
    finding = refused("exports_share_date", files=rivals, day=day)
    return sum((refusing_export(path, [finding], sha256, day) for sha256, path in files.items()), IntakeResult())
