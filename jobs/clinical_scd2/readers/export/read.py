"""A CSV or Excel export of the master, checked and staged as Parquet for Spark."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from clinical_scd2.config.spec import Config
from clinical_scd2.core.findings import Finding, refusals, refused
from clinical_scd2.core.location import Location
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.export.rows import ExportRows
from clinical_scd2.readers.export.table import find_table
from clinical_scd2.readers.files import csv_parts
from clinical_scd2.readers.formats.currencies import Currencies
from clinical_scd2.readers.formats.grid import Sheet
from clinical_scd2.wording.findings import refusal


@dataclass
class StagedExport:
    """`columns` gives the name and type of c0, c1 and so on. The `findings` are notes on what was skipped."""

    columns: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # the texts around the table, which may say that it is incomplete
    key_column: int = 0
    # The rows of a folder's files are numbered on. Each sheet or file is listed with the number before its first.
    sheets: dict[int, str] = field(default_factory=dict)

    def place(self, row: int) -> str:
        """The cell of a row's first key."""
        before = max(start for start in self.sheets if start < row)
        return Sheet(self.sheets[before], []).place(row - before, self.key_column)


def stage_export(
    path: Location, target: Location, label: int, config: Config, types: Mapping[str, str]
) -> StagedExport:
    """Streams `path` into the Parquet file `target`: `label`, `row`, and each column as text that casts exactly.

    `path` is a file, or a folder of CSV files as Spark writes it. `types` has the columns known so far.
    A refused export raises RefusalError and leaves no file.
    """
    staged = StagedExport()
    batches = _batches(path, staged, config, types)
    if first := next(batches, None):
        texts = [(f"c{at}", pa.string()) for at in range(len(staged.columns))]
        schema = pa.schema([("label", pa.int32()), ("row", pa.int64()), *texts])
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as stream, pq.ParquetWriter(stream, schema, write_statistics=False) as writer:
            for numbers, columns in chain([first], batches):
                writer.write_table(pa.table([[label] * len(numbers), numbers, *columns], schema=schema))
                staged.rows += len(numbers)
    if staged.rows and not refusals(staged.findings):
        return staged
    target.unlink(missing_ok=True)
    raise refusal(path.name, refusals(staged.findings) or [refused("export_no_rows")])


def _batches(
    path: Location, staged: StagedExport, config: Config, types: Mapping[str, str]
) -> Iterator[tuple[list[int], list[pa.Array]]]:
    """The studies of each file. All else that is learned goes into `staged`."""
    last, currencies, is_folder = 0, Currencies(), path.is_dir()
    for part in csv_parts(path) if is_folder else [path]:
        name, before = part.name if is_folder else "", last
        try:
            table = find_table(part, config, [*types, *config.named_columns, *config.drop_cols])
            table = replace(table, sheet=replace(table.sheet, name=name or table.sheet.name))
            rows = ExportRows(table, config, types, currencies)
            if staged.columns and list(rows.types) != list(staged.columns):
                raise FileError("folder_parts_differ")
            staged.columns, staged.key_column, staged.sheets[before] = rows.types, rows.key_columns[0], table.sheet.name
            for numbers, columns in rows.batches():
                if numbers:
                    last = before + numbers[-1]
                    yield [before + number for number in numbers], columns
            staged.findings += rows.findings()
            staged.notes = list(dict.fromkeys([*staged.notes, *rows.notes()]))
        except FileError as error:
            staged.findings.append(error.finding(name))
        if refusals(staged.findings):
            return
