"""Finds a total or a trailer in an export's first or last row by its figures, whatever its key is."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from clinical_scd2.readers.export.controls import is_wording
from clinical_scd2.readers.formats.grid import Cell, Row, filled
from clinical_scd2.readers.tables.cell_kinds import KeyForm, figures_in, is_null_mark, key_form, key_pattern
from clinical_scd2.readers.tables.totals import RowKind

_BEYOND_CHANCE = 10  # amounts whose sum no study has by chance


class Edges:
    """Keeps the first two and the last two rows that were taken for studies."""

    def __init__(self, key_column: int, value_columns: Collection[int]) -> None:
        self._key_column, self._value_columns = key_column, value_columns
        self._top: list[Row] = []
        self._bottom: list[Row] = []
        self.amounts: Counter[int] = Counter()  # how many in each column are not 0

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._top, self._bottom = [*self._top, row][:2], [*self._bottom, row][-2:]

    def doubts(self, sums: Mapping[int, float], studies: int) -> Iterator[tuple[Row, RowKind]]:
        """Yield the first or last row if it sums all the others, and the last if it counts them."""
        for row, neighbour in (self._top, self._bottom[::-1]) if studies > 2 else ():
            cells, beside = self._values(row), self._values(neighbour)
            is_odd = _series(row.cells.get(self._key_column, "")) != _series(neighbour.cells.get(self._key_column, ""))
            is_bare = not any(map(is_wording, cells.values()))
            lacks_text = any(is_wording(cell) and at not in cells for at, cell in beside.items())
            if not (is_odd or is_bare or lacks_text):
                continue
            # The less a row looks like a study, the fewer amounts it need sum.
            needed = 2 if is_bare and is_odd else 3 if is_bare and lacks_text else _BEYOND_CHANCE
            figures = [(at, figure) for at, cell in cells.items() for figure in figures_in(cell) if figure]
            is_count = row is self._bottom[-1] and any(abs(figure - studies) <= 1 for _, figure in figures)
            if any(self.amounts[at] > needed and _is_half(figure, sums[at]) for at, figure in figures):
                yield row, RowKind.MAYBE_TOTAL
            elif is_odd and is_bare and lacks_text and is_count and studies > _BEYOND_CHANCE:
                yield row, RowKind.MAYBE_TRAILER

    def _values(self, row: Row) -> dict[int, Cell]:
        return {at: cell for at, cell in filled(row).items() if at in self._value_columns and not is_null_mark(cell)}


def _series(key: Cell) -> object:
    """Return what a key shares with its like: the pattern of a code, or else its form."""
    return key_pattern(key) if (form := key_form(key)) is KeyForm.CODE else form


def _is_half(figure: float, total: float) -> bool:
    return math.isclose(figure, total - figure, rel_tol=1e-11, abs_tol=0.005)
