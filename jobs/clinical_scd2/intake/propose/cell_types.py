"""The type that fits a column of cells. The readers decide what fits, so a proposed type is one that they can read."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from clinical_scd2.intake.propose.profile import is_code_name, is_money_name
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.currencies import Currencies
from clinical_scd2.readers.formats.grid import Cell, Number, is_blank, trim
from clinical_scd2.readers.tables.cell_kinds import figures_in, is_null_mark
from clinical_scd2.readers.values.amounts import parse_amount
from clinical_scd2.readers.values.cells import shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions

MONEY = "decimal(18,2)"
_FRACTIONS = (MONEY, "decimal(18,4)", "decimal(18,6)", "double")
_ONLY_TEXT = re.compile(r"\+?0\d+|\+\d{7,}|\d{16,}")  # a number would lose its zeros, its plus or its last digits


def values_of(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in dict.fromkeys(cells) if not is_blank(cell) and not is_null_mark(cell)]


def has_currency(values: Collection[Cell]) -> bool:
    for cell in values:
        with suppress(CellError):
            if cell.format.unit if isinstance(cell, Number) else parse_amount(trim(shown(cell))).unit:
                return True
    return False


def fitting_type(name: str, values: Collection[Cell], conventions: Conventions) -> str:
    if not values:
        return MONEY if is_money_name(name) else "string"
    texts = [trim(shown(cell)) for cell in values]
    if is_code_name(name) or any(map(_ONLY_TEXT.fullmatch, texts)):
        return "string"
    if {text.lower() for text in texts} <= {"true", "false"}:
        return "boolean"

    def fits(kind: str) -> bool:
        read = value_reader(name, kind, conventions, Currencies())
        try:
            return all(map(read, values))
        except CellError:
            return False

    if fraction := next(filter(fits, _FRACTIONS), None):
        return fraction if is_money_name(name) or has_currency(values) or not fits("bigint") else "bigint"
    if is_money_name(name) and 2 * sum(bool(figures_in(cell)) for cell in values) > len(values):
        return MONEY  # the few other cells are slips, which a load will name
    return next(filter(fits, ("date", "timestamp")), "string")
