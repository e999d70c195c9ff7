"""Rules 4 and 6 between workbooks: no money counted twice, and no two changes whose order would matter."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import functions as F

from clinical_scd2.core.errors import Problem
from clinical_scd2.core.text import key_text
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.intake.context import Draft
from clinical_scd2.ledger.records import Workbook
from clinical_scd2.ledger.rows import of_batches


class Edit(NamedTuple):
    """The ledger's edit fields, in their order."""

    keys: tuple[str, ...]
    effective_date: dt.date
    column_name: str
    op: str
    value: str | None
    position: int
    cell: str
    reason: str | None
    requested_by: str | None
    notes: str | None

    @property
    def target(self) -> tuple[tuple[str, ...], dt.date, str]:
        return self.keys, self.effective_date, self.column_name


@dataclass(frozen=True)
class Book:
    record: Workbook
    edits: list[Edit]


def guard(draft: Draft, books: Sequence[Book]) -> dict[str, list[Problem]]:
    """The problems of the `books` that clash with the ledger or with an earlier one of them, by name."""
    held = [versions for versions in draft.base.versions.values() if versions[-1].sha256]
    held = [versions for versions in held if not draft.base.is_retracted(versions[-1].id)]
    stored = _stored_books(draft, [version for versions in held for version in versions], books)
    newest = {versions[-1].id for versions in held}
    refused: dict[str, list[Problem]] = {}
    while True:
        # A workbook that is saved again is judged without the content that it replaces, and so are the others.
        replaced = {book.record.name for book in books} - refused.keys()
        seen = _Seen()
        for book in stored:
            seen.add(book, counts=book.record.id in newest and book.record.name not in replaced)
        for book in (book for book in books if book.record.name not in refused):
            if problems := seen.problems(book):
                refused[book.record.name] = problems
                if book.record.name in draft.base.versions:
                    break  # its old content stays after all
            else:
                seen.add(book, counts=True)
        else:
            return refused


class _Seen:
    def __init__(self) -> None:
        self._bytes: dict[str | None, str] = {}
        self._edits: dict[object, list[tuple[str, Edit, bool]]] = defaultdict(list)

    def add(self, book: Book, *, counts: bool) -> None:
        if counts:
            self._bytes[book.record.sha256] = book.record.name
        for edit in book.edits:
            self._edits[edit.target].append((book.record.name, edit, counts))

    def problems(self, book: Book) -> list[Problem]:
        name = book.record.name
        if twin := self._bytes.get(book.record.sha256):
            return [Problem("", f"it is a copy of {twin}, and would count twice. {_ways_out(twin)}")]
        problems = []
        for edit in book.edits:
            others = (each for each in self._edits.get(edit.target, ()) if each[0] != name)
            if fault := next(filter(None, (_clash(edit, *each) for each in others)), None):
                problems.append(Problem(edit.cell, fault))
        return problems


def _clash(edit: Edit, name: str, other: Edit, counts: bool) -> str | None:
    what = f'{edit.column_name} of "{key_text(edit.keys)}" on {edit.effective_date}'
    if edit.op == other.op == "add":
        if _addition(edit) != _addition(other):
            return None
        verb = "already adds" if counts else "once added"
        return f"{name} ({other.cell}) {verb} {edit.value} to {what} for the same reason. {_ways_out(name)}"
    if counts and (edit.op, edit.value) != (other.op, other.value):
        remedy = "Correct one of the two, or give this row another effective_date."
        return f"{name} ({other.cell}) also changes {what}, and their order would matter. {remedy}"
    return None


def _addition(edit: Edit) -> tuple[Decimal, list[str]]:
    return Decimal(edit.value or 0), (edit.reason or "").casefold().split()


def _ways_out(other: str) -> str:
    return (
        f"To correct {other}, save this file under that name, or `scd2 retract` it first. "
        "If it is new money, give it another reason."
    )


def _stored_books(draft: Draft, records: Iterable[Workbook], books: Sequence[Book]) -> list[Book]:
    """Each record, with only those of its edits that share a study, column and date with `books`."""
    stored = {record.id: Book(record, []) for record in records}
    targets = {edit.target for book in books for edit in book.edits}
    days = {day for _, day, _ in targets}
    near = [
        id for id, book in stored.items() if any(book.record.first_day <= day <= book.record.last_day for day in days)
    ]
    if near:
        fields = {"keys": "array<string>", "effective_date": "date", "column_name": "string"}
        wanted = F.broadcast(small_frame(draft.store.spark, fields, list(targets)))
        edits = of_batches(draft.store.ledger.rows(), "edit", near).join(wanted, list(fields), "left_semi")
        for batch, keys, *rest in edits.select("batch", *Edit._fields).collect():
            stored[batch].edits.append(Edit(tuple(keys), *rest))
    return list(stored.values())
