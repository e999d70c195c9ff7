"""Names each row of a workbook that gives no edit with its reason, or refuses it if it may hold money."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.readers.formats.grid import MAX_FAULTS, Cell, Row, Sheet, filled, trim
from clinical_scd2.readers.tables.cell_kinds import is_identifier, key_pattern, may_be_amount
from clinical_scd2.readers.tables.titles import skipped_row
from clinical_scd2.readers.values.cells import shown

# The reasons. Each is the code of a note.
TITLE, TOTAL, NO_CHANGE, NO_HEADER = "title_skipped", "totals_row_skipped", "rows_without_change", "sheet_skipped"
# Words with a digit that are no keys: Q1, FY2026, v2, 2026-Q1, Apr-26.
_PERIOD = re.compile(r"(\d+[-/]?)?([qhvw]|fy|cy|wk)[-.]?[\d./-]+|[a-z]{3}-\d\d|\d+-[a-z]{3}-\d+", re.IGNORECASE)


class KeyLooks:
    """Tells whether a cell looks like the keys of the rows that were read. The master's are not known here."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self._patterns = {key_pattern(key[0]) for key in keys}

    def surely(self, cell: Cell) -> bool:
        return self._is_code(cell) and key_pattern(cell) in self._patterns

    def possibly(self, cell: Cell) -> bool:
        is_code = self._is_code(cell) and not _PERIOD.fullmatch(trim(shown(cell)))
        return is_code or key_pattern(cell) in self._patterns or (not self._patterns and is_identifier(cell))

    @staticmethod
    def _is_code(cell: Cell) -> bool:
        return is_identifier(cell) and any(map(str.isalpha, shown(cell))) and not may_be_amount(cell)


def unread_findings(sheet: Sheet, unread: list[tuple[Row, str]], looks: KeyLooks | None) -> Iterator[Finding]:
    """Yield the findings for rows with their reasons. Without `looks`, the dimension has no amounts to lose."""
    by_reason: dict[str, list[Row]] = defaultdict(list)
    for row, reason in unread:
        by_reason[reason].append(row)
    for reason, rows in by_reason.items():
        if reason == NO_HEADER:
            yield noted(reason, sheet=sheet.name)
        elif reason == NO_CHANGE:
            yield noted(reason, sheet.place(rows[0].number, min(filled(rows[0]))), others=_ranges(rows[1:]))
        else:
            yield from (skipped_row(reason, sheet, row) for row in rows)
        if looks and reason in (TITLE, NO_HEADER):
            yield from keyed_amounts(sheet, rows, looks, loosely=reason == NO_HEADER)


def keyed_amounts(sheet: Sheet, rows: list[Row], looks: KeyLooks, *, loosely: bool) -> Iterator[Finding]:
    """Refuse each of the `rows` that has a key and an amount."""
    is_key, count = looks.possibly if loosely else looks.surely, 0
    for row in rows:
        key = next((at for at, cell in sorted(row.cells.items()) if is_key(cell)), None)
        amount = next((at for at, cell in row.cells.items() if key not in (None, at) and may_be_amount(cell)), None)
        if key is not None and amount is not None:
            facts = {"text": shown(row.cells[amount])[:200], "study": shown(row.cells[key])[:200]}
            yield refused("amount_outside_table", sheet.place(row.number, amount), **facts)
            if (count := count + 1) > MAX_FAULTS:
                return


def _ranges(rows: list[Row]) -> list[str]:
    """Return the rows' numbers as ranges, such as 2-5 and 9."""
    runs = ([row.number for _, row in run] for _, run in groupby(enumerate(rows), lambda at: at[1].number - at[0]))
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
