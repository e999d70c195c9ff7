"""Streams the rows of a CSV or other delimited file."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice, starmap
from typing import IO

from clinical_scd2.core.text import name_form
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import HEADING_ROWS, Row, Sheet, check_size, trim, unwrapped

MAX_FIELD_CHARACTERS = 16_000_000
_HEAD = 2**16
_LINES_TO_CLOSE_A_QUOTE = 1000
_DELIMITERS = ",;\t|"
END_MARK = "\x1a"  # DOS and mainframe programs end a file with it


class Delimited:
    """The rows of a text file. Its delimiter is the one under which a line shows the most `known` headers."""

    def __init__(self, opened: Callable[[], IO[bytes]], encoding: str, known: Collection[str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        self.encoding, self._opened = encoding, opened
        self.skips_spaces = False
        self.has_backslash_escapes = False  # as Spark writes: "Arm \"B\""
        head = "".join(line[:_HEAD] for line in islice(self.lines(), HEADING_ROWS))
        forms = set(map(name_form, known))
        self.delimiter = max(_DELIMITERS, key=lambda delimiter: _header_score(head, delimiter, forms))

    def rows(self) -> Iterator[Row]:
        return starmap(as_row, enumerate(self.records(self.lines(), has_escapes=self.has_backslash_escapes), 1))

    def holds(self, text: str) -> bool:
        lines = self.lines()
        return any(text in stretch for stretch in iter(lambda: lines.stretch(_HEAD), ""))

    def records(self, lines: "Lines", *, has_escapes: bool, done: int = 0) -> Iterator[list[str]]:
        """Yield the fields of each row that follows the `done` ones, and refuse a stray quote."""
        texts = _with_doubled_quotes(iter(lines)) if has_escapes else lines
        try:
            for fields in csv.reader(texts, delimiter=self.delimiter, strict=True, skipinitialspace=self.skips_spaces):
                done += 1
                yield fields
        except csv.Error as error:
            code = "csv_field_too_long" if "field limit" in str(error) else "csv_stray_quote"
            raise FileError(code, row=done + 1, error=str(error), limit=MAX_FIELD_CHARACTERS) from None

    def lines(self) -> "Lines":
        return Lines(self._opened(), self.encoding)


class Lines:
    """One pass over a text file, a line or a stretch of lines at a time. It closes the stream when it is dropped."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._encoding = encoding
        self._text = TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
        self.ahead: deque[str] = deque()  # the lines that were put back
        self.count = 0  # of the lines so far. Whoever keeps a stretch adds its lines

    def __del__(self) -> None:
        self._text.close()

    def __iter__(self) -> Iterator[str]:
        with self._decoding():
            while line := self.ahead.popleft() if self.ahead else self._text.readline(MAX_FIELD_CHARACTERS + 1):
                self.count += 1
                if "\0" in line:
                    raise FileError("csv_zero_bytes")
                if len(line) > MAX_FIELD_CHARACTERS:
                    raise FileError("csv_line_too_long", line=self.count, limit=MAX_FIELD_CHARACTERS)
                yield line.rstrip(END_MARK)

    def stretch(self, characters: int) -> str:
        """Return, unchecked, the lines that hold the next `characters`, and a few more if that closes a quote."""
        with self._decoding():
            parts = [self._text.read(characters), self._text.readline(MAX_FIELD_CHARACTERS + 1)]
            size, quotes = sum(map(len, parts)), sum(part.count('"') for part in parts if '"' in part)
            while quotes % 2 and len(parts) < _LINES_TO_CLOSE_A_QUOTE and size <= MAX_FIELD_CHARACTERS:
                parts.append(line := self._text.readline(MAX_FIELD_CHARACTERS + 1))
                size, quotes = size + len(line), quotes + line.count('"')
        return "".join(parts)

    def put_back(self, stretch: str) -> None:
        self.ahead += StringIO(stretch, newline="")

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise FileError("csv_wrong_encoding", encoding=self._encoding.upper()) from None


def _with_doubled_quotes(lines: Iterator[str]) -> Iterator[str]:
    """Rewrite Spark's escapes as the usual ones. The libraries' option would also drop a backslash outside quotes."""
    in_quotes = False

    def rewritten(found: re.Match[str]) -> str:
        nonlocal in_quotes
        in_quotes ^= found[0] == '"'
        return {'\\"': '""', "\\\\": "\\"}.get(found[0], '"') if in_quotes else found[0]

    return (re.sub(r'\\["\\]|"', rewritten, line) for line in lines)


def read_csv(data: bytes, encoding: str, known: Collection[str]) -> Sheet:
    """Read a whole CSV workbook, within the limits of a workbook."""
    text = Delimited(lambda: BytesIO(data), encoding, known)
    text.skips_spaces = True
    rows: list[Row] = []
    cells = 0
    for row in (row for row in text.rows() if row.cells):
        rows.append(row)
        check_size(len(rows), cells := cells + len(row.cells))
    line_ends = tuple(("x" + end).encode(encoding)[len("x".encode(encoding)) :] for end in "\r\n")
    if len(rows) > 1 and 1 < rows[-1].width < rows[-2].width and not data.endswith(line_ends):
        raise FileError("csv_truncated", row=rows[-1].number)
    return Sheet("", rows, delimiter=text.delimiter)


def as_row(number: int, fields: Sequence[str]) -> Row:
    texts = map(unwrapped, fields) if '="' in "".join(fields) else fields
    return Row(number, {column: text for column, text in enumerate(texts) if text}, width=len(fields))


def _header_score(head: str, delimiter: str, forms: set[str]) -> int:
    best = 0
    for fields in islice(csv.reader(StringIO(head, newline=""), delimiter=delimiter), HEADING_ROWS):
        best = max(best, sum(name_form(unwrapped(trim(field)).strip('"')) in forms for field in fields))
        if best > 1:
            break
    return best
