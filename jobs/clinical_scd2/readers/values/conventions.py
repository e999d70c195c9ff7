"""Decides how 1.234 and 03/04/2026 are read, from the configuration and the file's other values."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, trim
from clinical_scd2.readers.values.amounts import parse_amount
from clinical_scd2.readers.values.dates import parse_moment


@dataclass
class Conventions:
    """How one sheet writes numbers and dates. Its cells are surveyed only when a value is in doubt."""

    amounts: Callable[[], Iterable[Cell]]
    dates: Callable[[], Iterable[Cell]]
    configured_mark: str | None = None
    configured_order: str | None = None
    delimiter: str = ""
    timezone: str = "UTC"  # of a time that names none

    @cached_property
    def decimal_marks(self) -> set[str]:
        return _shown(self.amounts(), lambda text: parse_amount(text).readings, self.configured_mark)

    @cached_property
    def date_order(self) -> str | None:
        orders = _shown(self.dates(), parse_moment, self.configured_order)
        return orders.pop() if len(orders) == 1 else None


def _shown(cells: Iterable[Cell], parse: Callable[[str], Mapping[str, object]], configured: str | None) -> set[str]:
    """Return the configured convention, and each that is the only way to read some cell."""
    shown = {configured or ""}
    for cell in cells:
        if isinstance(cell, str) and cell:
            with suppress(CellError):
                if len(readings := parse(trim(cell))) == 1:
                    shown.update(readings)
    return shown - {""}
