"""Lists the inputs: each file and state that was ever offered, and each close."""

import datetime as dt
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.findings import Finding
from clinical_scd2.core.location import Location, entries
from clinical_scd2.core.text import amounts_text, encodable
from clinical_scd2.core.types import sum_type
from clinical_scd2.frames.conversion import try_cast
from clinical_scd2.ledger.batches import Batches
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import MasterState, Refusal, Rekey, Workbook
from clinical_scd2.ledger.rows import with_todays_names
from clinical_scd2.ledger.submissions import Submitted
from clinical_scd2.replay.replay import Replay
from clinical_scd2.wording.findings import outline, sentence


class OfferedInput(NamedTuple):
    """A file or a state of the master, and what became of it."""

    name: str
    kind: str
    date: dt.date | None
    status: str  # accepted, replaced, retracted, refused, waiting (for approval) or rejected
    net: str | None
    sha256: str | None
    recorded_at: dt.datetime
    recorded_by: str
    withdrawn_at: dt.datetime | None = None
    withdrawn_by: str | None = None
    reason: str | None = None  # why it was retracted or refused, or else why a study was re-keyed
    batch: str | None = None  # the batch that holds the file, if the ledger keeps it


class ListedClose(NamedTuple):
    """A close of the days up to `day`, with the totals that it signed."""

    day: dt.date
    at: dt.datetime
    by: str
    reason: str
    seal: str
    totals: dict[str, Decimal]
    reopened: bool


INPUT_FIELDS = OfferedInput._fields[:-1]  # those that users see


def offered(replay: Replay) -> list[OfferedInput]:
    """Return each file and state that was ever offered, in the order in which they were recorded."""
    inputs = _offered(replay.index, replay.batches)
    return sorted(inputs, key=lambda each: (each.recorded_at, each.date or dt.date.max, each.name))


def closes(index: LedgerIndex) -> list[ListedClose]:
    """Return each close, reopened ones too, with the latest day first."""
    found = [
        ListedClose(close.day, commit.at, commit.by, close.reason, commit.sha256 or "", close.totals, is_reopened)
        for commit, close, is_reopened in index.closes
    ]
    return sorted(found, key=lambda close: (close.day, close.at), reverse=True)


def still_refused(index: LedgerIndex, config: Config, home: Location) -> list[str]:
    """Return the names of the refused files that were neither accepted since, nor taken out of their folder."""

    def is_gone(refusal: Refusal) -> bool:
        folder = config.exports_folder(home) if refusal.kind == "export" else config.inbox_folder(home)
        with suppress(Scd2Error, OSError):  # whoever reads the tables may have no right to the folder
            return folder.exists() and refusal.name not in {encodable(each.name) for each in entries(folder)}
        return False

    return [name for name, refusal in index.refused_now.items() if not (refusal.in_folder and is_gone(refusal))]


def sent_files(batches: Batches, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each of the `wanted` batches with its file, exactly as it was sent."""
    rows = batches.rows("file", wanted).select("batch", "bytes").toLocalIterator() if wanted else ()
    return ((batch, bytes(content)) for batch, content in rows)


def sent_bytes(batches: Batches, batch: str) -> bytes:
    """Return one file exactly as it was sent."""
    return dict(sent_files(batches, [batch]))[batch]


def _offered(index: LedgerIndex, batches: Batches) -> Iterator[OfferedInput]:
    nets = _format_1_nets(index, batches)
    for each in index.inputs.values():
        recorded, gone = index.recorded_in[each.id], index.withdrawn.get(each.id)
        status = gone.status if gone else "accepted"
        row = OfferedInput(each.title, "workbook", each.date, status, None, None, recorded.at, recorded.by)
        row = (
            row._replace(kind="rekey", reason=each.reason)
            if isinstance(each, Rekey)
            else row._replace(sha256=each.sha256)
        )
        if gone:
            row = row._replace(withdrawn_at=gone.recorded.at, withdrawn_by=gone.recorded.by, reason=gone.reason)
        if isinstance(each, Workbook):
            yield row._replace(net=amounts_text(each.net or nets.get(each.id)) or None, batch=each.sha256 and each.id)
        else:
            yield row._replace(kind=each.origin) if isinstance(each, MasterState) else row
    for commit in index.commits:
        day = index.config.day_of(commit.at)
        for file in commit.answer_files:
            yield OfferedInput(
                file.name, "answers", day, "accepted", None, file.sha256, commit.at, commit.by, batch=file.id
            )
        for submitted in (index.submissions[each.id] for each in commit.submissions):
            yield from _not_approved(submitted) if submitted.status != "approved" else ()
        for bad in commit.refusals:
            why = " ".join(f"{finding.place} {_stored_sentence(finding)}".strip() for finding in bad.findings)
            sha256 = bad.content if len(bad.content) == 64 else None
            yield OfferedInput(
                bad.name, bad.kind, bad.date, "refused", None, sha256, commit.at, commit.by, reason=why, batch=bad.batch
            )


def _not_approved(submitted: Submitted) -> Iterator[OfferedInput]:
    sent, commit = submitted.submission, submitted.commit
    for file in sent.inputs.files:
        date, net = (file.date, amounts_text(file.net)) if isinstance(file, Workbook) else (sent.date, "")
        row = OfferedInput(
            file.name, sent.kind, date, submitted.status, net or None, file.sha256, commit.at, commit.by, batch=file.id
        )
        if submitted.status == "rejected":
            decided_in, decision = submitted.decisions[-1]
            row = row._replace(withdrawn_at=decided_in.at, withdrawn_by=decided_in.by, reason=decision.reason)
        yield row


def _stored_sentence(finding: Finding) -> str:
    """Word a finding from the ledger. One from an older release may lack the facts that today's sentence needs."""
    try:
        return sentence(finding) if finding.facts else outline(finding)
    except KeyError:
        return finding.code.replace("_", " ")


def _format_1_nets(index: LedgerIndex, batches: Batches) -> dict[str, dict[str, Decimal]]:
    """Return the net amounts of the workbooks of ledger format 1, which did not record them."""
    lacking = [each.id for each in index.inputs.values() if isinstance(each, Workbook) and each.net is None]
    nets: dict[str, dict[str, Decimal]] = {}
    for name, kind in index.additive.items() if lacking else ():
        additions = with_todays_names(batches.rows("edit", lacking), index).where(
            (F.col("op") == "add") & (F.col("column_name") == name)
        )
        for batch, total in additions.groupBy("batch").agg(F.sum(try_cast(F.col("value"), sum_type(kind)))).collect():
            nets.setdefault(batch, {})[name] = total
    return nets
