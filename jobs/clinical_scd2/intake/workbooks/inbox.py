"""Finds the new files in the inbox and on the command line, and their dates."""

import datetime as dt
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from clinical_scd2.core.findings import Finding, noted, refusals, refused, warned
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import encodable, printable
from clinical_scd2.intake.fingerprints import Fingerprints
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.refusals import refusing
from clinical_scd2.intake.request import SendCommand
from clinical_scd2.readers.answers import AnswerSheet, read_answers
from clinical_scd2.readers.files import files_in_subfolders, inbox_files, other_files, read_bytes
from clinical_scd2.readers.names import date_in_name
from clinical_scd2.wording.findings import DeclinedError, RefusalError, refusal

_FIT_NAME = re.compile(r"[^./\\][^/\\]*")
_LONGEST_NAME = 200  # bytes


@dataclass(frozen=True, eq=False)
class SentFile:
    """A workbook or, with `answers`, a filled-in sheet of questions."""

    name: str
    date: dt.date
    data: bytes
    sha256: str
    inbox_sha256: str | None  # of the inbox's file of this name
    answers: AnswerSheet | None = None
    sent_by: str | None = None  # nobody knows who put a file in the inbox


def new_files(
    intake: Intake, run_date: dt.date, workbooks: Sequence[Location] = ()
) -> tuple[list[SentFile], IntakeResult]:
    """Return the files to read, and what is said of the others. An original comes before its `(1)` or `_v2`."""
    inbox = _Inbox(intake, run_date)
    named: dict[str, list[Location]] = {}
    for path in workbooks:
        named.setdefault(encodable(path.name), []).append(path)
    files, others = [], IntakeResult(findings=inbox.findings)
    for name in sorted({*inbox.paths, *named}):
        try:
            found = inbox.named(named[name]) if name in named else inbox.in_folder(inbox.paths[name])
        except RefusalError as error:
            if content := inbox.hashes.get(name):
                others += refusing(name, "workbook", content, error.findings)
            else:
                others += IntakeResult(findings=error.findings)
            continue
        if isinstance(found, SentFile):
            files.append(found)
        elif found:
            others += IntakeResult(findings=[found])
    inbox.fingerprints.save()
    return sorted(files, key=lambda file: (file.date, len(file.name))), others


def sent_file(intake: Intake, command: SendCommand) -> SentFile | IntakeResult:
    """Return a file that came on its own, or else why it is not read."""
    name, saved = command.file_name, intake.base.newest_save(command.file_name)
    if not _FIT_NAME.fullmatch(name) or printable(name) != name or len(name.encode()) > _LONGEST_NAME:
        raise DeclinedError("sent", refused("name_unfit", name=name))  # its receipt is a file of this name
    is_correction = saved and command.corrects and not intake.base.is_retracted(saved.id)
    inbox = _Inbox(intake, saved.date if saved and is_correction else intake.today)
    if saved and (faults := refusals(inbox.findings)):  # an earlier save may lie there, and would undo this one
        raise RefusalError(faults)
    try:
        return inbox.given(name, command.data) or IntakeResult(findings=[noted("sent_before")])
    except RefusalError as error:
        return refusing(name, "workbook", _sha256(command.data), error.findings)


