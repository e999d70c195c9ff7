"""Packs what an auditor asks for about a closed day into one ZIP file."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from io import BytesIO, StringIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import counted, printable
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.ledger.tally import ClosedDays
from clinical_scd2.queries.approvals import APPROVAL_FIELDS, approvals
from clinical_scd2.queries.decisions import ANSWER_FIELDS, answers
from clinical_scd2.queries.inputs import INPUT_FIELDS, OfferedInput, offered, sent_files
from clinical_scd2.queries.published import Published
from clinical_scd2.queries.records import column_types, table_rows
from clinical_scd2.queries.verify import verdict_lines
from clinical_scd2.report.gather import gather
from clinical_scd2.report.page import PAGE_LIMITS, render_page
from clinical_scd2.report.workbook import WORKBOOK_LIMITS, render_workbook
from clinical_scd2.wording.tabular import write_csv

CHECKSUMS = "SHA256SUMS"
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


def closed_days_with(index: LedgerIndex, day: dt.date) -> ClosedDays:
    """Return the first close that covers a day. Refuse a day that is open, since its figures may still change."""
    if found := next((closed for closed in index.closed if day <= closed.through), None):
        return found
    closed = f"The last closed day is {index.closed_through}" if index.closed else "No day is closed"
    raise InputError(f"Evidence is for a closed day, and {day} is open. {closed}: close it with `scd2 close {day}`.")


def evidence_pack(published: Published, day: dt.date, remarks: Sequence[str]) -> bytes:
    """Return the ZIP file for a store that has just been verified, with those `remarks`."""
    content, checksums = BytesIO(), []
    with ZipFile(content, "w", ZIP_DEFLATED) as pack:
        for name, data in _members(published, day, remarks):
            pack.writestr(name, data)
            checksums.append(f"{sha256(data).hexdigest()}  {name}")
        pack.writestr(CHECKSUMS, _text(checksums))
    return content.getvalue()


def _members(published: Published, day: dt.date, remarks: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    replay, index = published.replay, published.replay.index
    closed, inputs = closed_days_with(index, day), offered(replay)
    yield "seal.txt", _text(_seal_lines(published.config.history, day, closed))
    yield "verify.txt", _text(verdict_lines(index, published.config.history, remarks, closed.commit.sha256))
    yield "report.html", render_page(gather(published, PAGE_LIMITS, day)).encode()
    yield "report.xlsx", render_workbook(gather(published, WORKBOOK_LIMITS, day))
    yield "answers.csv", _csv(index, answers(replay), ANSWER_FIELDS)
    yield "approvals.csv", _csv(index, approvals(index, everything=True), APPROVAL_FIELDS)
    yield "inputs.csv", _csv(index, inputs, INPUT_FIELDS)
    paths = _paths([each for each in inputs if each.batch and _bears_on(index, each, day)])
    for batch, data in sent_files(replay.batches, paths):
        yield paths[batch], data


def _seal_lines(history: str, day: dt.date, closed: ClosedDays) -> list[str]:
    commit, close = closed.commit, closed.close
    totals = "".join(f", {name} {total:,f}" for name, total in close.totals.items())
    lines = [
        f"Evidence for {history} on {day}.",
        f"The days up to {close.day} were closed by {commit.by} at {commit.at:%Y-%m-%d %H:%M:%S} UTC: {close.reason}",
        f"Signed for {close.day}: {counted(close.studies, 'study', 'studies')}{totals}",
        f"Seal: {commit.sha256}",
        f"To check it against the ledger: scd2 verify --seal {commit.sha256}",
        f"To check these files: sha256sum -c {CHECKSUMS}",
    ]
    return list(map(printable, lines))


def _bears_on(index: LedgerIndex, file: OfferedInput, day: dt.date) -> bool:
    """Tell whether a file is dated up to the day, has a row that is, or is a sheet of answers."""
    save = index.inputs.get(file.batch or "")
    reaches_back = isinstance(save, Workbook) and save.first_day <= day
    return reaches_back or file.kind == "answers" or (file.date or day) <= day


def _paths(files: Iterable[OfferedInput]) -> dict[str, str]:
    """Return each file's place in the pack, by batch. What does not count lies in a folder named after its status."""
    paths: dict[str, str] = {}
    taken: set[str] = set()
    for file in files:
        folder, name = "answers" if file.kind == "answers" else "workbooks", _UNSAFE_IN_A_NAME.sub("_", file.name)
        path = f"{folder}/{name}" if file.status == "accepted" else f"{folder}/{file.status}/{name}"
        if path.casefold() in taken:
            path = f"{path.removesuffix(name)}{file.batch}/{name}"
        taken.add(path.casefold())
        paths[str(file.batch)] = path
    return paths


def _csv(index: LedgerIndex, records: Iterable[Any], fields: Sequence[str]) -> bytes:
    text = StringIO()
    write_csv(text, list(column_types(index, fields)), table_rows(index, records, fields))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
