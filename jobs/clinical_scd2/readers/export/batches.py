"""The rows of an export, a batch at a time. pyarrow reads a CSV file's."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from clinical_scd2.core.location import Location
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.delimited import Delimited, DelimiterFit, as_row
from clinical_scd2.readers.formats.grid import TEXT_FORMULA, Row

CELLS_PER_BATCH = 200_000


class Block(NamedTuple):
    """CSV rows of one width, by column."""

    numbers: range
    columns: list[pa.Array]

    def rows(self) -> list[Row]:
        return list(map(as_row, self.numbers, zip(*(column.to_pylist() for column in self.columns), strict=True)))

    def part(self, start: int | None, stop: int | None) -> "Block":
        return Block(self.numbers[start:stop], [column[start:stop] for column in self.columns])


Batch = Block | list[Row]


def row_batches(rows: Iterable[Row], header: Row) -> Iterator[Batch]:
    rest = (row for row in rows if row.number > header.number)
    while batch := list(islice(rest, CELLS_PER_BATCH // len(header.cells) + 1)):
        yield batch


def csv_batches(path: Location, text: Delimited, header: Row) -> tuple[Callable[[], Iterator[Batch]], list[Row]]:
    """What gives the rows under `header`, and the last of them.

    pyarrow cannot read several widths, backslashes, spaced delimiters or a mark at the file's end.
    """
    widths, longest, last_rows = _survey(text, header, is_spark_part=path.name.startswith("part-"))
    if len(widths) != 1 or text.skips_spaces or text.has_backslash_escapes or text.has_end_mark:
        return lambda: row_batches(text.rows(), header), last_rows
    return lambda: _blocks(path, text, header, min(widths), longest), last_rows


def split_at(batches: Iterable[Batch], number: int) -> Iterator[Batch]:
    """The same rows, with none in a block from row `number` on."""
    for batch in batches:
        if isinstance(batch, Block) and batch.numbers.stop > number:
            before = max(0, number - batch.numbers.start)
            yield from (batch.part(None, before), batch.part(before, None).rows())
        else:
            yield batch


def _survey(text: Delimited, header: Row, *, is_spark_part: bool) -> DelimiterFit:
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
            yield Block(range(first, first := first + batch.num_rows), list(map(_unwrapped, batch.columns)))


def _unwrapped(fields: pa.Array) -> pa.Array:
    has_formula = pc.any(pc.starts_with(fields, '="')).as_py()
    return pc.replace_substring_regex(fields, TEXT_FORMULA, r"\1") if has_formula else fields
