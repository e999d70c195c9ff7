"""CSV and its kin, streamed."""

import csv
from collections.abc import Collection, Iterator
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice
from typing import BinaryIO

from clinical_scd2.core.text import name_form
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats.grid import HEADING_ROWS, Row, Sheet, check_size, trim

MAX_FIELD_CHARACTERS = 2**24
_DELIMITERS = ",;\t|"


class Delimited:
    """The records of a text file. Its delimiter is the one under which a line shows the most `known` headers."""

    def __init__(self, stream: BinaryIO, encoding: str, known: Collection[str], *, skip_spaces: bool = False) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
        self._encoding = encoding
        self._skip_spaces = skip_spaces
        self._text = TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
        try:
            head = self._text.read(2**16)
        except UnicodeError:
            raise self._wrong_encoding() from None
        forms = set(map(name_form, known))
        self.delimiter = max(_DELIMITERS, key=lambda delimiter: _header_score(head, delimiter, forms))

    def __iter__(self) -> Iterator[list[str]]:
        self._text.seek(0)
        reader = csv.reader(self._lines(), delimiter=self.delimiter, strict=True, skipinitialspace=self._skip_spaces)
        done = 0
        try:
            for fields in reader:
                yield fields
                done += 1
        except UnicodeError:
            raise self._wrong_encoding() from None
        except csv.Error as error:
            raise FileError("csv_stray_quote", row=done + 1, error=str(error)) from None

    def _lines(self) -> Iterator[str]:
        for line in self._text:
            if "\0" in line:
                raise FileError("csv_zero_bytes")
            yield line

    def _wrong_encoding(self) -> FileError:
        return FileError("csv_wrong_encoding", encoding=self._encoding.upper())


def read_csv(data: bytes, encoding: str, known: Collection[str]) -> Sheet:
    """A whole CSV workbook, within the limits of a workbook."""
    records = Delimited(BytesIO(data), encoding, known, skip_spaces=True)
    rows: list[Row] = []
    cells = 0
    for number, fields in enumerate(records, 1):
        if filled := len(fields) - fields.count(""):
            cells += filled
            check_size(len(rows) + 1, cells)
            rows.append(as_row(number, fields))
    line_ends = tuple(("x" + end).encode(encoding)[len("x".encode(encoding)) :] for end in "\r\n")
    if len(rows) > 1 and 1 < rows[-1].width < rows[-2].width and not data.endswith(line_ends):
        raise FileError("csv_truncated", row=rows[-1].number)
    return Sheet("", rows, delimiter=records.delimiter)


def as_row(number: int, fields: list[str]) -> Row:
    return Row(number, {column: field for column, field in enumerate(fields) if field}, width=len(fields))


def _header_score(head: str, delimiter: str, forms: set[str]) -> int:
    best = 0
    for fields in islice(csv.reader(StringIO(head, newline=""), delimiter=delimiter), HEADING_ROWS):
        best = max(best, sum(name_form(trim(field).strip('"')) in forms for field in fields))
        if best > 1:
            break
    return best
