"""Records on stdout as a table, CSV or JSON, streamed. Users' text stays text in each."""

import csv
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from enum import StrEnum
from itertools import chain
from typing import Any

from clinical_scd2.core.text import printable
from clinical_scd2.wording.tabular import Record, cell_text, table_lines

_FORMULA = re.compile(r"\s*[=@+-]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def write_records(columns: Sequence[str], records: Iterable[Record], form: Format, *, separators: bool = False) -> None:
    """With `separators`, a table's amounts have commas between the thousands."""
    if form is Format.TABLE:
        sys.stdout.writelines(f"{line}\n" for line in table_lines(columns, records, separators=separators))
    else:
        (_write_csv if form is Format.CSV else _write_json)(columns, records)


@contextmanager
def quiet_on_closed_pipe() -> Iterator[None]:
    """Ends the output quietly if its reader has had enough."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so that the flush at exit finds a taker


def _write_csv(columns: Sequence[str], records: Iterable[Record]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(_csv_field, record) for record in chain([columns], records))


def _csv_field(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return cell_text(value)
    is_formula = _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value)
    return ("'" if is_formula else "") + printable(value, keep="\t\r\n" if "\n" in value else "\t")


def _write_json(columns: Sequence[str], records: Iterable[Record]) -> None:
    names = [json.dumps(name) for name in columns]
    separator = "\n"
    sys.stdout.write("[")
    for record in records:
        fields = ", ".join(f"{name}: {_json_value(value)}" for name, value in zip(names, record, strict=True))
        sys.stdout.write(f"{separator}{{{fields}}}")
        separator = ",\n"
    sys.stdout.write("\n]\n")


def _json_value(value: Any) -> str:
    """A decimal is written as a number with all its digits, never through a float."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(str(value))
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, default=str)
