"""Columns that change nothing and are kept as notes. What they say may still be a reason not to apply a row."""

import re
from collections.abc import Collection, Iterator, Mapping

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.currencies import CURRENCY, Currencies, is_currency_name
from clinical_scd2.readers.formats.grid import Cell, Number, trim
from clinical_scd2.readers.formats.scales import scales_its_row
from clinical_scd2.readers.tables.cell_kinds import figures_in, may_be_amount
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook import words

_CLAUSE_END = re.compile(r" - | by | ?[,;:(]|\.$")


def withholds_approval(text: str) -> bool:
    """For a cell that is known to be about approval."""
    return bool(words.REJECTED.search(text) or words.NO.fullmatch(_CLAUSE_END.split(text)[0]))


class NoteColumns:
    """Checks the note columns of one table.

    `changed` has, for each row with a change, the amounts that it changes. The rows in `raising` add a positive one.
    """

    def __init__(
        self, changed: Mapping[int, Mapping[str, float]], raising: Collection[int], currencies: Currencies
    ) -> None:
        self._changed, self._raising, self._currencies = changed, raising, currencies

    def objections(self, label: str, cells: Mapping[int, Cell]) -> Iterator[tuple[int, CellError]]:
        """Rows whose note says that they are not approved, or that their amounts do not mean what they show."""
        texts = {row: trim(shown(cells.get(row, ""))) for row in self._changed}
        distinct = set(texts.values())
        is_currency = words.CURRENCY_COLUMN.search(label) or all(map(is_currency_name, distinct - {""}))
        is_heeded = not words.MARKED_AS_NOTE.search(label)
        unapproved = _unapproved(label, distinct) if is_heeded else ()
        no_additions = _no_additions(label, distinct) if is_heeded else ()
        for row, text in texts.items():
            try:
                if self._changed[row] and scales_its_row(label, text):
                    raise CellError("scale_stated", text=text)
                if text in unapproved:
                    raise CellError("row_not_approved", label=label, text=text)
                if text in no_additions and row in self._raising:
                    raise CellError("note_against_addition", text=text)
                for column in self._changed[row] if is_currency and not _has_digits(text) else ():
                    self._currencies.check(column, text)
            except CellError as error:
                yield row, error

    def unread_amounts(
        self, label: str, cells: Mapping[int, Cell], *, beside_keys: bool
    ) -> Iterator[tuple[int, CellError]]:
        """Figures that may be meant for a study. `beside_keys` says that another note column holds keys."""
        if words.MARKED_AS_NOTE.search(label) or (words.FOR_INFORMATION.search(label) and any(self._changed.values())):
            return
        amounts = {row: cell for row, cell in cells.items() if may_be_amount(cell)}
        if _names_numbers(label):
            amounts = {row: cell for row, cell in amounts.items() if not shown(cell).isdecimal()}
        if not label and all(_is_row_count(cell, row) for row, cell in amounts.items()):
            return
        code = "amount_unread" if label else "number_without_header"
        for row, cell in amounts.items():
            # Beside an amount that is read, a figure is a note, unless it is other money or another study's.
            read = self._changed.get(row, {}).values()
            is_money = beside_keys or words.MONEY.search(label) or _has_currency(cell)
            if not read or (is_money and set(figures_in(cell)).isdisjoint(read)):
                yield row, CellError(code, label=label, text=shown(cell))


def _unapproved(label: str, texts: set[str]) -> set[str]:
    """Those of a column's `texts` that hold a row back."""
    if words.OTHER_APPROVAL.search(label):
        return set()
    if words.REJECTION_COLUMN.fullmatch(label):
        return {text for text in texts if words.YES.fullmatch(text) or words.REJECTION_COLUMN.fullmatch(text)}
    if not words.APPROVAL_COLUMN.search(label):
        if any(map(words.APPROVED.fullmatch, texts)):
            return set(filter(withholds_approval, texts))
        return {text for text in texts if words.REJECTED.fullmatch(_CLAUSE_END.split(text)[0])}
    has_yes = any(map(words.YES.fullmatch, texts))
    needs_yes = has_yes or words.ONLY_APPROVAL.fullmatch(label)
    return {text for text in texts if withholds_approval(text) or (needs_yes and not _signs_off(text, has_yes=has_yes))}


def _signs_off(text: str, *, has_yes: bool) -> bool:
    """A yes, a date or a name does. Where other rows say yes, one unknown word is more likely a no than a name."""
    parts = text.split()
    is_name = len(parts) > has_yes and parts[0][0].isupper() and parts[-1][0].isupper()
    return bool(words.YES.match(text) or is_name or re.search(r"\w@\w|\d[./-]\d", text))


def _no_additions(label: str, texts: set[str]) -> set[str]:
    """Those of a column's `texts` that ask for less, or for a new total. A lone sign counts in a column of signs."""
    has_signs = words.SIGN_COLUMN.search(label) or "+" in texts
    return {
        text for text in texts if words.NO_ADDITION.fullmatch(text) or (has_signs and words.MINUS_SIGN.fullmatch(text))
    }


def _names_numbers(label: str) -> bool:
    """Ticket and Cost centre do. Invoice amount and Year 2 may be money."""
    last = re.split(r"[\s_]+", label)[-1]
    return bool(words.COUNTS_NO_MONEY.search(last if words.MONEY.search(label) else label)) and not _has_digits(label)


def _is_row_count(cell: Cell, row: int) -> bool:
    return shown(cell).isdecimal() and float(shown(cell)) <= row


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _has_currency(cell: Cell) -> bool:
    text = cell.format.unit if isinstance(cell, Number) else shown(cell)
    return bool(re.search(CURRENCY, text, re.IGNORECASE))
