"""Builds small workbooks in memory, and reads them back in a form that is easy to compare."""

import csv
import io
import os
import zipfile
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, settings

from clinical_scd2 import InputError
from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import refusals
from clinical_scd2.readers.export.read import stage_export
from clinical_scd2.readers.workbook.read import read_workbook
from clinical_scd2.readers.workbook.schema import WorkbookSchema
from clinical_scd2.wording.findings import sentence

ON = date(2026, 4, 30)
SHEET = "xl/worksheets/sheet1.xml"
SHAPE = WorkbookSchema(
    keys=["study_id"],
    compare_cols=["budget_amt", "status", "drug_name"],
    additive_cols=["budget_amt"],
    types={"study_id": "string", "budget_amt": "decimal(18,2)"}
    | dict.fromkeys(["status", "drug_name", "area"], "string"),
)
SPEC = Config(
    name="study",
    master="a.study",
    history="a.study_scd2",
    keys=["study_id"],
    compare_cols=["budget", "status"],
    types={"budget": "decimal(18,2)"},
)


class Styled(NamedTuple):
    value: Any
    code: str


class Formula(NamedTuple):
    text: str
    result: Any


def seeded(examples):
    """The same examples on every run, or as many new ones as SCD2_FUZZ says."""
    fuzz = int(os.environ.get("SCD2_FUZZ", 0))
    quiet = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=fuzz or examples, derandomize=not fuzz, **quiet)


def shared(folder):
    path = Path(__file__).parents[3] / "shared" / folder
    if not path.is_dir():
        pytest.skip(f"the outside files in ../shared/{folder} are absent")
    return path


def xlsx(rows=None, *, tweak=None, options=None, **sheets):
    """`rows` go on the sheet Changes, after any other `sheets`. `tweak(book, last_sheet)` may do more."""
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True, **(options or {})}) as book:
        for name, table in (sheets if rows is None else sheets | {"Changes": rows}).items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(table):
                for column, cell in enumerate(cells):
                    _write(book, sheet, row, column, cell)
        if tweak:
            tweak(book, sheet)
    return output.getvalue()


def _write(book, sheet, row, column, cell):
    if isinstance(cell, date | datetime):
        cell = Styled(cell, "yyyy-mm-dd")
    value, style = (
        (cell.value, book.add_format({"num_format": cell.code})) if isinstance(cell, Styled) else (cell, None)
    )
    if isinstance(value, Formula):
        sheet.write_formula(row, column, value.text, style, value.result)
    elif isinstance(value, str):
        sheet.write_string(row, column, value, style)
    elif value is not None:
        sheet.write(row, column, value, style)


def csv_bytes(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def zipped(parts):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return output.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(data, old, new, part=SHEET):
    """The workbook with a piece of its XML replaced."""
    parts = unzipped(data)
    assert old.encode() in parts[part]
    return zipped(parts | {part: parts[part].replace(old.encode(), new.encode())})


def read(data, name=None, on=ON, **shape):
    name = name or ("changes.xlsx" if data.startswith(b"PK") else "changes.csv")
    return read_workbook(name, data, replace(SHAPE, **shape), on)


def problems(reading):
    return [(finding.place, sentence(finding)) for finding in refusals(reading.findings)]


def remarks(reading):
    return [sentence(finding) for finding in reading.findings if not refusals([finding])]


def changes(data, **shape):
    reading = read(data, **shape)
    assert problems(reading) == []
    return [(*edit.keys, edit.column_name, edit.op, edit.value) for edit in reading.edits]


def assert_problems(data, expected, **shape):
    """`expected` has every place with a problem, and some words of its message."""
    found = problems(read(data, **shape))
    assert [place for place, _ in found] == list(expected), found
    for place, message in found:
        assert expected[place] in message


def refusal_of(data, name=None, **shape):
    with pytest.raises(InputError) as raised:
        read(data, name, **shape)
    return str(raised.value)


def stage_in(folder, data, types=None, **settings):
    """An export as staged, and the staged rows. `data` is a file's bytes, or those of a folder's files by name."""
    if isinstance(data, dict):
        (path := folder / "studies").mkdir()
        for name, content in data.items():
            (path / name).write_bytes(content)
    else:
        (path := folder / ("studies.xlsx" if data.startswith(b"PK") else "studies.csv")).write_bytes(data)
    result = stage_export(path, folder / "staged.parquet", 7, SPEC.model_copy(update=settings), types or {})
    with (folder / "staged.parquet").open("rb") as stream:
        return result, [list(row.values()) for row in pq.ParquetFile(stream).read().to_pylist()]


def studies(staged):
    return [row[2:] for row in staged[1]]