class _Inbox:
    def __init__(self, intake: Intake, run_date: dt.date) -> None:
        self._config, self._base, self._run_date = intake.config, intake.base, run_date
        self._applied = {(save.sha256, save.date): save.name for save in intake.base.workbooks}
        self._today, base = intake.today, intake.base
        newest = (saves[-1] for saves in base.saves.values())
        self._retracted = {(save.sha256, save.date): save.name for save in newest if base.is_retracted(save.id)}
        self._by = intake.header.by
        undecided = [each for each in base.submissions.values() if each.status in ("waiting", "rejected")]
        self._held = {file.sha256: each for each in undecided for file in each.submission.inputs.files}
        self._waiting = {each.submission.name: each.submission for each in base.waiting}
        # As with a save that counts, an inbox file that was there before a named one must not take its place.
        self._outranked = {
            (save.name, save.inbox_sha256) for each in undecided for save in each.submission.inputs.workbooks
        }
        replaced = (each.submission.inputs for each in base.submissions.values() if each.status == "replaced")
        self._outranked |= {(sheet.name, sheet.sha256) for inputs in replaced for sheet in inputs.answer_files}
        self.fingerprints = Fingerprints(intake, "inbox")
        self.hashes: dict[str, str] = {}
        self.paths: dict[str, Location] = {}
        folder = self._config.inbox_folder(intake.home)
        try:
            paths = inbox_files(folder, may_be_absent=self._config.inbox is None)
            self.paths = {encodable(path.name): path for path in paths}
            self.findings = [warned("in_subfolder", name=name) for name in files_in_subfolders(folder)]
            self.findings += [noted("inbox_other_kind", name=name) for name in other_files(folder)]
        except RefusalError as error:
            self.findings = error.findings

    def in_folder(self, path: Location) -> SentFile | Finding | None:
        """Return a file of the inbox, unless it is known or not due."""
        name = encodable(path.name)
        saved = self._base.newest_save(name)
        sha256 = self.hashes[name] = self.fingerprints.sha256(path)
        # An inbox file that was already there when a correction was named must not undo that correction.
        if sha256 in self._base.answer_files or (saved and sha256 in (saved.sha256, saved.inbox_sha256)):
            # But putting back the save that counts takes back one from the inbox that waits.
            is_put_back = name in self._waiting and not self._waiting[name].sent_by
            if not (is_put_back and saved and saved.sha256 == sha256 and not self._base.is_retracted(saved.id)):
                return None
        if (held := self._held.get(sha256)) and held.submission.name != name:
            return noted("copy_of_submission", name=name, other=held.submission.name, waits=held.status == "waiting")
        if held or (name, sha256) in self._outranked:
            return None
        data = read_bytes(path)
        sha256 = self.hashes[name] = _sha256(data)
        if answers := self._answers(name, data):
            return SentFile(name, self._run_date, data, sha256, sha256, answers)
        day = date_in_name(name, self._config.date_order)
        if day is None:
            raise refusal(name, [refused("inbox_undated", example=f"{path.stem}_{self._run_date}{path.suffix}")])
        if day > self._run_date:
            return noted("inbox_future" if day > self._today else "inbox_not_due", name=name, day=day)
        if other := self._retracted.get((sha256, day)):
            return noted("retracted_copy", name=name, other=other)
        if not saved and (other := self._applied.get((sha256, day))) and other not in self.paths:
            return noted("renamed", name=name, other=other)
        return SentFile(name, day, data, sha256, sha256)

    def named(self, paths: list[Location]) -> SentFile | None:
        """Return a file that the command names, unless it is known."""
        name = encodable(paths[0].name)
        data, *others = {read_bytes(path) for path in paths}
        self.hashes[name] = _sha256(data)
        if others:
            raise refusal(name, [refused("name_twice")])
        return self.given(name, data)

    def given(self, name: str, data: bytes) -> SentFile | None:
        """Return a file whose sender is known, unless it is in the ledger. It outranks the inbox's of that name."""
        sha256 = _sha256(data)
        if held := self._held.get(sha256):
            if held.status == "rejected":
                commit, decision = held.decisions[-1]
                raise refusal(name, [refused("rejected_before", by=commit.by, reason=decision.reason)])
            if held.submission.name != name:
                raise refusal(name, [refused("copy_of_submission", name=name, other=held.submission.name, waits=True)])
            if held.submission.sent_by:  # one from the inbox gains a sender, and then needs only one approval
                return None
        if answers := self._answers(name, data):
            is_known = sha256 in self._base.answer_files
            return None if is_known else SentFile(name, self._run_date, data, sha256, None, answers, self._by)
        day, saved = date_in_name(name, self._config.date_order) or self._run_date, self._base.newest_save(name)
        if day > self._run_date:
            raise refusal(name, [refused("after_run_date", day=day, run_date=self._run_date)])
        if saved and not self._base.is_retracted(saved.id):
            if saved.date != day:
                raise refusal(name, [refused("name_has_other_date", day=saved.date)])
            if saved.sha256 == sha256 and name not in self._waiting:
                return None
        in_inbox = self.fingerprints.sha256(self.paths[name]) if name in self.paths else None
        return SentFile(name, day, data, sha256, in_inbox, sent_by=self._by)

    def _answers(self, name: str, data: bytes) -> AnswerSheet | None:
        return read_answers(name, data, self._config.decimal_mark, self._config.encoding, self._config.required)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
