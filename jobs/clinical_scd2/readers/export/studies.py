"""Which rows of an export are studies. A row left out closes a study, and a total taken in doubles the money."""

import re
from collections.abc import Mapping
from contextlib import suppress
from difflib import SequenceMatcher

import pyarrow as pa
import pyarrow.compute as pc

from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.export.batches import Block
from clinical_scd2.readers.export.columns import Column
from clinical_scd2.readers.formats.grid import Cell, Faults, Row, filled, trim
from clinical_scd2.readers.tables.cell_kinds import NULL_MARKS, figures_in, is_identifier, is_null_mark
from clinical_scd2.readers.tables.titles import is_banner, reads_as_footnote
from clinical_scd2.readers.tables.totals import TOTAL_WORDS, Tally, Totals, Verdict
from clinical_scd2.readers.values.cells import shown

_TYPE_NAME = re.compile(
    r"(string|text|n?(var)?char|int(eger)?|bigint|decimal|num(ber|eric)?|double|float|date)(\(.*\))?"
)
_RULE = re.compile(r"[-=_+` ]+")
_FAULTS = {Verdict.MAYBE_TOTAL: "export_row_may_be_total", Verdict.WRONG_TOTAL: "total_does_not_add_up"}


class Studies:
    """Sees the rows of a table in order. A row is a study unless something shows that it is not."""

    def __init__(self, header: Row, columns: Mapping[int, Column], key_columns: list[int], faults: Faults) -> None:
        self._header, self._columns, self._key_columns, self._faults = header, columns, key_columns, faults
        self._labels = _forms(header.cells)
        self._amounts = [at for at, each in columns.items() if is_numeric(each.type) and at not in key_columns]
        self._totals = Totals(key_columns, columns, self._amounts)
        self._first: Row | None = None
        self._heads: list[tuple[Row, Tally]] = []  # the first and the latest row that may sum those below it
        self._last_key: Cell = ""
        self._last_number = 0

    def are_all(self, block: Block) -> bool:
        """A quick test of a whole block, which spares nearly all rows `why_not`."""
        keys = [pc.utf8_trim_whitespace(block.columns[at]) for at in self._key_columns]
        usual = pc.match_substring_regex(keys[0], r"^[\w./-]*\d[\w./-]*$")
        if not self._last_number and not usual[0].as_py():
            return False
        for at in (at for at, each in self._columns.items() if each.type == "string" and at not in self._key_columns):
            if pc.all(usual).as_py():
                break
            text = pc.utf8_lower(block.columns[at])
            words = pc.and_not(pc.match_substring_regex(text, r"\pL{4}"), pc.is_in(text, pa.array(NULL_MARKS)))
            usual = pc.or_(usual, words)
        header = re.escape(self._labels[self._key_columns[0]]).replace("_", "[ _]")
        odd = rf"(?i)^$|^{header}$|(^|[^\pL])(grand|sub|eind|zwischen)?({TOTAL_WORDS})($|[^\pL])"
        return pc.all(usual).as_py() and not any(pc.any(pc.match_substring_regex(key, odd)).as_py() for key in keys)

    def add_block(self, block: Block, values: Mapping[int, pa.Array]) -> None:
        for at in self._amounts:
            if amounts := values[at].drop_null().cast(pa.float64()):
                self._totals.add(at, pc.sum(amounts).as_py(), len(amounts), pc.min_max(amounts).as_py().values())
        self._last_key, self._last_number = block.columns[self._key_columns[0]][-1].as_py(), block.numbers[-1]

    def why_not(self, row: Row, cells: dict[int, Cell]) -> str | None:
        """The code of the note for a row that is no study. A row in doubt is a fault."""
        key = cells.get(self._key_columns[0], "")
        verdict = self._totals.verdict(cells, among_identifiers=is_identifier(self._last_key))
        if verdict is not Verdict.STUDY:
            if verdict in _FAULTS and not self._faults:  # a faulty amount above would explain it
                self._faults[row.number, min(cells)] = CellError(_FAULTS[verdict], text=shown(cells[min(cells)]))
            return "totals_row_skipped"
        if not is_identifier(key):
            if _forms(cells) == self._labels or all(_RULE.fullmatch(shown(cell)) for cell in cells.values()):
                return "export_header_skipped"
            if self._is_footnote(row, cells):
                return "export_footnote_skipped"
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
        if is_head:
            self._heads[1:] = [(row, self._totals.tally())]
        self._last_key, self._last_number = key, row.number
        return None

    def finish(self) -> None:
        self._check_heads(self._heads)

    def _check_heads(self, heads: list[tuple[Row, Tally]]) -> None:
        for row, start in heads:
            if self._totals.sums_those_since(cells := filled(row), start):
                self._faults[row.number, min(cells)] = CellError(
                    "export_row_may_be_total", text=shown(cells[min(cells)])
                )

    def _is_footnote(self, row: Row, cells: dict[int, Cell]) -> bool:
        """One phrase that is set apart by its form or its wording. "Pilot study" with empty fields is a study."""
        if is_banner(row):
            return True
        text = trim(shown(cells[min(cells)]))
        if len(cells) > 1 or " " not in text or not is_identifier(self._last_key):
            return False
        is_set_apart = row.number > self._last_number + 1 and len(text.split()) > 2
        return is_set_apart or 0 < row.width <= max(self._columns) or reads_as_footnote(text)

    def _is_labelled_by(self, above: Row, cells: dict[int, Cell]) -> bool:
        """Whether the row `above` the first identifier has a word in every column, also over figures."""
        words = [above.cells.get(at, "") for at in self._columns]
        is_wordy = all(
            isinstance(word, str) and re.fullmatch(r"\D+", word) and not is_null_mark(word) for word in words
        )
        return is_wordy and any(figures_in(cell) for at, cell in cells.items() if at not in self._key_columns)

    def _echoes_header(self, cells: dict[int, Cell]) -> bool:
        """As a row of labels or of types does."""
        echoes = sum(
            bool(_TYPE_NAME.fullmatch(form)) or SequenceMatcher(None, form, self._labels.get(at, "")).ratio() >= 0.55
            for at, form in _forms(cells).items()
        )
        return echoes >= max(2, len(cells) / 2)


def _forms(cells: Mapping[int, Cell]) -> dict[int, str]:
    return {at: form for at, cell in cells.items() if (form := name_form(trim(shown(cell))[:300]))}
