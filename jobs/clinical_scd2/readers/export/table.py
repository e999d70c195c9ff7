"""Where the table is in an export of the master, and its records."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.readers.errors import FileError, quoted_list
from clinical_scd2.readers.export.batches import Batch, csv_batches, row_batches
from clinical_scd2.readers.files import cannot_open, is_excel, read_bytes
from clinical_scd2.readers.formats.delimited import Delimited
from clinical_scd2.readers.formats.grid import HEADING_ROWS, Row, Sheet, Unreadable, is_blank, trim
from clinical_scd2.readers.formats.xlsx.book import read_xlsx
from clinical_scd2.readers.totals_and_titles import is_banner, is_total
from clinical_scd2.readers.values.cells import shown

_HIDDEN = Unreadable("", "export_hidden_row")


@dataclass(frozen=True)
class ExportTable:
    """`batches` gives the rows under the header, afresh on every call."""

    sheet: Sheet
    above: list[Row]
    header: Row
    batches: Callable[[], Iterator[Batch]]


def find_table(path: Location, spec: Spec, known: Collection[str]) -> ExportTable:
    try:
        with path.open("rb") as stream:
            start = stream.read(8)
    except OSError as error:
        raise cannot_open(path, error) from None
    if is_excel(path.name, start):
        return _excel_table(read_xlsx(read_bytes(path)), spec)
    return _csv_table(path, spec, known)


def _csv_table(path: Location, spec: Spec, known: Collection[str]) -> ExportTable:
    text = Delimited(lambda: path.open("rb"), spec.encoding, known)
    if (header := _header(text.rows(), spec)) is None:
        raise _no_header(list(islice(text.rows(), HEADING_ROWS)), spec)
    # Text is kept exactly, unless the header shows that a space is part of the delimiter.
    spaced = [str(cell).startswith(" ") for cell in header.cells.values()]
    text.skips_spaces = len(spaced) > 1 and not spaced[0] and all(spaced[1:])
    above = list(islice(text.rows(), header.number - 1))
    return ExportTable(Sheet("", [], delimiter=text.delimiter), above, header, lambda: csv_batches(path, text, header))


def _forms(row: Row) -> dict[str, int]:
    return {name_form(trim(cell)): at for at, cell in row.cells.items() if isinstance(cell, str)}


def _header(rows: Iterable[Row], spec: Spec) -> Row | None:
    keys = set(map(name_form, spec.keys))
    return next((row for row in islice(rows, HEADING_ROWS) if keys <= _forms(row).keys()), None)


def _no_header(rows: Sequence[Row], spec: Spec) -> FileError:
    if not any(row.cells for row in rows):
        return FileError("export_empty")
    widest = max(rows, key=lambda row: len(row.cells))
    labels = [trim(shown(cell))[:100] for cell in widest.cells.values()]
    missing = [key for key in spec.keys if name_form(key) not in _forms(widest)] or spec.keys
    return FileError(
        "export_lacks_key",
        keys=missing,
        nearest=nearest(missing[0], labels),
        row=widest.number,
        found=quoted_list(labels),
    )


def _excel_table(sheets: list[Sheet], spec: Spec) -> ExportTable:
    """The table of the visible sheet that has the keys and the most of the configured columns."""
    visible = [sheet for sheet in sheets if not sheet.hidden]
    found = [(sheet, header) for sheet in visible if (header := _header(sheet.rows, spec))]
    if not found:
        raise _no_header([row for sheet in visible for row in sheet.rows[:HEADING_ROWS]], spec)
    scores = [len(_forms(header).keys() & map(name_form, spec.named_columns)) for _, header in found]
    best = [table for table, score in zip(found, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        raise FileError("export_several_sheets", sheets=quoted_list(sheet.name for sheet, _ in best))
    sheet, header = best[0]
    key_columns = [_forms(header)[name_form(key)] for key in spec.keys]
    at = sheet.rows.index(header)
    rows = list(_excel_rows(sheet.rows[at + 1 :], header, key_columns))
    return ExportTable(sheet, sheet.rows[:at], header, lambda: row_batches(rows, header))


def _excel_rows(rows: list[Row], header: Row, key_columns: list[int]) -> Iterator[Row]:
    for row in rows:
        if all(map(is_blank, row.cells.values())) or is_banner(row):
            continue
        if any(getattr(cell, "is_sum", False) for cell in row.cells.values()) and is_total(row, key_columns, ()):
            continue
        for area in row.merges:
            if area.top > header.number and area.left <= max(header.cells):
                row.cells[area.left] = Unreadable(str(area), "cells_merged")
        if row.hidden:
            row.cells[key_columns[0]] = _HIDDEN
        yield row
