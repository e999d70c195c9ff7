"""Prints rows as a table, CSV or JSON, as they come. Users' text stays text in each."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from enum import StrEnum
from typing import Any

from clinical_scd2.core.text import printable
from clinical_scd2.wording.tabular import Record, table_lines, write_csv


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


class ObjectFormat(StrEnum):
    """The formats of a command whose result is no list."""

    TABLE = "table"
    JSON = "json"


def write_result(text: str, facts: Mapping[str, Any], form: ObjectFormat) -> None:
    """Print a command's one result, as `text` for people or as a JSON object of `facts`."""
    with quiet_on_closed_pipe():
        print(_json_value(facts) if form is ObjectFormat.JSON else printable(text, keep="\n"))


def write_rows(columns: Sequence[str], rows: Iterable[Record], form: Format, *, separators: bool = False) -> None:
    """Print the rows. With `separators`, a table's amounts have commas between the thousands."""
    with quiet_on_closed_pipe():
        if form is Format.TABLE:
            sys.stdout.writelines(f"{line}\n" for line in table_lines(columns, rows, separators=separators))
        elif form is Format.CSV:
            write_csv(sys.stdout, columns, rows)
        else:
            _write_json(columns, rows)


@contextmanager
def quiet_on_closed_pipe() -> Iterator[None]:
    """End the output quietly if its reader, such as `head`, has had enough."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so that the flush at exit finds a taker


def _write_json(columns: Sequence[str], rows: Iterable[Record]) -> None:
    names = [json.dumps(name) for name in columns]
    separator = "\n"
    sys.stdout.write("[")
    for row in rows:
        fields = ", ".join(f"{name}: {_json_value(value)}" for name, value in zip(names, row, strict=True))
        sys.stdout.write(f"{separator}{{{fields}}}")
        separator = ",\n"
    sys.stdout.write("\n]\n")


def _json_value(value: Any) -> str:
    """Spell a value for JSON. A decimal is a number with all its digits, and never passes through a float."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{json.dumps(str(name))}: {_json_value(each)}' for name, each in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json_value, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(str(value))
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, default=str)
