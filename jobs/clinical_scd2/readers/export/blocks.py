"""Reads the rows of a CSV export by column, in one pass and in bounded memory.

pyarrow is quick but forgiving: at a stray quote it joins rows in silence. So it gets only the stretches of a file that
are shown to be well formed. Python's strict reader takes the others.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.delimited import END_MARK, MAX_FIELD_CHARACTERS, Delimited, as_row
from clinical_scd2.readers.formats.grid import FOOT_ROWS, TEXT_FORMULA, Row

_ROWS_WORTH_A_BLOCK = 100


class Block(NamedTuple):
    """CSV rows of one width, by column. An empty field is NULL."""

    numbers: range
    columns: list[pa.Array]

    def rows(self) -> list[Row]:
        columns = (column.fill_null("").to_pylist() for column in self.columns)
        return list(map(as_row, self.numbers, zip(*columns, strict=True)))

    def part(self, start: int | None, stop: int | None) -> "Block":
        return Block(self.numbers[start:stop], [column[start:stop] for column in self.columns])


Batch = Block | list[Row]


def csv_batches(text: Delimited, header: Row, size: int, *, is_spark_part: bool) -> Callable[[], Iterator[Batch]]:
    """Return a function that gives the rows under `header`, about `size` characters at a time."""

    @cache
    def has_escapes() -> bool:
        """Settle how a quote is written inside quotes: in the way that all of the file can be read."""
        try:
            if text.holds('\\"'):
                deque(_batches(text, header.number, size, lambda: is_spark_part), maxlen=0)
        except FileError as error:
            if error.code != "csv_stray_quote":
                raise
            return not is_spark_part
        return is_spark_part

    return lambda: _batches(text, header.number, size, has_escapes)


def with_foot(batches: Iterable[Batch], find_foot: Callable[[list[Row]], int]) -> Iterator[Batch]:
    """Yield the same filled rows, with none in a block from the number that `find_foot` gives for the last ones.

    It is called before any of those last rows is yielded.
    """
    held: deque[tuple[Batch, int]] = deque()
    for batch in batches:
        if filled := _filled_at_least(batch):
            held.append((batch, filled))
            while sum(count for _, count in islice(held, 1, None)) >= FOOT_ROWS:
                yield held.popleft()[0]
    backwards = (row for batch, _ in reversed(held) for row in _backwards(batch) if row.cells)
    foot = find_foot(list(islice(backwards, FOOT_ROWS))[::-1])
    for batch, _ in held:
        if isinstance(batch, Block) and batch.numbers.stop > foot:
            before = max(0, foot - batch.numbers.start)
            yield from (batch.part(None, before), batch.part(before, None).rows())
        else:
            yield batch


def _filled_at_least(batch: Batch) -> int:
    if isinstance(batch, Block):
        return max(len(column) - column.null_count for column in batch.columns)
    return sum(bool(row.cells) for row in batch)


def _backwards(batch: Batch) -> Iterator[Row]:
    if isinstance(batch, Block):
        for stop in range(len(batch.numbers), 0, -FOOT_ROWS):
            yield from reversed(batch.part(max(0, stop - FOOT_ROWS), stop).rows())
    else:
        yield from reversed(batch)


def _batches(text: Delimited, done: int, size: int, has_escapes: Callable[[], bool]) -> Iterator[Batch]:
    """Yield the rows after the first `done`. Each stretch is expected to be as wide as the row before it."""
    lines = text.lines()
    *_, fields = islice(text.records(lines, has_escapes=False), done)
    while stretch := lines.stretch(size):
        is_escaped = "\\" in stretch and has_escapes()
        if (
            fields
            and not (is_escaped or text.skips_spaces)
            and (columns := _columns(stretch, text.delimiter, len(fields)))
        ):
            rows = len(columns[0])
            lines.count += max(rows, stretch.count("\n")) if '"' in stretch else rows
            yield Block(range(done + 1, (done := done + rows) + 1), columns)
            continue
        lines.put_back(stretch)
        records = []
        for fields in text.records(lines, has_escapes=has_escapes(), done=done):
            records.append(fields)
            if not lines.ahead:
                break
        yield from _by_width(records, done + 1)
        done += len(records)


def _columns(stretch: str, delimiter: str, width: int) -> list[pa.Array] | None:
    """Return a stretch by column, if it is whole rows of `width` fields that pyarrow reads as Python would."""
    if len(stretch) > MAX_FIELD_CHARACTERS or "\0" in stretch or END_MARK in stretch or stretch[0] == "\ufeff":
        return None
    data, has_quotes, ends = stretch.encode(), '"' in stretch, rf"{delimiter}\r\n"
    field = rf'(?:[^"{ends}][^{ends}]*|"(?:[^"]|"")*")?'
    if has_quotes and not pc.match_substring_regex(pa.scalar(data), rf"\A{field}(?:[{ends}]{field})*\z").as_py():
        return None
    names = list(map(str, range(width)))
    reading = csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False)
    parsing = csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes, ignore_empty_lines=False)
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
    )
    try:
        table = csv.read_csv(pa.py_buffer(data), reading, parsing, as_text)
    except pa.ArrowInvalid:  # a row has another width
        return None
    columns = table.combine_chunks().to_batches()[0].columns
    return list(map(_unwrapped, columns)) if has_quotes and "=" in stretch else columns


def _by_width(records: list[list[str]], first: int) -> Iterator[Batch]:
    """Yield each long series of rows of one width as a block, and the rest as they are."""
    rows: list[Row] = []
    for width, group in groupby(records, len):
        series = list(group)
        numbers = range(first, first := first + len(series))
        if width and len(series) >= min(len(records), _ROWS_WORTH_A_BLOCK):
            columns = (pa.array(column, pa.string()) for column in zip(*series, strict=True))
            yield from (rows, Block(numbers, [_unwrapped(null_if_empty(column)) for column in columns]))
            rows = []
        elif width:
            rows += map(as_row, numbers, series)
    yield rows


def null_if_empty(fields: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(fields, ""), None, fields)


def _unwrapped(fields: pa.Array) -> pa.Array:
    has_formula = pc.any(pc.starts_with(fields, '="')).as_py()
    return null_if_empty(pc.replace_substring_regex(fields, TEXT_FORMULA, r"\1")) if has_formula else fields
