"""Tells which rows of an export are studies. A row left out ends a study, and a total taken in doubles the money."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from difflib import SequenceMatcher

import pyarrow as pa
import pyarrow.compute as pc

from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.export.blocks import Block
from clinical_scd2.readers.export.columns import Column
from clinical_scd2.readers.export.controls import BlockKeys, Controls
from clinical_scd2.readers.export.edges import Edges
from clinical_scd2.readers.export.table import ExportTable
from clinical_scd2.readers.formats.grid import Cell, Faults, Row, filled, trim
from clinical_scd2.readers.tables.cell_kinds import (
    NULL_MARKS,
    KeyForm,
    figures_in,
    is_identifier,
    is_null_mark,
    key_form,
    key_pattern,
)
from clinical_scd2.readers.tables.titles import is_banner, is_rule, reads_as_footnote
from clinical_scd2.readers.tables.totals import TOTAL_WORDS, RowKind, Tally, Totals
from clinical_scd2.readers.values.cells import shown

_TYPE_NAME = re.compile(
    r"(string|text|n?(var)?char|int(eger)?|bigint|decimal|num(ber|eric)?|double|float|date)(\(.*\))?"
)
_FOOTNOTE = "export_footnote_skipped"
_FAULTS = {
    RowKind.MAYBE_TOTAL: "export_row_may_be_total",
    RowKind.MAYBE_TRAILER: "export_row_may_be_trailer",
    RowKind.WRONG_TOTAL: "total_does_not_add_up",
}


class Studies:
    """Sees the rows of a table in order. A row is a study unless something shows that it is not.

    The table's foot starts at its last row with a key and values. Trailers and footers are looked for from there on.
    """

    def __init__(
        self, table: ExportTable, columns: Mapping[int, Column], key_columns: list[int], faults: Faults
    ) -> None:
        self._columns, self._key_columns, self._faults = columns, key_columns, faults
        self._labels = _forms(table.header.cells)
        self._foot = self._end = sys.maxsize
        self._is_in_footer = False
        self._amounts = [at for at, column in columns.items() if is_numeric(column.type) and at not in key_columns]
        self._totals = Totals(key_columns, columns, self._amounts)
        self._controls = Controls(key_columns, columns, self._totals)
        self._edges = Edges(key_columns[0], columns.keys() - key_columns)
        self._first: Row | None = None
        self._heads: list[tuple[Row, Tally]] = []  # the first and the latest row that may sum those below it
        self._last_number = 0

    @property
    def count(self) -> int:
        return self._controls.studies

    def find_foot(self, last_rows: list[Row]) -> int:
        """Learn from the table's last rows where its foot starts, and return that row's number."""
        if last_rows := [row for row in last_rows if filled(row)]:
            whole = (row for row in reversed(last_rows) if len(filled(row)) > 1 and not self._is_labelled_value(row))
            self._foot, self._end = next(whole, last_rows[0]).number, last_rows[-1].number
        return self._foot

    def keys_if_all_studies(self, block: Block) -> BlockKeys | None:
        """Return a block's first keys if it is surely all studies, which spares its rows the slower `why_not`."""
        keys = [BlockKeys.of(block.columns[at]) for at in self._key_columns]
        usual = keys[0].is_identifier
        if not self._last_number and not usual[0].as_py():
            return None
        for at in (
            at for at, column in self._columns.items() if column.type == "string" and at not in self._key_columns
        ):
            if pc.all(usual).as_py():
                break
            text = pc.utf8_lower(block.columns[at].fill_null(""))
            words = pc.and_not(pc.match_substring_regex(text, r"\pL{4}"), pc.is_in(text, pa.array(NULL_MARKS)))
            usual = pc.or_(usual, words)
        return keys[0] if pc.all(usual).as_py() and not any(map(self._has_odd_key, keys)) else None

    def _has_odd_key(self, keys: BlockKeys) -> bool:
        """Tell whether a key is empty, or may label a total or repeat the header."""
        header = re.escape(self._labels[self._key_columns[0]]).replace("_", "[ _]")
        odd = rf"(?i)^$|^{header}$|(^|[^\pL])(grand|sub|eind|zwischen)?({TOTAL_WORDS})($|[^\pL])"
        is_plain = pc.and_not(keys.is_identifier, pc.match_substring(pc.ascii_lower(keys.texts), "total"))
        others = keys.texts.filter(pc.invert(is_plain))
        return bool(others) and pc.any(pc.match_substring_regex(others, odd)).as_py()

    def take_block(self, block: Block, keys: BlockKeys, values: Mapping[int, pa.Array]) -> bool:
        """Count a block with these `keys` as studies, unless its amounts call for `why_not` after all."""
        if self._controls.may_hide_total(keys.is_number, {at: values[at] for at in self._amounts}):
            return False
        for at in self._amounts:
            if amounts := values[at].drop_null().cast(pa.float64()):
                self._totals.add(at, pc.sum(amounts).as_py(), len(amounts), pc.min_max(amounts).as_py().values())
                self._edges.amounts[at] += pc.sum(pc.not_equal(amounts, 0)).as_py()
        ends = [*(block.part(0, 2).rows() if self.count < 2 else ()), *block.part(-2, None).rows()]
        self._edges.add({row.number: row for row in ends}.values())
        self._controls.add_block(filled(ends[-1]), keys)
        self._last_number = block.numbers[-1]
        return True

    def why_not(self, row: Row, cells: dict[int, Cell]) -> str | None:
        """Return the code of the note for a row that is no study. A row in doubt is a fault."""
        is_labelled_value = row.number > self._foot and self._is_labelled_value(row)
        if is_labelled_value and self._controls.is_count(cells[max(cells)]):
            return _FOOTNOTE
        verdict = self._totals.verdict(cells, among_identifiers=is_identifier(self._controls.last_key))
        if verdict is RowKind.STUDY:
            if self._repeats_header(cells):
                return "export_header_skipped"
            if is_labelled_value and key_form(cells[max(cells)]) is KeyForm.NUMBER:
                self._faults[row.number, max(cells)] = CellError("export_count_differs", rows=self.count)
            if is_labelled_value or self._is_footnote(row, cells):
                self._is_in_footer = row.number > self._foot
                return _FOOTNOTE
        if verdict in (RowKind.STUDY, RowKind.MAYBE_TOTAL):
            by_figures = self._controls.verdict(cells, is_at_foot=row.number >= self._foot and not self._is_short(row))
            verdict = by_figures if verdict is RowKind.STUDY or by_figures is RowKind.TOTAL else verdict
        if verdict is RowKind.STUDY and self._may_be_footer(row, cells):
            verdict = RowKind.MAYBE_TRAILER
        if verdict is RowKind.STUDY:
            self._take(row, cells)
            return None
        if verdict in _FAULTS and not self._faults:  # a faulty amount above would explain it
            self._faults[row.number, min(cells)] = CellError(_FAULTS[verdict], text=shown(cells[min(cells)]))
        return "totals_row_skipped"

    def _take(self, row: Row, cells: dict[int, Cell]) -> None:
        """Count a row as a study. Later rows may still show it to be a second header, or the sum of a group."""
        key = cells.get(self._key_columns[0], "")
        if not is_identifier(key):
            if not self._last_number:
                self._first = row
                if self._echoes_header(cells):
                    self._faults[row.number, min(cells)] = CellError("export_second_header")
        elif self._first and self._first.number == self._last_number and self._is_labelled_by(self._first, cells):
            self._faults[self._first.number, min(cells)] = CellError("export_second_header")
        if is_head := not is_identifier(key) and self._totals.may_head_a_group(cells):
            self._check_heads(self._heads[-1:])
        for at in (at for at in self._amounts if at in cells):
            with suppress(CellError):
                if value := self._columns[at].value(cells[at]):
                    self._totals.add(at, float(value))
                    self._edges.amounts[at] += float(value) != 0
        if is_head:
            self._heads[1:] = [(row, self._totals.tally())]
        self._edges.add([row])
        self._controls.add(cells)
        self._last_number = row.number

    def finish(self) -> None:
        self._check_heads(self._heads)
        for row, verdict in () if self._faults else self._edges.doubts(self._totals.tally()[0], self.count):
            first = min(cells := filled(row))
            self._faults[row.number, first] = CellError(_FAULTS[verdict], text=shown(cells[first]))

    def _check_heads(self, heads: list[tuple[Row, Tally]]) -> None:
        for row, start in heads:
            if self._totals.sums_those_since(cells := filled(row), start):
                first = min(cells)
                self._faults[row.number, first] = CellError("export_row_may_be_total", text=shown(cells[first]))

    def _repeats_header(self, cells: dict[int, Cell]) -> bool:
        """Tell whether a row is the header again, or a line of dashes."""
        if is_identifier(cells.get(self._key_columns[0], "")):
            return False
        return _forms(cells) == self._labels or is_rule(cells.values())

    def _is_footnote(self, row: Row, cells: dict[int, Cell]) -> bool:
        """Tell a footnote: one phrase, set apart by its form or wording. "Pilot study" with empty fields is a study."""
        key = cells.get(self._key_columns[0], "")
        if is_banner(row) and not is_identifier(key):
            return True
        if len(cells) > 1:
            return False
        text = trim(shown(cells[min(cells)]))
        if row.number > self._foot and self._is_footer_line(row, text):
            return True
        if " " not in text or not is_identifier(self._controls.last_key):
            return False
        is_set_apart = self._is_apart(row) and len(text.split()) > 2
        return is_set_apart or self._is_short(row) or reads_as_footnote(text)

    def _is_footer_line(self, row: Row, text: str) -> bool:
        """Tell a footer's line. One word will do, but a last line right under the values may be a cut-off row."""
        if key_form(text) is not KeyForm.NAME:
            return self._is_in_footer and self._is_short(row) and not self._is_like_last_key(text)
        if self._is_short(row):
            return self._is_apart(row) or row.number < self._end
        return self._is_apart(row) and KeyForm.NAME not in self._controls.forms and not figures_in(text)

    def _may_be_footer(self, row: Row, cells: dict[int, Cell]) -> bool:
        """Tell whether a lone key stands apart under the last values, and yet has a form that a study's may have."""
        if row.number <= self._foot or cells.keys() != {self._key_columns[0]} or self._is_short(row):
            return False
        if is_identifier(key := cells[self._key_columns[0]]):
            return self._is_in_footer and not self._is_like_last_key(key)
        return self._is_apart(row) and len(self._controls.last) > 1

    def _is_labelled_value(self, row: Row) -> bool:
        """Tell whether a row is a label with a colon, and one value beside it."""
        if len(cells := filled(row)) != 2 or min(cells) != min(self._labels):
            return False
        is_keyed = not self._is_short(row) and is_identifier(cells.get(self._key_columns[0], ""))
        return trim(shown(cells[min(cells)])).endswith(":") and not is_keyed

    def _is_like_last_key(self, cell: Cell) -> bool:
        return key_pattern(cell) == key_pattern(self._controls.last_key)

    def _is_apart(self, row: Row) -> bool:
        return 0 < self._last_number < row.number - 1

    def _is_short(self, row: Row) -> bool:
        return 0 < row.width <= max(self._labels)

    def _is_labelled_by(self, above: Row, cells: dict[int, Cell]) -> bool:
        """Tell whether the row `above` the first identifier has a word in every column, also over figures."""
        words = [above.cells.get(at, "") for at in self._columns]
        is_wordy = all(
            isinstance(word, str) and re.fullmatch(r"\D+", word) and not is_null_mark(word) for word in words
        )
        return is_wordy and any(figures_in(cell) for at, cell in cells.items() if at not in self._key_columns)

    def _echoes_header(self, cells: dict[int, Cell]) -> bool:
        """Tell whether a row resembles the header, as a row of labels or of types does."""
        echoes = sum(
            bool(_TYPE_NAME.fullmatch(form)) or SequenceMatcher(None, form, self._labels.get(at, "")).ratio() >= 0.55
            for at, form in _forms(cells).items()
        )
        return echoes >= max(2, len(cells) / 2)


def _forms(cells: Mapping[int, Cell]) -> dict[int, str]:
    return {at: form for at, cell in cells.items() if (form := name_form(trim(shown(cell))[:300]))}
