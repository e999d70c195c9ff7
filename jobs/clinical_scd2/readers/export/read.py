"""A CSV or Excel export of the master, checked and staged as Parquet for Spark."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.location import Location
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.export.rows import ExportRows
from clinical_scd2.readers.export.table import find_table
from clinical_scd2.readers.formats.grid import Sheet
from clinical_scd2.wording.findings import refusal


@dataclass(frozen=True)
class StagedExport:
    """`columns` gives the name and type of c0, c1 and so on. The `findings` are notes."""

    columns: dict[str, str]
    rows: int
    sheet_name: str
    key_column: int
    findings: list[Finding]

    def place(self, row: int) -> str:
        """The cell of a row's first key."""
        return Sheet(self.sheet_name, []).place(row, self.key_column)


def stage_export(path: Location, target: Location, label: int, spec: Spec, types: Mapping[str, str]) -> StagedExport:
    """Streams `path` into the Parquet file `target`: `label`, `row`, and each column as text that casts exactly.

    `types` has the columns known so far. A refused export raises InputError and leaves no file.
    """
    try:
        table = find_table(path, spec, [*types, *spec.named_columns])
        rows = ExportRows(table, spec, types)
        count = 0 if rows.faults else _write(rows, target, label)
        faults = table.sheet.findings(rows.faults)
        if count and not faults:
            return StagedExport(rows.types, count, table.sheet.name, rows.key_columns[0], [])
    except FileError as error:
        faults = [error.finding()]
    target.unlink(missing_ok=True)
    raise refusal(path.name, faults or [refused("export_no_rows")])


def _write(rows: ExportRows, target: Location, label: int) -> int:
    texts = [(f"c{at}", pa.string()) for at in range(len(rows.types))]
    schema = pa.schema([("label", pa.int32()), ("row", pa.int64()), *texts])
    target.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with target.open("wb") as stream, pq.ParquetWriter(stream, schema, write_statistics=False) as writer:
        for numbers, columns in rows.batches():
            writer.write_table(pa.table([[label] * len(numbers), numbers, *columns], schema=schema))
            count += len(numbers)
    return count
