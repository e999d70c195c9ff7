"""Where the table is in an export of the master, and its records."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.readers.errors import FileError, quoted_list
from clinical_scd2.readers.files import cannot_open, is_excel, read_bytes
from clinical_scd2.readers.formats.delimited import Delimited, as_row
from clinical_scd2.readers.formats.grid import HEADING_ROWS, Cell, Row, Sheet, Unreadable, is_blank, trim
from clinical_scd2.readers.formats.xlsx.book import read_xlsx
from clinical_scd2.readers.totals_and_titles import is_banner, is_total
from clinical_scd2.readers.values.cells import shown

Record = tuple[int, Sequence[Cell]]
_HIDDEN = Unreadable("", "export_hidden_row")


@dataclass(frozen=True)
class ExportTable:
    """`records` gives each row under the header with its number, afresh on every call."""

    sheet: Sheet
    above: list[Row]
    header: Row
    records: Callable[[], Iterator[Record]]


@contextmanager
def open_export(path: Location, spec: Spec, known: Collection[str]) -> Iterator[ExportTable]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise cannot_open(path, error) from None
    with stream:
        start = stream.read(8)
        stream.seek(0)
        if is_excel(path.name, start):
            yield _excel_table(read_xlsx(read_bytes(path)), spec)
            return
        text = Delimited(stream, spec.encoding, known)
        header = _header((as_row(*record) for record in enumerate(text, 1)), spec)
        top = [as_row(*record) for record in islice(enumerate(text, 1), header.number - 1 if header else HEADING_ROWS)]
        if header is None:
            raise _no_header(top, spec)

        # Text is kept exactly, unless the header shows that a space is part of the delimiter.
        spaced = [str(cell).startswith(" ") for cell in header.cells.values()]
        skip_spaces = not spaced[0] and all(spaced[1:])

        def records() -> Iterator[Record]:
            # A stream of its own, since settling a doubtful value reads the file a second time meanwhile.
            with path.open("rb") as again:
                lines = Delimited(again, spec.encoding, known, skip_spaces=skip_spaces)
                yield from islice(enumerate(lines, 1), header.number, None)

        yield ExportTable(Sheet("", [], delimiter=text.delimiter), top, header, records)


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
    return ExportTable(
        sheet, sheet.rows[: sheet.rows.index(header)], header, lambda: _excel_records(sheet, header, key_columns)
    )


def _excel_records(sheet: Sheet, header: Row, key_columns: list[int]) -> Iterator[Record]:
    width = max(header.cells) + 1
    for row in sheet.rows:
        if row.number <= header.number or all(map(is_blank, row.cells.values())) or is_banner(row):
            continue
        if any(getattr(cell, "is_sum", False) for cell in row.cells.values()) and is_total(row, key_columns, ()):
            continue
        cells = [row.cells.get(at, "") for at in range(max(width, max(row.cells) + 1))]
        for area in row.merges:
            if area.top > header.number and area.left < width:
                cells[area.left] = Unreadable(str(area), "cells_merged")
        if row.hidden:
            cells[key_columns[0]] = _HIDDEN
        yield row.number, cells
