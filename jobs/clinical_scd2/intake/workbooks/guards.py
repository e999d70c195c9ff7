"""Checks workbooks against each other: no money counted twice, and no two changes whose order would matter."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import caseless, counted
from clinical_scd2.frames.building import small_frame
from clinical_scd2.intake.intake import Intake
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.ledger.rows import EDIT_FIELDS
from clinical_scd2.readers.files import is_excel
from clinical_scd2.readers.workbook.read import ends_its_line


class Save(NamedTuple):
    """One save of a workbook, with its edits."""

    record: Workbook
    edits: list[Edit]


def clashes(intake: Intake, new: Sequence[Save], replaces: Collection[str]) -> dict[str, list[Finding]]:
    """Return, by name, the findings of the `new` saves that clash with the ledger or with an earlier one of them."""
    base = intake.base
    known = [saves for saves in base.saves.values() if saves[-1].sha256 and not base.is_retracted(saves[-1].id)]
    stored = _stored_saves(intake, [record for saves in known for record in saves], new)
    newest = {saves[-1].id for saves in known}
    found = _strangers(intake, [save for save in new if save.record.name not in replaces])
    while True:
        # A workbook that is saved again is checked without the content that it replaces, and so are the others.
        replaced = {save.record.name for save in new} - found.keys()
        seen = _Seen()
        for save in stored:
            seen.add(save, counts=save.record.id in newest and save.record.name not in replaced)
        for save in (save for save in new if save.record.name not in found):
            if findings := seen.clashes(save):
                found[save.record.name] = findings
                if save.record.name in base.saves:
                    break  # its old content stays after all
            else:
                seen.add(save, counts=True)
        else:
            return found


class _Seen:
    def __init__(self) -> None:
        self._bytes: dict[str | None, str] = {}
        self._edits: dict[object, list[tuple[str, Edit, bool]]] = defaultdict(list)

    def add(self, save: Save, *, counts: bool) -> None:
        if counts:
            self._bytes[save.record.sha256] = save.record.name
        for edit in save.edits:
            self._edits[_target(edit)].append((save.record.name, edit, counts))

    def clashes(self, save: Save) -> list[Finding]:
        if twin := self._bytes.get(save.record.sha256):
            return [refused("copy_of_workbook", other=twin)]
        findings = []
        for edit in save.edits:
            others = (each for each in self._edits.get(_target(edit), ()) if each[0] != save.record.name)
            if finding := next(filter(None, (_clash(edit, *each) for each in others)), None):
                findings.append(finding)
        return findings


def _clash(edit: Edit, name: str, other: Edit, counts: bool) -> Finding | None:
    facts = {"other": name, "cell": other.cell, "column": edit.column_name, "study": edit.keys}
    if edit.op == other.op == "add":
        references = {caseless(edit.reference), caseless(other.reference)}
        if _addition(edit) == _addition(other) and (len(references) == 1 or "" in references):
            return refused(
                "addition_repeated", edit.cell, counts=counts, value=edit.value, day=edit.effective_date, **facts
            )
    elif counts and (edit.op, edit.value) != (other.op, other.value):
        return refused("order_between_workbooks", edit.cell, day=edit.effective_date, **facts)
    return None


def _target(edit: Edit) -> tuple[Key, dt.date, str]:
    return edit.keys, edit.effective_date, edit.column_name


def _addition(edit: Edit) -> tuple[Decimal, str]:
    return Decimal(edit.value or 0), caseless(edit.reason)


def _strangers(intake: Intake, new: Sequence[Save]) -> dict[str, list[Finding]]:
    """Find the saves that are too unlike the workbook that they would replace: another sender has used its name."""
    names = {save.record.name for save in new}
    waiting = [record for each in intake.base.waiting for record in each.submission.inputs.workbooks]
    newest = {each.name: each for each in (*intake.base.workbooks, *waiting) if each.name in names}
    put_back = {each.sha256 for each in intake.base.workbooks}
    new = [save for save in new if save.record.sha256 not in put_back]
    earlier = {each.id: each.name for each in newest.values() if each.edits}
    if not earlier:
        return {}
    studies, requesters = defaultdict(set), defaultdict(set)
    rows = intake.replay.edits_in(earlier).select("batch", "keys", "requested_by").distinct()
    for batch, keys, requester in rows.collect():
        studies[earlier[batch]].add(tuple(keys))
        requesters[earlier[batch]].add(caseless(requester))
    found = {}
    for record, edits in (save for save in new if save.record.name in studies):
        had, has = studies[record.name], {edit.keys for edit in edits}
        were, are = requesters[record.name] - {""}, {caseless(edit.requested_by) for edit in edits} - {""}
        dropped, is_same_sender = len(had - has), bool(were & are)
        if were and are and not is_same_sender:
            found[record.name] = [refused("name_taken", why="has only other requesters")]
        elif 2 * dropped > len(had) or (2 * dropped == len(had) and has - had and not is_same_sender):
            found[record.name] = [
                refused("name_taken", why=f"lacks {dropped:,} of its {counted(len(had), 'study', 'studies')}")
            ]
    return found


def cut_save(intake: Intake, name: str, data: bytes) -> list[Finding]:
    """Refuse a CSV file that is its earlier save, broken off within a row."""
    saved = intake.base.newest_save(name)
    if not saved or not saved.sha256 or is_excel(name, data[:8]) or ends_its_line(data):
        return []
    earlier = b"".join(bytes(row[0]) for row in intake.batches.rows("file", [saved.id]).select("bytes").collect())
    rest = earlier[len(data) :].lstrip(b"\0")
    return [refused("csv_cut_save")] if earlier.startswith(data) and rest[:1] not in (b"", b"\r", b"\n") else []


def whole_save(intake: Intake, record: Workbook) -> Save:
    """Return a save that the ledger holds, with all its edits."""
    return Save(record, [edit for _, edit in _collected(intake.replay.edits_in([record.id]))])


def _collected(edits_df: DataFrame) -> list[tuple[str, Edit]]:
    """Return the ledger's edit rows as edits, each with its batch."""
    names = [name for name in EDIT_FIELDS if name in edits_df.columns]  # older formats lack the last ones
    return [(batch, Edit(tuple(keys), *rest)) for batch, keys, *rest in edits_df.select("batch", *names).collect()]


def _stored_saves(intake: Intake, records: Iterable[Workbook], new: Sequence[Save]) -> list[Save]:
    """Return each record with only those of its edits that share a study, column and date with the `new` saves."""
    stored = {record.id: Save(record, []) for record in records}
    targets = {_target(edit) for save in new for edit in save.edits}
    days = {day for _, day, _ in targets}
    near = [id for id, (record, _) in stored.items() if any(record.first_day <= day <= record.last_day for day in days)]
    if near:
        fields = {"keys": "array<string>", "effective_date": "date", "column_name": "string"}
        wanted = F.broadcast(small_frame(intake.spark, fields, list(targets)))
        edits = intake.replay.edits_in(near).join(wanted, list(fields), "left_semi")
        for batch, edit in _collected(edits):
            stored[batch].edits.append(edit)
    return list(stored.values())
