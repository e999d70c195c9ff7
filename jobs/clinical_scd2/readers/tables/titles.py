"""The text around a table: titles, subheadings and footnotes."""

import re
from collections.abc import Collection, Iterable, Iterator

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.readers.formats.grid import Row, Sheet, filled, trim
from clinical_scd2.readers.formats.scales import states_scale
from clinical_scd2.readers.tables.cell_kinds import is_identifier
from clinical_scd2.readers.values.cells import shown

_FOOTNOTE = re.compile(
    r"^[*#(©†]|: |\w \w+\.$|^(\S+ ){6}|^(page|end of|source|notes?|confidential)\b"
    r"|\b(exported|generated|printed|created|prepared|updated|extracted|rows|records)\b",
    re.IGNORECASE,
)


def is_banner(row: Row) -> bool:
    """Whether a row is one text merged across columns, as a subheading or a footnote is."""
    if len(row.cells) != 1 or not isinstance(next(iter(row.cells.values())), str):
        return False
    return any(area.top == area.bottom and area.left in row.cells for area in row.merges)


def reads_as_footnote(text: str) -> bool:
    """Whether a phrase is worded as no study's name would be."""
    return bool(_FOOTNOTE.search(text[:200]))


def studies_above(rows: Iterable[Row], key_columns: Collection[int], value_columns: Collection[int]) -> list[Row]:
    """Those of the `rows` above a header that are no titles: they have an identifier under the keys, and a value."""
    return [
        row
        for row in rows
        if any(is_identifier(row.cells.get(at, "")) for at in key_columns) and filled(row).keys() & value_columns
    ]


def skipped_row(code: str, sheet: Sheet, row: Row) -> Finding:
    """The note that names a filled row by its first cell."""
    at, cell = min(filled(row).items())
    return noted(code, sheet.place(row.number, at), text=trim(shown(cell))[:200])


def scale_refusals(sheet: Sheet, rows: Iterable[Row]) -> Iterator[Finding]:
    """Where the sheet's name or one of the `rows` says that amounts are in thousands or millions."""
    if states_scale(sheet.name):
        yield refused("scale_stated", text=sheet.name)
    for row in rows:
        for at, cell in row.cells.items():
            if isinstance(cell, str) and states_scale(cell):
                yield refused("scale_stated", sheet.place(row.number, at), text=trim(cell)[:200])
