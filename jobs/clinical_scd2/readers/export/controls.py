"""Finds the rows and notes that count or sum an export's studies without a word such as "total".

They are known by their figures, and by a key of another form than the keys above them.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from clinical_scd2.readers.formats.grid import Cell, trim
from clinical_scd2.readers.tables.cell_kinds import KeyForm, figures_in, is_null_mark, key_form
from clinical_scd2.readers.tables.totals import RowKind, Totals
from clinical_scd2.readers.values.cells import shown

_COUNT = r"(?<![\w.,/:-])(\d{1,3}(?:[,.]\d{3}){1,3}|\d{1,12})(?![.,/:-]?\d)"
_STATED_ROWS = re.compile(rf"{_COUNT} (?:row|record)\(?s\b|\b(?:row|record)s ?[:=] ?{_COUNT}", re.IGNORECASE)
_CLOSING_COUNT = re.compile(rf"^\({_COUNT} \D+\)$")  # as a database's client ends a result, in any language
_PART_OF = re.compile(rf"{_COUNT} (?:out )?of {_COUNT}")
_TRAILER = re.compile(r"\W*(?:t|trlr?|trailer|footer|eof|end)(?:[ _](?:of[ _]\w+|record))?\W*", re.IGNORECASE)
_KEYS_OF_ONE_FORM = 5  # from so many on, a last key of another form stands out
_YEARS = range(2000, 2050)
_LONGEST_NUMBER = 15


def stated_rows(note: str, rows: int, *, is_below: bool) -> int:
    """Return how many rows a note speaks of, as "(5 rows affected)" and "2 of 5" do under 2 `rows`. Otherwise 0."""
    stated = [found[found.lastindex or 0] for found in _STATED_ROWS.finditer(note[:1000])]
    stated += [whole for part, whole in _PART_OF.findall(note[:1000]) if _whole(part) == rows]
    stated += _CLOSING_COUNT.findall(note[:1000]) if is_below else ()
    return max((count for count in map(_whole, stated) if count not in _YEARS or count < 2 * rows), default=0)


class BlockKeys(NamedTuple):
    """One key column of a block, trimmed, and which of its keys are one word with a digit or only digits."""

    texts: pa.Array
    is_identifier: pa.Array
    is_number: pa.Array

    @classmethod
    def of(cls, fields: pa.Array) -> "BlockKeys":
        texts = pc.utf8_trim_whitespace(fields.fill_null(""))
        return cls(texts, pc.match_substring_regex(texts, r"^[\w./-]*\d[\w./-]*$"), pc.ascii_is_decimal(texts))


class Controls:
    """Knows the studies read so far: how many they are, and the `forms` of their first keys."""

    def __init__(self, key_columns: list[int], columns: Collection[int], totals: Totals) -> None:
        self.studies = 0
        self.forms: set[KeyForm] = set()
        self.last: Mapping[int, Cell] = {}  # the filled cells of the latest study
        self._key_column, self._totals = key_columns[0], totals
        self._value_columns = set(columns) - set(key_columns)
        self._key_sum = 0.0
        self._has_subtotals = False

    @property
    def last_key(self) -> Cell:
        return self.last.get(self._key_column, "")

    def add(self, cells: Mapping[int, Cell]) -> None:
        self.studies, self.last = self.studies + 1, cells
        self.forms.add(key_form(self.last_key))
        self._key_sum += _number(self.last_key) or 0

    def add_block(self, last: Mapping[int, Cell], keys: BlockKeys) -> None:
        texts, is_code, is_number = keys
        masks = {"number": is_number, "code": pc.and_not(is_code, is_number), "name": pc.invert(is_code)}
        self.forms |= {KeyForm(form) for form, mask in masks.items() if pc.any(mask).as_py()}
        self._key_sum += pc.sum(texts.filter(is_number).cast(pa.float64()), min_count=0).as_py()
        self.studies, self.last = self.studies + len(texts), last

    def may_hide_total(self, is_number: pa.Array, amounts: Mapping[int, pa.Array]) -> bool:
        """Tell whether a row of a block may be a total with a number as its key, so that `verdict` must see it."""
        if not pc.any(is_number).as_py():
            return False
        sums, _ = self._totals.tally()
        for at, column in amounts.items():
            own = column.cast(pa.float64()).fill_null(0)
            gap = pc.abs(pc.subtract(pc.cumulative_sum(own, start=sums[at]), pc.multiply(own, 2)))
            is_sum = pc.and_(pc.less(gap, pc.add(pc.multiply(pc.abs(own), 1e-10), 0.01)), pc.not_equal(own, 0))
            if pc.any(pc.and_(is_number, is_sum)).as_py():
                return True
        return self._has_subtotals

    def is_count(self, cell: Cell) -> bool:
        """Tell whether a cell counts the studies. A trailer may count the header and itself too."""
        return any(figure in (self.studies, self.studies + 1, self.studies + 2) for figure in figures_in(cell))

    def verdict(self, cells: Mapping[int, Cell], *, is_at_foot: bool) -> RowKind:
        """Tell what a row is that no label shows to be a total."""
        key = cells.get(self._key_column, "")
        form = key_form(key)
        is_odd = form is not KeyForm.CODE and form not in self.forms
        if not self.studies or not (is_odd or is_at_foot or form is KeyForm.NUMBER):
            return RowKind.STUDY
        values = self._values(cells)
        worded = {at for at, cell in self._values(self.last).items() if is_wording(cell)}
        other = RowKind.STUDY
        if is_at_foot and _TRAILER.fullmatch(trim(shown(key))):
            other = RowKind.MAYBE_TRAILER if is_odd or worded - values.keys() else other
        if any(map(is_wording, values.values())):
            return other
        if not (is_odd or is_at_foot) and self._totals.rows_summed_by(values) < 2:
            return RowKind.STUDY
        counts = {at for at, cell in values.items() if self.is_count(cell)}
        sums = {at for at, cell in values.items() if self._totals.is_a_sum(cell)}
        counts_and_sums = bool(counts and sums and len(counts | sums) > 1)
        if is_odd and counts_and_sums:
            return self._total()
        if form is KeyForm.NUMBER and (verdict := self._of_numbered(key, values, is_odd, lacks_words=bool(worded))):
            return verdict
        if not is_at_foot:
            return RowKind.STUDY
        is_displaced = any(figures_in(values[at]) for at in worded & values.keys())
        # A count that is wrong, as in a file that has lost rows, leaves only the row's form to go by.
        may_count = bool(worded and values) and all(_number(cell) is not None for cell in values.values())
        if is_odd and may_count and self.studies >= _KEYS_OF_ONE_FORM:
            return RowKind.MAYBE_TRAILER
        if is_odd and form is KeyForm.NAME:
            is_bare_mark = not values and " " not in trim(shown(key)) and not self._totals.is_label(key)
            return RowKind.MAYBE_TRAILER if counts or sums or is_displaced or is_bare_mark else other
        return RowKind.MAYBE_TRAILER if is_displaced and (is_odd or counts_and_sums) else other

    def _of_numbered(self, key: Cell, values: Mapping[int, Cell], is_odd: bool, *, lacks_words: bool) -> RowKind | None:
        """Tell what a row with a number as its key is. A sum may be chance: a total needs two more signs, doubt one."""
        if (number := _number(key)) in self._next_keys():
            return None
        rows = self._totals.rows_summed_by(values)
        is_derived = number in (rows, self.studies) or (rows > 1 and number == self._key_sum)
        if rows > 1 and is_derived + is_odd + lacks_words > 1:
            return self._total()
        if (rows > 0 and is_odd) or (rows > 1 and is_derived) or (rows > 2 and lacks_words):
            return RowKind.MAYBE_TOTAL
        return None

    def _next_keys(self) -> tuple[float, ...]:
        """Return the numbers that would go on with the keys so far: after 10 and 20, these are 21 and 30."""
        if (last := _number(self.last_key)) is None:
            return ()
        step = 2 * (last - self._key_sum / self.studies) / max(1, self.studies - 1)
        return last + 1, last + step

    def _total(self) -> RowKind:
        self._has_subtotals = True
        self._totals.start_group()
        return RowKind.TOTAL

    def _values(self, cells: Mapping[int, Cell]) -> dict[int, Cell]:
        return {at: cell for at, cell in cells.items() if at in self._value_columns and not is_null_mark(cell)}


def is_wording(cell: Cell) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell)) and not figures_in(cell)


def _number(key: Cell) -> int | None:
    text = trim(shown(key))
    return int(text) if text.isdecimal() and len(text) <= _LONGEST_NUMBER else None


def _whole(digits: str) -> int:
    return int(re.sub(r"\D", "", digits))
