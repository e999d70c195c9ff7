"""Reads a workbook's header row, to find what each column means."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from clinical_scd2.core.edit import Op
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Row, check_width, column_letters, trim
from clinical_scd2.readers.formats.units import CURRENCY
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.readers.workbook.words import ABOUT_A_COLUMN, MARKED_AS_NOTE

DETAILS = ("effective_date", "reason", "requested_by", "reference", "approved_by", "transfer_to", "new_study")
EFFECTIVE_DATE, REASON, REQUESTED_BY, REFERENCE, APPROVED_BY, TRANSFER_TO, NEW_STUDY = DETAILS
MAX_HEADER_LENGTH = 300
_OP = re.compile(r"[(\uff08] ?(add|set) ?[)\uff09]$", re.IGNORECASE)
_IN_CURRENCY = re.compile(rf"(?: in)?(?: | ?[(\[](?:in )?)({CURRENCY})[)\]]?(?= ?(?:\(\w+\))?$)", re.IGNORECASE)


class Target(NamedTuple):
    """What the cells under a header change, and how."""

    column: str
    op: Op


@dataclass
class Header:
    """The columns of one table, by position, and the faults of its header row."""

    row: Row
    keys: dict[str, int] = field(default_factory=dict)
    targets: dict[int, Target] = field(default_factory=dict)
    currencies: dict[int, str] = field(default_factory=dict)  # of those that name one, as "budget (EUR)" does
    plain_amounts: bool = False  # one of them adds without saying "(add)"
    details: dict[str, int] = field(default_factory=dict)
    uncompared: dict[int, str] = field(default_factory=dict)
    notes: dict[int, str] = field(default_factory=dict)
    faults: dict[int, CellError] = field(default_factory=dict)


class Vocabulary:
    """The headers that a `WorkbookSchema` knows."""

    def __init__(self, schema: WorkbookSchema) -> None:
        self._schema = schema
        self._meant = {name_form(name): name for name in (*DETAILS, *schema.keys, *schema.compare_cols)}
        earlier = {form: name for form, name in schema.renamed.items() if name in schema.types}
        self._known = {name_form(name): name for name in schema.types} | earlier | self._meant

    def name_of(self, cell: Cell) -> tuple[str | None, Op | None]:
        """Return the known column that a cell names, and the operation written after it."""
        if not isinstance(cell, str) or len(cell) > MAX_HEADER_LENGTH:
            return None, None
        name, op = self._name_and_op(text := trim(cell))
        if name is None:
            amount, amount_op = self._name_and_op(_IN_CURRENCY.sub("", text))
            if amount and amount in self._schema.compare_cols and is_numeric(self._schema.types.get(amount, "string")):
                return amount, amount_op
        return name, op

    def _name_and_op(self, text: str) -> tuple[str | None, Op | None]:
        name = self._known.get(name_form(text))
        if name or not (found := _OP.search(text)):
            return name, None
        return self._known.get(name_form(text[: found.start()])), "add" if found[1].lower() == "add" else "set"

    def header(self, row: Row) -> Header | None:
        """Read `row` as a header, if it is meant as one: it has a key and a column to change, one spelt right."""
        names = {self.name_of(cell)[0] for cell in row.cells.values()}
        if names.isdisjoint(self._schema.keys) and names.isdisjoint(self._schema.compare_cols):
            return None
        check_width(row)
        header = Header(row)
        labels = {at: label for at, cell in sorted(row.cells.items()) if (label := " ".join(trim(shown(cell)).split()))}
        seen: dict[object, int] = {}
        for at, label in labels.items():
            meaning = self._place(header, at, label, names)
            if (first := seen.setdefault(meaning, at)) != at:
                header.faults[at] = CellError("header_twice", label=label, other=column_letters(first))
        if len(header.keys) == len(self._schema.keys):
            return header if header.targets or header.faults or header.uncompared else None
        if len(header.keys) + len(header.targets) + len(header.details) + len(header.faults) < 2:
            return None
        missing = [key for key in self._schema.keys if key not in header.keys]
        header.faults.setdefault(min(labels), CellError("header_lacks_key", keys=missing))
        return header

    def _place(self, header: Header, at: int, label: str, present: Collection[str | None]) -> object:
        """Enter one column in `header`, and return what it means. No two columns may mean the same."""
        schema = self._schema
        name, op = self.name_of(label)
        if name is None and (near := self._nearest(label, present)):
            header.faults[at] = CellError("header_misspelt", label=label, nearest=near)
            return at
        if name is None and op is None and (not schema.open_ended or MARKED_AS_NOTE.search(label)):
            header.notes[at] = label if label not in header.notes.values() else f"{label} ({column_letters(at)})"
            return at
        if name in schema.compare_cols or (name is None and schema.open_ended):
            name = name or trim(_OP.sub("", label))
            target = header.targets[at] = Target(name, op or ("add" if name in schema.additive_cols else "set"))
            if not self._name_and_op(label)[0] and name in schema.types and (unit := _IN_CURRENCY.search(label)):
                header.currencies[at] = unit[1]
            header.plain_amounts |= target.op == "add" and op is None
            if target.op == "add" and (fault := self._why_no_addition(name)):
                header.faults[at] = fault
            return target
        if name is None or (op and name in self._meant.values()):
            header.faults[at] = CellError("header_not_changeable", label=label, columns=list(schema.compare_cols))
        elif name in schema.keys:
            header.keys[name] = at
        elif name in DETAILS:
            header.details[name] = at
        else:
            header.uncompared[at] = name
        return name or at

    def _why_no_addition(self, name: str) -> CellError | None:
        if name not in self._schema.additive_cols:
            return CellError("header_not_additive", column=name)
        if not is_numeric(type_ := self._schema.types.get(name, "string")):
            return CellError("header_adds_to_text", column=name, type=type_)
        return None

    def _nearest(self, label: str, present: Collection[str | None]) -> str | None:
        """Return the known header that `label` misspells, shortens or decorates."""
        if len(label) > MAX_HEADER_LENGTH or MARKED_AS_NOTE.search(label):
            return None
        form = name_form(_OP.sub("", label))
        for close in get_close_matches(form, self._meant, cutoff=0.9 if self._schema.open_ended else 0.8):
            # "Approved on", "Requested on", "Reference date" and "Transfer date" are columns of their own.
            if close not in DETAILS[2:] or get_close_matches(form, [close], cutoff=0.9):
                return self._meant[close]
        words = _words(re.sub(r"\(.*\)", "", form))
        taken = set().union(*(_words(name) for name in present if name))
        for name in self._meant.values():
            if name not in present and name not in DETAILS[1:] and not self._schema.open_ended:
                if words - taken and words <= _words(name):
                    return name
                # "New status" may be meant as the status, but "Status date" is not.
                is_about = name in self._schema.compare_cols and any(
                    map(ABOUT_A_COLUMN.fullmatch, words - _words(name))
                )
                if _words(name) <= _words(form) and len(words) <= len(_words(name)) + 2 and not is_about:
                    return name
        return None


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
