"""Streams the rows of a CSV or other delimited file."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice, starmap
from typing import IO, NamedTuple

from clinical_scd2.core.text import name_form
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import FOOT_ROWS, HEADING_ROWS, Row, Sheet, check_size, trim, unwrapped

MAX_FIELD_CHARACTERS = 16_000_000
_HEAD = 2**16
_ROWS_BEFORE_SKIMMING = 200
_SKIMMED_CHARACTERS = 250_000
_WIDEST_SKIMMED = 1000  # pyarrow's patterns count no further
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
        self.has_end_mark = False  # known after the survey
        head = "".join(line[:_HEAD] for line in islice(self._lines(), HEADING_ROWS))
        forms = set(map(name_form, known))
        self.delimiter = max(_DELIMITERS, key=lambda delimiter: _header_score(head, delimiter, forms))

    def rows(self) -> Iterator[Row]:
        return starmap(as_row, self._records(self._lines()))

    def survey(self, skipped: int) -> CsvSurvey:
        """Look over the rows past the first `skipped`.

        This also refuses a stray quote, at which pyarrow would join rows in silence.
        """
        widths, longest = set(), 0
        last: deque[tuple[int, list[str]]] = deque(maxlen=FOOT_ROWS)
        lines = self._lines()
        for number, fields in self._records(lines):
            longest = max(longest, len(",".join(fields)))
            if number > skipped and fields:
                widths.add(len(fields))
                if any(fields):
                    last.append((number, fields))
                if number > skipped + _ROWS_BEFORE_SKIMMING and not self.has_backslash_escapes:
                    longest = max(longest, lines.skim(self.delimiter, len(fields)))
        self.has_end_mark |= lines.has_end_mark
        return CsvSurvey(widths, longest, list(starmap(as_row, last)))

    def holds(self, text: str) -> bool:
        return any(text in line for line in self._lines())

    def _records(self, lines: "_Lines") -> Iterator[tuple[int, list[str]]]:
        texts, done = _with_doubled_quotes(iter(lines)) if self.has_backslash_escapes else lines, 0
        try:
            for fields in csv.reader(texts, delimiter=self.delimiter, strict=True, skipinitialspace=self.skips_spaces):
                done += 1
                yield done + lines.skimmed, fields
        except csv.Error as error:
            code = "csv_field_too_long" if "field limit" in str(error) else "csv_stray_quote"
            raise FileError(code, row=done + lines.skimmed + 1, error=str(error), limit=MAX_FIELD_CHARACTERS) from None

    def _lines(self) -> "_Lines":
        return _Lines(self._opened, self.encoding)


class _Lines:
    """One pass over the lines of a text file."""

    def __init__(self, opened: Callable[[], IO[bytes]], encoding: str) -> None:
        self._opened, self._encoding = opened, encoding
        self._ahead: deque[str] = deque()  # read, and not yet handed out
        self.skimmed = 0
        self.has_end_mark = False

    def __iter__(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        with self._decoding(), TextIOWrapper(self._opened(), encoding, newline="") as self._text:
            for number, line in enumerate(iter(self._next, ""), 1):
                if "\0" in line:
                    raise FileError("csv_zero_bytes")
                if len(line) > MAX_FIELD_CHARACTERS:
                    raise FileError("csv_line_too_long", line=number + self.skimmed, limit=MAX_FIELD_CHARACTERS)
                if line[-1] == _END_MARK:
                    self.has_end_mark = True
                    yield line.rstrip(_END_MARK)
                else:
                    yield line

    def skim(self, delimiter: str, width: int) -> int:
        """Pass over the next lines, if each is one well-quoted row of `width` fields. Return their characters.

        The last few are still handed out, since they may be the file's last filled rows.
        """
        import pyarrow as pa
        import pyarrow.compute as pc

        if self._ahead or not 1 < width <= _WIDEST_SKIMMED:
            return 0
        with self._decoding():
            text = self._text.read(_SKIMMED_CHARACTERS) + self._text.readline(MAX_FIELD_CHARACTERS + 1)
        barred, between = r'"\r\n\x00\x1a', f"[{delimiter}]"
        field = rf'(?:[^{barred}{delimiter}]*|"(?:[^{barred}]|"")*")'
        regular = rf"\A(?:(?:{field}{between}){{{width - 1}}}{field}\r?\n)*\z"
        passed, *last, _ = text.rsplit("\n", FOOT_ROWS + 1) if "\n" in text else ("", "")
        is_regular = (
            len(last) == FOOT_ROWS
            and len(text) <= MAX_FIELD_CHARACTERS
            and all(line.strip(f'{delimiter}"\r') for line in last)
            and pc.match_substring_regex(pa.scalar(text.encode("utf-8", "replace")), regular).as_py()
        )
        if not is_regular:
            self._ahead += StringIO(text, newline="")
            return 0
        self.skimmed += passed.count("\n") + 1
        self._ahead += (f"{line}\n" for line in last)
        return len(passed)

    def _next(self) -> str:
        return self._ahead.popleft() if self._ahead else self._text.readline(MAX_FIELD_CHARACTERS + 1)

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
