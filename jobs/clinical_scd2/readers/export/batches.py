"""The rows of an export, a batch at a time. pyarrow reads a CSV file's."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv

from clinical_scd2.core.location import Location
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.delimited import Delimited, as_row
from clinical_scd2.readers.formats.grid import Row

CELLS_PER_BATCH = 200_000


class Block(NamedTuple):
    """CSV rows of one width, by column."""

    numbers: range
    columns: list[pa.Array]

    def rows(self) -> list[Row]:
        return list(map(as_row, self.numbers, zip(*(column.to_pylist() for column in self.columns), strict=True)))


Batch = Block | list[Row]


def row_batches(rows: Iterable[Row], header: Row) -> Iterator[Batch]:
    rest = (row for row in rows if row.number > header.number)
    while batch := list(islice(rest, CELLS_PER_BATCH // len(header.cells) + 1)):
        yield batch


def csv_batches(path: Location, text: Delimited, header: Row) -> Callable[[], Iterator[Batch]]:
    """What gives the rows under `header`. pyarrow cannot read several widths, backslashes or spaced delimiters."""
    widths, longest = _survey(text, header, is_spark_part=path.name.startswith("part-"))
    if len(widths) != 1 or text.skips_spaces or text.has_backslash_escapes:
        return lambda: row_batches(text.rows(), header)
    return lambda: _blocks(path, text, header, min(widths), longest)


def _survey(text: Delimited, header: Row, *, is_spark_part: bool) -> tuple[set[int], int]:
    """Also settles how a quote is written inside quotes: in the way that the whole file can be read."""
    text.has_backslash_escapes = is_spark_part and text.holds("\\")
    try:
        return text.survey(header.number)
    except FileError as error:
        if error.code != "csv_stray_quote" or not text.holds('\\"'):
            raise
    text.has_backslash_escapes ^= True
    return text.survey(header.number)


def _blocks(path: Location, text: Delimited, header: Row, width: int, longest: int) -> Iterator[Batch]:
    names, first = list(map(str, range(width))), header.number + 1
    reading = csv.ReadOptions(column_names=names, skip_rows_after_names=header.number, encoding=text.encoding)
    reading.block_size, reading.use_threads = max(CELLS_PER_BATCH * 10, 8 * longest), False
    parsing = csv.ParseOptions(delimiter=text.delimiter, newlines_in_values=True, ignore_empty_lines=False)
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with path.open("rb") as stream:
        for batch in csv.open_csv(stream, reading, parsing, as_text):
            yield Block(range(first, first := first + batch.num_rows), batch.columns)
