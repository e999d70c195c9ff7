"""Finds the table in an export of the master, and reads its rows a batch at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.readers.errors import FileError, quoted_list
from clinical_scd2.readers.export.blocks import Batch, csv_batches
from clinical_scd2.readers.files import cannot_open, is_excel, read_bytes
from clinical_scd2.readers.formats.delimited import Delimited
from clinical_scd2.readers.formats.grid import (
    HEADING_ROWS,
    Cell,
    Row,
    Sheet,
    check_width,
    trim,
)
from clinical_scd2.readers.tables.titles import MAX_HEADER_ROWS, whole_header
from clinical_scd2.readers.values.cells import shown

CELLS_PER_BATCH = 200_000
_CHARACTERS_A_CELL = 10
_ROWS_MEASURED = 10


@dataclass(frozen=True)
class ExportTable:
    """An export's table. `batches` gives the rows under the header, afresh on every call."""

    sheet: Sheet
    above: list[Row]
    header_rows: list[Row]
    header: Row
    batches: Callable[[], Iterator[Batch]]
    is_aligned: bool  # its fields are padded with spaces to the width of their column
    other_sheets: Sequence[Sheet] = ()


def find_table(path: Location, config: Config, known: Collection[str]) -> ExportTable:
    try:
        with path.open("rb") as stream:
            start = stream.read(8)
    except OSError as error:
        raise cannot_open(path, error) from None
    if is_excel(path.name, start):
        from clinical_scd2.readers.formats.xlsx.book import read_xlsx  # openpyxl is slow to import

        return _excel_table(read_xlsx(read_bytes(path)), config, known)
    return _csv_table(path, config, known)


def _csv_table(path: Location, config: Config, known: Collection[str]) -> ExportTable:
    text = Delimited(lambda: path.open("rb"), config.encoding, known)
    if (header := _header(text.rows(), config)) is None:
        raise _no_header(list(islice(text.rows(), HEADING_ROWS)), config)
    is_aligned = _is_aligned(header, text.rows())
    # Text is kept exactly, unless the header shows that a space is part of the delimiter.
    spaced = [str(cell).startswith(" ") for cell in header.cells.values()]
    text.skips_spaces = len(spaced) > 1 and not spaced[0] and all(spaced[1:])
    head = list(islice(text.rows(), header.number))
    with suppress(FileError):  # a row in Spark's way of quoting is no header
        head += islice(text.rows(), header.number, header.number + MAX_HEADER_ROWS - 1)
    above, header_rows, header = _split(head, header, config, known)
    sheet = Sheet("", [], delimiter=text.delimiter)
    batches = csv_batches(
        text, header, CELLS_PER_BATCH * _CHARACTERS_A_CELL, is_spark_part=path.name.startswith("part-")
    )
    return ExportTable(sheet, above, header_rows, header, batches, is_aligned)


def _is_aligned(header: Row, rows: Iterable[Row]) -> bool:
    """Tell whether the first rows show padding: spaces make a column's fields as wide as its header.

    If no header is padded, that may be chance, so it must then hold for all columns. The last may be ragged.
    """
    first: list[Row] = []
    with suppress(FileError):  # reading the rows settles a way of quoting, or refuses it
        first += islice((row for row in rows if row.number > header.number and len(row.cells) > 1), _ROWS_MEASURED)
    labels = {at: shown(cell) for at, cell in header.cells.items()}
    fields = {at: [shown(row.cells.get(at, "")) for row in first] for at in labels}
    even = {at for at in labels if 2 * sum(len(field) == len(labels[at]) for field in fields[at]) > len(first)}
    texts = [labels[at] for at in even]
    if even >= labels.keys() - {max(labels)}:
        texts += (field for at in even - {max(labels)} for field in fields[at])
    return any(text != text.strip(" ") for text in texts)


def _split(rows: list[Row], header: Row, config: Config, known: Collection[str]) -> tuple[list[Row], list[Row], Row]:
    """Return the rows above a header, those that make it up, and the header as one row."""
    forms, at = set(map(name_form, known)), [row.number for row in rows].index(header.number)

    def name_of(cell: Cell) -> str | None:
        return form if (form := _form(trim(shown(cell)), config)) in forms else None

    header = whole_header(rows[at : at + MAX_HEADER_ROWS], name_of, list(map(name_form, config.keys)))
    return rows[:at], [row for row in rows[at : at + MAX_HEADER_ROWS] if row.number <= header.number], header


def _form(label: str, config: Config) -> str:
    return name_form(config.todays_names.get(name_form(label), label))


def _forms(row: Row, config: Config) -> dict[str, int]:
    return {_form(trim(cell), config): at for at, cell in row.cells.items() if isinstance(cell, str)}


def _header(rows: Iterable[Row], config: Config) -> Row | None:
    keys = set(map(name_form, config.keys))
    for row in islice(rows, HEADING_ROWS):
        check_width(row)
        if keys <= _forms(row, config).keys():
            return row
    return None


def _no_header(rows: Sequence[Row], config: Config) -> FileError:
    if not any(row.cells for row in rows):
        return FileError("export_empty")
    widest = max(rows, key=lambda row: len(row.cells))
    labels = [trim(shown(cell))[:100] for cell in widest.cells.values()]
    missing = [key for key in config.keys if name_form(key) not in _forms(widest, config)] or config.keys
    return FileError(
        "export_lacks_key",
        keys=missing,
        nearest=nearest(missing[0], labels),
        row=widest.number,
        found=quoted_list(labels),
    )


def _excel_table(sheets: list[Sheet], config: Config, known: Collection[str]) -> ExportTable:
    """Return the table of the visible sheet that has the keys and the most of the configured columns."""
    visible = [sheet for sheet in sheets if not sheet.hidden]
    found = [(sheet, header) for sheet in visible if (header := _header(sheet.rows, config))]
    if not found:
        raise _no_header([row for sheet in visible for row in sheet.rows[:HEADING_ROWS]], config)
    scores = [len(_forms(header, config).keys() & map(name_form, config.named_columns)) for _, header in found]
    best = [table for table, score in zip(found, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        raise FileError("export_several_sheets", sheets=quoted_list(sheet.name for sheet, _ in best))
    sheet, header = best[0]
    is_aligned = _is_aligned(header, sheet.rows)
    above, header_rows, header = _split(sheet.rows, header, config, known)
    others = [other for other in sheets if other is not sheet and other.rows]
    batches = partial(_row_batches, sheet.rows, header)
    return ExportTable(sheet, above, header_rows, header, batches, is_aligned, others)


def _row_batches(rows: Iterable[Row], header: Row) -> Iterator[Batch]:
    rest = (row for row in rows if row.number > header.number)
    while batch := list(islice(rest, CELLS_PER_BATCH // len(header.cells) + 1)):
        yield batch
