"""Streams the rows of a CSV or other delimited file."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from io import BytesIO, StringIO, TextIOWrapper
from itertools import count, islice, starmap
from typing import IO, NamedTuple

from clinical_scd2.core.text import name_form
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import FOOT_ROWS, HEADING_ROWS, Row, Sheet, check_size, trim, unwrapped

MAX_FIELD_CHARACTERS = 16_000_000
_HEAD = 2**16
_DELIMITERS = ",;\t|"
_END_MARK = "\x1a"  # DOS and mainframe programs end a file with it


class CsvSurvey(NamedTuple):
    """What one pass shows of the rows under a header."""

    widths: set[int]
    longest: int  # the characters of the longest row
    last_rows: list[Row]


class Delimited:
    """The rows of a text file. Its delimiter is the one under which a line shows the most `known` headers."""

    def __init__(self, opened: Callable[[], IO[bytes]], encoding: str, known: Collection[str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        self.encoding, self._opened = encoding, opened
        self.skips_spaces = False
        self.has_backslash_escapes = False  # as Spark writes: "Arm \"B\""
        self.has_end_mark = False  # known once all rows are read
        head = "".join(line[:_HEAD] for line in islice(self._lines(), HEADING_ROWS))
        forms = set(map(name_form, known))
        self.delimiter = max(_DELIMITERS, key=lambda delimiter: _header_score(head, delimiter, forms))

    def rows(self) -> Iterator[Row]:
        return map(as_row, count(1), self._records())

    def survey(self, skipped: int) -> CsvSurvey:
        """Look over the rows past the first `skipped`.

        This also refuses a stray quote, at which pyarrow would join rows in silence.
        """
        widths, longest = set(), 0
        last: deque[tuple[int, list[str]]] = deque(maxlen=FOOT_ROWS)
        for number, fields in enumerate(self._records(), 1):
            longest = max(longest, len(",".join(fields)))
            if number > skipped and fields:
                widths.add(len(fields))
                if any(fields):
                    last.append((number, fields))
        return CsvSurvey(widths, longest, list(starmap(as_row, last)))

    def holds(self, text: str) -> bool:
        return any(text in line for line in self._lines())

    def _records(self) -> Iterator[list[str]]:
        lines, done = _with_doubled_quotes(self._lines()) if self.has_backslash_escapes else self._lines(), 0
        try:
            for fields in csv.reader(lines, delimiter=self.delimiter, strict=True, skipinitialspace=self.skips_spaces):
                yield fields
                done += 1
        except csv.Error as error:
            code = "csv_field_too_long" if "field limit" in str(error) else "csv_stray_quote"
            raise FileError(code, row=done + 1, error=str(error), limit=MAX_FIELD_CHARACTERS) from None

    def _lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with TextIOWrapper(self._opened(), encoding, newline="") as text:
                for number, line in enumerate(iter(partial(text.readline, MAX_FIELD_CHARACTERS + 1), ""), 1):
                    if "\0" in line:
                        raise FileError("csv_zero_bytes")
                    if len(line) > MAX_FIELD_CHARACTERS:
                        raise FileError("csv_line_too_long", line=number, limit=MAX_FIELD_CHARACTERS)
                    if line[-1] == _END_MARK:
                        self.has_end_mark = True
                        yield line.rstrip(_END_MARK)
                    else:
                        yield line
        except UnicodeError:
            raise FileError("csv_wrong_encoding", encoding=self.encoding.upper()) from None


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
