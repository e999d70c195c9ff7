"""Checks the columns that are only kept as notes, since what they say may be a reason not to apply a row."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Number, trim
from clinical_scd2.readers.formats.units import CURRENCY, Currencies, is_currency_name, scales_its_row
from clinical_scd2.readers.tables.cell_kinds import figures_in, may_be_amount
from clinical_scd2.readers.values.cells import shown
from clinical_scd2.readers.workbook import words

_CLAUSE_END = re.compile(r" - | by | ?[,;:(]|\.$")


def withholds_approval(text: str) -> bool:
    """Tell whether a cell that is known to be about approval says no."""
    return bool(words.REJECTED.search(text) or words.NO.fullmatch(_CLAUSE_END.split(text)[0]))


class NoteColumns:
    """Checks the note columns of one table.

    `columns` has each label with its cells by row. `changed` has, for each row with a change, the amounts that it
    changes. The rows in `raising` add a positive one.
    """

    def __init__(
        self,
        columns: Iterable[tuple[str, Mapping[int, Cell]]],
        changed: Mapping[int, Mapping[str, float]],
        raising: Collection[int],
        currencies: Currencies,
    ) -> None:
        self._changed, self._raising, self._currencies = changed, raising, currencies
        self._with_amounts = {row for row, amounts in changed.items() if amounts}
        self._background = [cells for label, cells in columns if self._is_background(label, cells)]

    def objections(self, label: str, cells: Mapping[int, Cell]) -> Iterator[tuple[int, CellError]]:
        """Yield the rows whose note says that they are not approved, or that their amounts are not what they seem."""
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
                if is_currency and not _has_digits(text):
                    for column in self._changed[row]:
                        self._currencies.check(column, text)
            except CellError as error:
                yield row, error

    def unread_amounts(
        self, label: str, cells: Mapping[int, Cell], *, beside_keys: bool
    ) -> Iterator[tuple[int, CellError]]:
        """Yield the figures that may be meant for a study. `beside_keys` says that another note column has keys."""
        if words.MARKED_AS_NOTE.search(label) or self._is_background(label, cells):
            return
        amounts = {row: cell for row, cell in cells.items() if may_be_amount(cell)}
        if _names_numbers(label):
            amounts = {row: cell for row, cell in amounts.items() if not shown(cell).isdecimal()}
        if not label and all(_is_row_count(cell, row) for row, cell in amounts.items()):
            return
        code = "amount_unread" if label else "number_without_header"
        is_explanation = words.BACKGROUND.search(label) or words.OUTCOME.search(label)
        derived = {row for row, cell in amounts.items() if self._follows_from_background(row, cell)}
        if not derived.isdisjoint(self._with_amounts):
            amounts = {row: cell for row, cell in amounts.items() if row not in derived}
        for row, cell in amounts.items():
            # Beside an amount that is read, a figure is a note, unless it is other money or another study's.
            read = self._changed.get(row, {}).values()
            is_money = beside_keys or words.MONEY.search(label) or _has_currency(cell)
            if not read or (is_money and not is_explanation and set(figures_in(cell)).isdisjoint(read)):
                yield row, CellError(code, label=label, text=shown(cell))

    def _is_background(self, label: str, cells: Mapping[int, Cell]) -> bool:
        """Tell whether a column says how the studies stand, so that a figure in it asks for no change.

        "Current budget" does. "Increase on current budget" and "Total budget" do only if the rows with a change have
        a figure there too, since otherwise it is another way to give the change. "New total" never does.
        """
        if not self._with_amounts:
            return False
        named, is_beside_all = _words_of(label), self._with_amounts <= cells.keys()
        if found := words.BACKGROUND.search(label):
            return is_beside_all or not found.start() or len(named) <= 2
        if (found := words.OUTCOME.search(label)) and found["total"] and is_beside_all:
            changed = {column for amounts in self._changed.values() for column in amounts}
            return set(named) <= set(_words_of(" ".join([found[0], *changed])))
        return False

    def _follows_from_background(self, row: int, cell: Cell) -> bool:
        """Tell whether a figure is one of the row's background plus its own amounts, as a revised budget is."""
        added = sum(self._changed.get(row, {}).values())
        starts = (figure for cells in self._background for figure in figures_in(cells.get(row, "")))
        return any(
            math.isclose(start + added, end, rel_tol=0, abs_tol=0.005) for start in starts for end in figures_in(cell)
        )


def _unapproved(label: str, texts: set[str]) -> set[str]:
    """Return those of a column's `texts` that hold a row back."""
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
    """Tell whether a cell is a yes, a date or a name. Where others say yes, one unknown word is likelier a no."""
    parts = text.split()
    is_name = len(parts) > has_yes and parts[0][0].isupper() and parts[-1][0].isupper()
    return bool(words.YES.match(text) or is_name or re.search(r"\w@\w|\d[./-]\d", text))


def _no_additions(label: str, texts: set[str]) -> set[str]:
    """Return the `texts` that ask for less, or for a new total. A lone sign counts in a column of signs."""
    has_signs = words.SIGN_COLUMN.search(label) or "+" in texts
    return {
        text for text in texts if words.NO_ADDITION.fullmatch(text) or (has_signs and words.MINUS_SIGN.fullmatch(text))
    }


def _names_numbers(label: str) -> bool:
    """Tell whether a header names numbers that are no money: Ticket does, but Invoice amount and Year 2 may not."""
    *before_money, rest = words.MONEY.split(label)
    is_all_counts = not before_money or not _words_of(words.COUNTS_NO_MONEY.sub("", rest))
    return bool(words.COUNTS_NO_MONEY.search(rest)) and is_all_counts and not _has_digits(label)


def _words_of(label: str) -> list[str]:
    """Return the words of a label, without its currency."""
    return [word for word in re.findall(r"[^\W_]+", label.casefold()) if not is_currency_name(word)]


def _is_row_count(cell: Cell, row: int) -> bool:
    return shown(cell).isdecimal() and float(shown(cell)) <= row


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _has_currency(cell: Cell) -> bool:
    text = cell.format.unit if isinstance(cell, Number) else shown(cell)
    return bool(re.search(CURRENCY, text, re.IGNORECASE))
