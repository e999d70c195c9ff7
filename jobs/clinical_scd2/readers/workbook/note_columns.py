"""Columns that change nothing and are kept as notes. What they say may still be a reason not to apply a row."""

import re
from collections.abc import Iterator, Mapping

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Number, trim
from clinical_scd2.readers.formats.scales import CURRENCY, UNIT_HEADER, is_scale, states_scale
from clinical_scd2.readers.tables.cell_kinds import figures_in, may_be_amount
from clinical_scd2.readers.values.amounts import Currencies, is_currency_name
from clinical_scd2.readers.values.cells import shown


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


MARKED_AS_NOTE = re.compile(r"\(notes?\)$", re.IGNORECASE)
_COUNTS_NO_MONEY = _words(
    r"#|no|nr|num|number|nummer|id|index|row|line|item|ticket|ref|po|order|invoice|code|cent(?:er|re)|account"
    r"|year|fy|quarter|month|week|period|date|phase|version|priority|phone"
    r"|count|sites|patients|subjects|participants|enrol\w*|visits|days|weeks|months"
)
_MONEY = _words(
    rf"amounts?|amt|budgets?|costs?|value|sum|money|funding|fees?|increase|decrease|delta|change|adjustment|extra"
    rf"|\w*bedrag|\w*betrag|kosten|montant|importe?|importo|monto|valor|kwota|belopp|сумма|金额|金額|{CURRENCY}"
)
_FOR_INFORMATION = _words(r"current|present|old|previous|prior|original|before|after|total|balance|spent|info")
_CURRENCY = _words(r"currency|ccy|curr|valuta|munt(?:eenheid)?|währung|waehrung|devise|moneda|moeda|waluta|валюта")
_FACTOR = _words(r"factor|multiplier|scale")
_APPROVAL = _words(
    r"approv\w*|authori[sz]\w*|decision|sign(?:ed)?[ -]?off|apply|include\w*|goedk\w*|goedgekeurd|akkoord"
    r"|genehmig\w*|freigabe|approb\w*|approuv\w*|aprob\w*|aprov\w*"
)
_ONLY_APPROVAL = re.compile(r"(?:approval|approved|decision)(?:[ _]stat(?:us|e))?\??", re.IGNORECASE)
_YES = _words(
    r"y|yes|true|1|x|ok|approved|accepted|ja|oui|s[ií]|sim|akkoord|goedgekeurd|genehmigt|approuvée?|apro[bv]ad[oa]"
)
_REJECTED = _words(
    r"rejected|denied|declined|refused|not (?:yet )?approved|unapproved|do not apply|afgewezen|afgekeurd|abgelehnt"
    r"|refusée?|rejetée?|rechazad[oa]|rejeitad[oa]|respint[oa]|rifiutat[oa]"
)
_NO = _words(
    r"n|no|false|0|nee|nein|non|não|(?:not|niet|nicht) .*|reject|pending.*|await.*|open|on hold|draft|tb[cd]"
    r"|cancell?ed|withdrawn|(?:in|under) review"
)


def withholds_approval(text: str) -> bool:
    return bool(_REJECTED.match(text) or _NO.fullmatch(text))


def grants_approval(text: str) -> bool:
    return bool(_YES.fullmatch(text))


class NoteColumns:
    """Checks the note columns of one table. `changed` has, for each row with a change, the amounts that it changes."""

    def __init__(self, changed: Mapping[int, Mapping[str, float]], currencies: Currencies) -> None:
        self._changed, self._currencies = changed, currencies

    def objections(self, label: str, cells: Mapping[int, Cell]) -> Iterator[tuple[int, CellError]]:
        """Rows whose note says that they are not approved, or that their amounts are in another unit."""
        texts = {row: trim(shown(cells.get(row, ""))) for row in self._changed}
        distinct = set(texts.values()) - {""}
        is_currency = _CURRENCY.search(label) or all(map(is_currency_name, distinct))
        is_unit = _CURRENCY.search(label) or (UNIT_HEADER.fullmatch(label) and not _FACTOR.fullmatch(label))
        times = "x " if _FACTOR.fullmatch(label) else ""
        is_approval = _APPROVAL.search(label) and not MARKED_AS_NOTE.search(label)
        needs_yes = is_approval and (_ONLY_APPROVAL.fullmatch(label) or any(map(grants_approval, distinct)))
        for row, text in texts.items():
            try:
                if self._changed[row] and (is_scale(text) if is_unit else states_scale(f"{times}{text}")):
                    raise CellError("scale_stated", text=text)
                if (
                    (_REJECTED.fullmatch(text) and not MARKED_AS_NOTE.search(label))
                    or (is_approval and withholds_approval(text))
                    or (needs_yes and not _YES.match(text))
                ):
                    raise CellError("row_not_approved", label=label, text=text)
                for column in self._changed[row] if is_currency and not _has_digits(text) else ():
                    self._currencies.check(column, text)
            except CellError as error:
                yield row, error

    def unread_amounts(
        self, label: str, cells: Mapping[int, Cell], *, beside_keys: bool
    ) -> Iterator[tuple[int, CellError]]:
        """Figures that may be meant for a study. `beside_keys` says that another note column holds keys."""
        if MARKED_AS_NOTE.search(label) or (_FOR_INFORMATION.search(label) and any(self._changed.values())):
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
            is_money = beside_keys or _MONEY.search(label) or _has_currency(cell)
            if not read or (is_money and set(figures_in(cell)).isdisjoint(read)):
                yield row, CellError(code, label=label, text=shown(cell))


def _names_numbers(label: str) -> bool:
    """Ticket and Cost centre do. Invoice amount and Year 2 may be money."""
    last = re.split(r"[\s_]+", label)[-1]
    return bool(_COUNTS_NO_MONEY.search(last if _MONEY.search(label) else label)) and not _has_digits(label)


def _is_row_count(cell: Cell, row: int) -> bool:
    return shown(cell).isdecimal() and float(shown(cell)) <= row


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _has_currency(cell: Cell) -> bool:
    text = cell.format.unit if isinstance(cell, Number) else shown(cell)
    return bool(re.search(CURRENCY, text, re.IGNORECASE))
