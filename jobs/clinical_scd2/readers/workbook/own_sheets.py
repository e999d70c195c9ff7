"""Recognises the sheets that the template adds to Changes, so that the reader passes over them in silence."""

import re
import zlib
from collections.abc import Iterable

from clinical_scd2.readers.formats.grid import Number, Sheet
from clinical_scd2.readers.values.cells import shown

GUIDE_TITLE = "How to fill in the sheet Changes"
STUDIES_TITLE = "The studies and their values"
CHOICES = "Choices"
STUDIES_HEADER_ROW = 4


def is_guide(sheet: Sheet) -> bool:
    """Tell whether this is the guide or the source of the drop-down lists."""
    return _title(sheet) == GUIDE_TITLE or (sheet.name == CHOICES and sheet.hidden)


def is_list_of_studies(sheet: Sheet) -> bool:
    return _title(sheet).startswith(STUDIES_TITLE)


def is_as_written(sheet: Sheet) -> bool:
    """Tell whether the list of studies still fits the checksum in its title. A change typed into it would be lost."""
    rows = (row.cells.values() for row in sheet.rows if row.number > STUDIES_HEADER_ROW)
    values = ([cell.value if isinstance(cell, Number) else shown(cell) for cell in row] for row in rows)
    return checksum(values) in _title(sheet)


def checksum(rows: Iterable[Iterable[str | float]]) -> str:
    """Return a checksum that stays the same when the rows are sorted, or another program saves the file."""
    lines = (
        "".join(re.sub(r"[\W_]", "", cell) if isinstance(cell, str) else f"{cell:+.15g}" for cell in row)
        for row in rows
    )
    return f"(list {sum(zlib.crc32(line.encode()) for line in lines) % 2**32:08x})"


def _title(sheet: Sheet) -> str:
    return shown(sheet.rows[0].cells.get(0, "")) if sheet.name and sheet.rows else ""
