"""Writes the benchmarks' master as exports, as another tool's history, or as a Delta table.

It has 20 columns, 3 of them compared. Each day 1% of the budgets move, scattered over the keys. A shape varies that.
Run: python -m benchmarks.masters export|past|delta|feed SHAPE ROWS COLUMNS DAY=PATH...
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyarrow import csv

from benchmarks.dimension import BUDGET, COMPARED, FIRST_DAY, KEY, SCATTER, SECOND_KEY, Master

Numbers = NDArray[np.int64]
_ROWS_A_CHUNK = 250_000
_RATES_IN_THOUSANDTHS = np.array([1043, 987, 1112])


def _drawn(studies: Numbers, salt: int | Numbers, size: int) -> Numbers:
    """Return a number below `size` for each study. It looks random, and is the same each time."""
    mixed = (studies * 1_000_003 + salt).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(factor)
    return ((mixed >> np.uint64(8)) % np.uint64(size)).astype(np.int64)


def _moves(studies: Numbers, day: int) -> NDArray[np.bool_]:
    return _drawn(studies, 10_000 + day, 100) == 0


def _raised(studies: Numbers, day: int) -> Numbers:
    """Return the cents by which a budget rises if it moves on that day."""
    return 100 * (1 + _drawn(studies, 20_000 + day, 50_000))


def _opening(studies: Numbers) -> Numbers:
    return 100 * (10_000 + _drawn(studies, 1, 9_000_000))


def _cents(master: Master, studies: Numbers, day: int) -> Numbers:
    cents = _opening(studies)
    for passed in range(1, day + 1):
        if master.shape == "revalued":
            cents = (cents * _RATES_IN_THOUSANDTHS[_drawn(studies, 2, 3)] + 500) // 1000
        else:
            cents = cents + _raised(studies, passed) * (_moves(studies, passed) | (master.shape == "all-changed"))
    return cents


def _text(prefix: str, numbers: Numbers, width: int = 0) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0"), "")


def _table(master: Master, studies: Numbers, cents: Numbers) -> pa.Table:
    def label(prefix: str, salt: int, size: int) -> pa.Array:
        return _text(prefix, np.arange(size)).take(_drawn(studies, salt, size))

    # Keys come in no order, so that no file or page can be skipped for its range.
    is_compound = master.shape == "compound"
    columns = {KEY: _text("SRN-", (studies // 4 if is_compound else studies) * SCATTER % 10**8, 8)}
    columns |= {SECOND_KEY: pa.array(studies % 4, pa.int32())} if is_compound else {}
    columns |= {
        BUDGET: pa.array(cents).cast(pa.decimal128(19, 0)).view(pa.decimal128(18, 2)),
        COMPARED[1]: label("Status ", 2, 5),
        COMPARED[2]: label("CX-", 3, 5000),
        "title": _text("A randomised study of ", _drawn(studies, 4, 10**16)),
    }
    if master.shape == "wide-text":
        words = [_text("and then, ", _drawn(studies, 5000 + at, 10**9), 9) for at in range(50)]
        columns["title"] = pc.binary_join_element_wise(*words, " ")
    for at in range(master.columns - 5):
        if at % 15 < 7:
            columns[f"label_{at}"] = label(f"Group {at}-", 10 + at, 10 ** (1 + at % 4))
        elif at % 15 < 12:
            columns[f"date_{at}"] = pa.array(np.datetime64("2020-01-01") + _drawn(studies, 10 + at, 3000))
        else:
            columns[f"count_{at}"] = pa.array(_drawn(studies, 10 + at, 100_000), pa.int32())
    return pa.table(columns)


def _chunks(master: Master) -> Iterator[Numbers]:
    return (np.arange(at, min(master.rows, at + _ROWS_A_CHUNK)) for at in range(0, master.rows, _ROWS_A_CHUNK))


def _state(master: Master, day: int) -> Iterator[pa.Table]:
    return (_table(master, studies, _cents(master, studies, day)) for studies in _chunks(master))


def _changes(master: Master, day: int) -> Iterator[pa.Table]:
    """Yield a day's rows of a feed. Those of day 0 are all the studies."""
    for studies in _chunks(master):
        moved = studies[_moves(studies, day)] if day else studies
        changed_at = pa.array(np.full(len(moved), np.datetime64(FIRST_DAY) + day)).cast(pa.timestamp("us", "UTC"))
        table = _table(master, moved, _cents(master, moved, day))
        yield table.append_column("at", changed_at)


def _versions(master: Master, last_day: int) -> Iterator[pa.Table]:
    """Yield the versions that the days up to `last_day` make, from `since` to `until`."""
    first = np.datetime64(FIRST_DAY)
    for studies in _chunks(master):
        cents, since = _opening(studies), np.zeros_like(studies)
        for day in range(1, last_day + 2):
            ends = _moves(studies, day) | (day > last_day)
            until = pa.array(np.full(ends.sum(), first + day if day <= last_day else np.datetime64("NaT", "D")))
            table = _table(master, studies[ends], cents[ends]).append_column("since", pa.array(first + since[ends]))
            yield table.append_column("until", until)
            cents[ends], since[ends] = cents[ends] + _raised(studies[ends], day), day


def _write_file(tables: Iterator[pa.Table], path: Path) -> None:
    first, unfinished = next(tables), path.with_name(f".{path.name}")
    plain = csv.WriteOptions(quoting_style="none" if len(first["title"][0].as_py()) < 100 else "needed")
    is_csv = path.suffix == ".csv"
    with (
        csv.CSVWriter(str(unfinished), first.schema, write_options=plain)
        if is_csv
        else pq.ParquetWriter(unfinished, first.schema)
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    unfinished.rename(path)


def main(form: str, shape: str, rows: str, columns: str, *targets: str) -> None:
    from deltalake import write_deltalake

    master = Master(int(rows), int(columns), shape)
    for day, _, place in (target.partition("=") for target in targets):
        tables = {"feed": _changes, "past": _versions}.get(form, _state)(master, int(day))
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        if form == "export":
            _write_file(tables, Path(place))
        else:
            write_deltalake(place, pa.concat_tables(tables), mode="append" if form == "feed" else "overwrite")


if __name__ == "__main__":
    main(*sys.argv[1:])
