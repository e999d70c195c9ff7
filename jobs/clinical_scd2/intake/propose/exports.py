"""Profiles some exports, from as many of their rows as a workbook may have."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from heapq import nsmallest
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_type

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import type_text
from clinical_scd2.intake.master.exports.parquet import export_schema
from clinical_scd2.intake.master.exports.parts import is_parquet, parts_of
from clinical_scd2.intake.propose.profile import (
    STATES_SAMPLED,
    STUDIES_SAMPLED,
    Profile,
    StateSample,
    is_code_name,
    is_money_name,
)
from clinical_scd2.readers.errors import CellError, FileError
from clinical_scd2.readers.files import cannot_open, is_excel, read_bytes
from clinical_scd2.readers.formats.delimited import Delimited
from clinical_scd2.readers.formats.grid import (
    HEADING_ROWS,
    MAX_CELLS,
    Cell,
    Number,
    Row,
    as_key,
    check_width,
    filled,
    is_blank,
    trim,
)
from clinical_scd2.readers.formats.units import Currencies
from clinical_scd2.readers.formats.xlsx.book import read_xlsx
from clinical_scd2.readers.tables.cell_kinds import figures_in, is_null_mark
from clinical_scd2.readers.tables.titles import is_rule
from clinical_scd2.readers.values.amounts import parse_amount
from clinical_scd2.readers.values.cells import shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions
from clinical_scd2.wording.findings import RefusalError, refusal

_FOOT_ROWS = 5
_CELLS_OF_NEIGHBOUR = 500_000
_EXAMPLES = 50
MONEY = "decimal(18,2)"
_FRACTIONS = (MONEY, "decimal(18,4)", "decimal(18,6)", "double")
_ONLY_TEXT = re.compile(r"\+?0\d+|\+\d{7,}|\d{16,}")  # a number would lose its zeros, its plus or its last digits


class Sample(NamedTuple):
    """One export's first rows, each by the column's `name_form`. Only Parquet has `types` of its own."""

    names: dict[str, str]
    rows: list[dict[str, Any]]
    delimiter: str = ""
    types: dict[str, str] | None = None


def profile_of_exports(newest_first: Mapping[Location, dt.date | None], encoding: str) -> Profile:
    samples, room = [], MAX_CELLS
    for path in newest_first:
        samples.append(_sample(path, encoding, room))
        if (room := room - len(samples[-1].rows) * len(samples[-1].names)) < len(samples[-1].names):
            break
    newest = samples[0]
    alike = [sample for sample in samples if _are_alike(sample, newest)]
    values = {
        name: values_of(row[form] for sample in alike for row in sample.rows if form in row)
        for form, name in newest.names.items()
    }
    with_currency = set()
    if types := newest.types:
        types = {name: _money_type(name, kind, values[name]) for name, kind in types.items()}
    else:
        conventions = Conventions(
            lambda: chain(*values.values()), lambda: chain(*values.values()), delimiter=newest.delimiter
        )
        types = {name: fitting_type(name, cells, conventions) for name, cells in values.items()}
        with_currency = {name for name, kind in types.items() if is_numeric(kind) and has_currency(values[name])}

    def unique(keys: Iterable[Sequence[str]]) -> list[Sequence[str]]:
        return [key for key in keys if all(_tells_apart(list(map(name_form, key)), sample.rows) for sample in alike)]

    def states(keys: Sequence[str]) -> list[StateSample]:
        """Sample the newest states. A first export that takes all the room still gets a neighbour."""
        read = samples[:STATES_SAMPLED]
        for path in list(newest_first)[len(read) : 2]:
            with suppress(RefusalError):
                read.append(_sample(path, encoding, _CELLS_OF_NEIGHBOUR))
        dated = zip(read, newest_first.values(), strict=False)
        return [_state(sample, day, keys, newest.names) for sample, day in dated if _are_alike(sample, newest)]

    examples = {
        name: list(map(shown, cells[: max(1, len(cells) - _FOOT_ROWS)][:_EXAMPLES])) for name, cells in values.items()
    }
    return Profile(
        types, examples, unique, states, with_currency, is_small=len(samples) > 1 or room >= len(newest.names)
    )


def _are_alike(first: Sample, second: Sample) -> bool:
    """Tell whether two samples can be compared. Parquet spells values in another way than CSV and Excel do."""
    return (first.types is None) == (second.types is None)


def _state(sample: Sample, day: dt.date | None, keys: Sequence[str], names: Mapping[str, str]) -> StateSample:
    """Sample the studies whose keys sort first, so that two exports give the same ones in any order of rows."""
    forms = list(map(name_form, keys))
    rows = {tuple(as_key(shown(row.get(form, ""))) for form in forms): row for row in sample.rows}
    chosen = set(nsmallest(STUDIES_SAMPLED, filter(all, rows)))
    places = {key: at for at, key in enumerate(filter(all, rows)) if key in chosen}
    texts = {
        key: {names[form]: trim(shown(cell)) for form, cell in rows[key].items() if form in names} for key in places
    }
    return StateSample(day, texts, places)


def _tells_apart(key: list[str], rows: list[dict[str, Any]]) -> bool:
    """Tell whether a key is unique. Identical rows count once, and sparse ones at the foot may be totals or notes."""
    seen: dict[tuple[str, ...], dict[str, Any]] = {}
    for at, row in enumerate(rows):
        own = tuple(trim(shown(row.get(form, ""))) for form in key)
        if not all(own) or seen.setdefault(own, row) != row:
            is_foot = at >= max(1, len(rows) - _FOOT_ROWS) and not all(own) and len(row) < len(rows[0])
            if not is_foot:
                return False
    return True


def _money_type(name: str, kind: str, values: Sequence[Any]) -> str:
    is_cents = kind == "double" and is_money_name(name) and all(len(each.partition(".")[2]) <= 2 for each in values)
    return MONEY if is_cents or (kind.endswith("int") and is_money_name(name)) else kind


def _sample(path: Location, encoding: str, cells: int) -> Sample:
    try:
        parts = parts_of(path)
        sample = _of_parquet(parts, cells) if is_parquet(path) else _of_sheets(parts, encoding, cells)
    except OSError as error:
        raise cannot_open(path, error) from None
    except FileError as error:
        raise refusal(path.name, [error.finding()]) from None
    except pa.ArrowException as error:
        raise refusal(path.name, [refused("not_parquet", cause=error)]) from None
    if not sample.rows:
        raise refusal(path.name, [refused("export_no_rows")])
    return sample


def _of_parquet(parts: Sequence[Location], cells: int) -> Sample:
    types: dict[str, str] = {}
    rows: list[dict[str, Any]] = []
    for part in parts:
        with part.open("rb") as stream:
            schema = export_schema(file := pq.ParquetFile(stream, pre_buffer=False))
            types = {each.name.strip(): type_text(from_arrow_type(each.type, True)) for each in schema}
            batches = file.iter_batches(columns=schema.names, use_threads=False)
            records = chain.from_iterable(batch.to_pylist() for batch in batches)
            for record in islice(records, cells // len(schema) - len(rows)):
                rows.append({name_form(name): str(value) for name, value in record.items() if value is not None})
    return Sample({name_form(name): name for name in types}, rows, types=types)


def _of_sheets(parts: Sequence[Location], encoding: str, cells: int) -> Sample:
    sample = Sample({}, [])
    for part in parts:
        rows, delimiter = _rows(part, encoding)
        head = list(islice(rows, HEADING_ROWS))
        if not any(map(filled, head)):
            raise FileError("export_empty")
        widest = max(len(filled(row)) for row in head)
        header = next(row for row in head if 2 * len(filled(row)) > widest)  # a title has fewer cells
        check_width(header)
        names = {at: trim(shown(cell)) for at, cell in sorted(filled(header).items())}
        forms = {at: name_form(name) for at, name in names.items()}
        body = (row for row in map(filled, chain(head[head.index(header) + 1 :], rows)) if not is_rule(row.values()))
        first = islice(body, cells // len(names) - len(sample.rows))
        read = [{forms[at]: cell for at, cell in row.items() if at in forms} for row in first]
        sample = Sample({forms[at]: name for at, name in names.items()}, sample.rows + read, delimiter)
    return sample


def _rows(path: Location, encoding: str) -> tuple[Iterator[Row], str]:
    """Return the largest visible sheet's rows, or a text's by the delimiter that gives the most rows one width."""
    with path.open("rb") as stream:
        start = stream.read(8)
    if is_excel(path.name, start):
        sheets = [sheet.rows for sheet in read_xlsx(read_bytes(path)) if not sheet.hidden]
        return iter(max(sheets, key=lambda rows: sum(len(row.cells) for row in rows), default=[])), ""
    text = Delimited(lambda: path.open("rb"), encoding, ())
    text.has_backslash_escapes = path.name.startswith("part-")

    def evenness(delimiter: str) -> tuple[int, int]:
        text.delimiter = delimiter
        try:
            widths = Counter(row.width for row in islice(text.rows(), HEADING_ROWS) if row.width > 1)
        except FileError:
            return 0, 0
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    text.delimiter = max(",;\t|", key=evenness)
    return text.rows(), text.delimiter


def values_of(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in dict.fromkeys(cells) if not is_blank(cell) and not is_null_mark(cell)]


def has_currency(values: Collection[Cell]) -> bool:
    for cell in values:
        with suppress(CellError):
            if cell.format.unit if isinstance(cell, Number) else parse_amount(trim(shown(cell))).unit:
                return True
    return False


def fitting_type(name: str, values: Collection[Cell], conventions: Conventions) -> str:
    if not values:
        return MONEY if is_money_name(name) else "string"
    texts = [trim(shown(cell)) for cell in values]
    if is_code_name(name) or any(map(_ONLY_TEXT.fullmatch, texts)):
        return "string"
    if {text.lower() for text in texts} <= {"true", "false"}:
        return "boolean"

    def fits(kind: str) -> bool:
        read = value_reader(name, kind, conventions, Currencies())
        try:
            return all(map(read, values))
        except CellError:
            return False

    if fraction := next(filter(fits, _FRACTIONS), None):
        return fraction if is_money_name(name) or has_currency(values) or not fits("bigint") else "bigint"
    if is_money_name(name) and 2 * sum(bool(figures_in(cell)) for cell in values) > len(values):
        return MONEY  # the few other cells are slips, which a load will name
    return next(filter(fits, ("date", "timestamp")), "string")
