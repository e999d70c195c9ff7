"""Finds the rows that only sum the others. A label is not enough, since a study may be called TOTAL or SUM."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from enum import Enum

from clinical_scd2.readers.formats.grid import Cell, Number, Unreadable, trim
from clinical_scd2.readers.tables.cell_kinds import figures_in, is_identifier, is_null_mark
from clinical_scd2.readers.values.cells import shown

_SUM = "sum|som|somme|suma|summa|soma"
TOTAL_WORDS = (
    rf"total[est]?|totaal|totalen|gesamt(?:summe|ergebnis)?|summe|{_SUM}|razem|celkem|yhteensä|i alt|összesen|toplam"
    "|итого|всего|σύνολο|合計|合计|总计|総計|小計|小计|합계"
)
_PREFIX = "(?:grand|sub|sous|eind|zwischen|net)[ -]?"
_LABEL = re.compile(rf"(?<![\w-])(?:{_PREFIX})?(?:{TOTAL_WORDS})(?![\w-])", re.IGNORECASE)
_ONLY_LABEL = re.compile(rf"(?:{TOTAL_WORDS})( (budget|amount|changes?|général|general))?( ?\(.*\))?", re.IGNORECASE)
_NEVER_A_STUDY = re.compile(rf"{_PREFIX}(?:{TOTAL_WORDS}).*|.*:|.+ total", re.IGNORECASE)
_STATISTIC = re.compile(
    r"\b(?:(?P<surely>average|avg|median\w?|std\.? ?dev\w*|stdev\w?|standard deviation|variance|(?:number|no\.) of"
    r"|gemiddelde?|aantal|mittelwert|durchschnitt|anzahl|moyenne|nombre d|promedio|recuento|conteggio|średnia)"
    r"|mean|count|n|m[aáií][xn](?:imum|imo)?|massimo|m[eé]dia)\b",
    re.IGNORECASE,
)
_SUBTOTALS_KEPT = 100
Tally = tuple[dict[int, float], Counter[int]]  # the sum and the number of each column's amounts


class RowKind(Enum):
    STUDY = "study"
    TOTAL = "total"
    MAYBE_TOTAL = "maybe"  # it adds up, or may be an average or the like, but may also be a study
    MAYBE_TRAILER = "trailer"  # it ends an export and is unlike the studies, but may be one
    WRONG_TOTAL = "wrong"  # it says that it is a total, but does not add up


class Totals:
    """Keeps the sums of the studies read so far. In a total, the `value_columns` hold only figures."""

    def __init__(self, key_columns: Collection[int], value_columns: Collection[int], amounts: Collection[int]) -> None:
        self._key_columns, self._value_columns, self._amounts = key_columns, value_columns, amounts
        self._sums: dict[int, float] = dict.fromkeys(amounts, 0.0)
        self._counts: Counter[int] = Counter()
        self._ranges = dict.fromkeys(amounts, (math.inf, -math.inf))
        self._starts = [self.tally()]  # a total sums from the top, or from another total

    def add(self, column: int, amount: float, studies: int = 1, extremes: Collection[float] = ()) -> None:
        """Add one study's amount, or the sum of several with their least and greatest."""
        self._sums[column] += amount
        self._counts[column] += studies
        (least, most), seen = self._ranges[column], extremes or [amount]
        self._ranges[column] = min(least, *seen), max(most, *seen)

    def tally(self) -> Tally:
        return dict(self._sums), self._counts.copy()

    def start_group(self) -> None:
        """Note that a total stands here, from which the next may start."""
        self._starts = [self._starts[0], *self._starts[1:][-_SUBTOTALS_KEPT:], self.tally()]

    def verdict(self, cells: Mapping[int, Cell], *, among_identifiers: bool = False) -> RowKind:
        """Tell from a row's filled `cells` whether it is a study or a total."""
        keys = [cells[at] for at in self._key_columns if at in cells]
        if keys and all(map(_is_plain_key, keys)):
            return RowKind.STUDY
        cells = {at: cell for at, cell in cells.items() if not is_null_mark(cell)}
        keys = [cells[at] for at in self._key_columns if at in cells]
        labels = [trim(shown(cell)) for cell in keys or cells.values() if self.is_label(cell)]
        if not labels and any(map(_is_plain_key, keys)):
            return RowKind.STUDY
        values = self._values(cells)
        has_words = any(
            not _is_figure(cell) and not (isinstance(cell, str) and trim(cell) in labels) for cell in values.values()
        )
        amounts = (at for at in self._amounts if at in cells and figures_in(cells[at]))
        summed = {at: self._rows_summed(at, cells[at], self._starts, rounded=bool(labels)) for at in amounts}
        if not has_words and (labels or not keys) and any(getattr(cell, "is_sum", False) for cell in cells.values()):
            verdict = RowKind.TOTAL
        elif labels and not has_words:
            verdict = self._of_labelled(labels[0], cells, summed, has_key=bool(keys))
        elif summed and (labels or not has_words) and any(any(figures_in(cells[at])) for at in summed):
            is_sum = min(summed.values()) >= (1 if among_identifiers and not has_words else 2)
            verdict = RowKind.MAYBE_TOTAL if is_sum else RowKind.STUDY
        else:
            verdict = RowKind.STUDY
        if verdict is RowKind.TOTAL:
            self.start_group()
        elif verdict is RowKind.STUDY and keys and values and not has_words:
            return RowKind.MAYBE_TOTAL if self._is_statistic(shown(keys[0]), values, among_identifiers) else verdict
        return verdict

    @staticmethod
    def is_label(cell: Cell) -> bool:
        return isinstance(cell, str) and bool(_LABEL.search(cell[:200]))

    def is_a_sum(self, cell: Cell) -> bool:
        """Tell whether a cell, wherever it stands, holds the sum of one of the columns."""
        return any(figure and _same(figure, total) for figure in figures_in(cell) for total in self._sums.values())

    def rows_summed_by(self, cells: Mapping[int, Cell]) -> int:
        """Return how many rows above it a row sums in each of its amounts, or -1."""
        amounts = (at for at in self._amounts if at in cells and any(figures_in(cells[at])))
        return min((self._rows_summed(at, cells[at], self._starts) for at in amounts), default=-1)

    def may_head_a_group(self, cells: Mapping[int, Cell]) -> bool:
        """Tell whether a row has amounts and no other values, as a pivot table's total above its studies has."""
        values = self._values({at: cell for at, cell in cells.items() if not is_null_mark(cell)})
        has_amount = any(any(figures_in(values.get(at, ""))) for at in self._amounts)
        return has_amount and all(map(_is_figure, values.values()))

    def sums_those_since(self, cells: Mapping[int, Cell], start: Tally) -> bool:
        amounts = (at for at in self._values(cells) if at in self._amounts and figures_in(cells[at]))
        return all(self._rows_summed(at, cells[at], [start]) > 1 for at in amounts)

    def _values(self, cells: Mapping[int, Cell]) -> dict[int, Cell]:
        return {at: cell for at, cell in cells.items() if at in self._value_columns and at not in self._key_columns}

    def _is_statistic(self, key: str, values: Mapping[int, Cell], among_identifiers: bool) -> bool:
        """Tell whether a row may be an average or the like.

        MAX may be a study, so its figure must fit too. An average among identifiers is one under any label.
        """
        label, studies = _STATISTIC.search(key[:200]), max(self._counts.values(), default=math.inf)
        for at, figure in ((at, figure) for at, cell in values.items() for figure in figures_in(cell)):
            least, most = self._ranges.get(at, (0, 0))
            if label and (label["surely"] or least <= figure <= most or 0 < figure <= studies):
                return True
            if among_identifiers and least < figure < most and _same(figure, self._sums[at] / self._counts[at]):
                return True
        return False

    def _of_labelled(self, label: str, cells: Mapping[int, Cell], summed: dict[int, int], *, has_key: bool) -> RowKind:
        is_certain, is_bare = not has_key or _NEVER_A_STUDY.fullmatch(label), _ONLY_LABEL.fullmatch(label)
        if not summed:
            is_total = is_certain or (is_bare and not re.fullmatch(_SUM, label.lower()))
            return RowKind.TOTAL if is_total else RowKind.STUDY
        if (rows := max(summed.values())) >= 0:
            if is_certain or rows > (0 if is_bare else 1):
                return RowKind.TOTAL
            return RowKind.MAYBE_TOTAL if rows else RowKind.STUDY
        # A total that is stale, or that counts rows which were left out, is still about as large as the sum.
        is_large = any(
            self._counts[at] > 1 and abs(figure) > abs(self._sums[at]) / 2
            for at in summed
            for figure in figures_in(cells[at])
        )
        return RowKind.WRONG_TOTAL if is_certain or (is_bare and is_large) else RowKind.STUDY

    def _rows_summed(self, at: int, cell: Cell, starts: list[Tally], *, rounded: bool = False) -> int:
        """Return how many amounts above it the cell sums, or -1."""
        figures = figures_in(cell)
        for sums, counts in starts:
            rows = self._counts[at] - counts[at]
            if any(_same(figure, self._sums[at] - sums[at], 0.99 if rounded and rows else 0.005) for figure in figures):
                return rows
        return -1


def _is_plain_key(cell: Cell) -> bool:
    """Tell whether a cell is an identifier such as S-3, but not Subtotal-1."""
    return is_identifier(cell) and "total" not in shown(cell).lower()


def _same(first: float, second: float, tolerance: float = 0.005) -> bool:
    return math.isclose(first, second, rel_tol=1e-11, abs_tol=tolerance)


def _is_figure(cell: Cell) -> bool:
    return isinstance(cell, Number | Unreadable) or bool(figures_in(cell))
