"""Checks a CSV or Excel export of the master, and stages it as Parquet for the engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clinical_scd2.config.dimension import Config, kept_columns
from clinical_scd2.core.findings import Finding, noted, refusals, refused
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import name_form
from clinical_scd2.core.threads import read_ahead
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError, FileError
from clinical_scd2.readers.export.blocks import Block, with_foot
from clinical_scd2.readers.export.columns import Column, column_names
from clinical_scd2.readers.export.controls import stated_rows
from clinical_scd2.readers.export.studies import Studies
from clinical_scd2.readers.export.table import ExportTable, find_table
from clinical_scd2.readers.files import csv_parts
from clinical_scd2.readers.formats.grid import MAX_FAULTS, Cell, Faults, Row, Sheet, column_letters, filled, trim
from clinical_scd2.readers.formats.units import Currencies, is_unit_header, scales_its_row
from clinical_scd2.readers.tables.titles import skipped_row, studies_above, unit_refusals, without_names
from clinical_scd2.readers.values.cells import DATE_TYPES, retypings, shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions
from clinical_scd2.wording.findings import refusal

LAST_STUDIES = 3  # so many keys tell whether the next export has lost this one's end
_PAST_HEADER = CellError("export_field_past_header")
_NOTES, _NOTES_KEPT = ("title_skipped", "export_footnote_skipped"), 10


@dataclass
class StagedExport:
    """An export that was read. `columns` names and types c0, c1 and so on. The `findings` say what was skipped."""

    columns: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # the texts around the table, which may say that it is incomplete
    last_studies: list[tuple[str, ...]] = field(default_factory=list)  # the keys of its last rows
    dropped: list[str] = field(default_factory=list)  # its columns that `drop_cols` names
    key_column: int = 0
    # The rows of a folder's files are numbered on. Each sheet or file is listed with the number before its first.
    sheets: dict[int, str] = field(default_factory=dict)

    def place(self, row: int) -> str:
        """Return the address of a row's first key."""
        before = max(start for start in self.sheets if start < row)
        return Sheet(self.sheets[before], []).place(row - before, self.key_column)


def stage_export(
    path: Location, target: Location, label: int, config: Config, types: Mapping[str, str]
) -> StagedExport:
    """Stream `path` into the Parquet file `target`: `label`, `row`, and each column as text that casts exactly.

    `path` is a file, or a folder of CSV files as Spark writes it. `types` has the columns known so far.
    A refused export raises RefusalError and leaves no file. Three threads parse, check and write at the same time.
    """
    staged = StagedExport()
    batches = read_ahead(_batches(path, staged, config, types))
    if first := next(batches, None):
        texts = [(f"c{at}", pa.string()) for at in range(len(staged.columns))]
        schema = pa.schema([("label", pa.int32()), ("row", pa.int64()), *texts])
        keys = [list(map(name_form, staged.columns)).index(name_form(key)) for key in config.keys]
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            target.open("wb") as stream,
            pq.ParquetWriter(stream, schema, write_statistics=False, use_dictionary=False) as writer,
        ):
            for numbers, columns in chain([first], batches):
                writer.write_table(
                    pa.table([pa.repeat(pa.scalar(label, pa.int32()), len(numbers)), numbers, *columns], schema=schema)
                )
                staged.rows += len(numbers)
                last = zip(*(columns[at][-LAST_STUDIES:].to_pylist() for at in keys), strict=True)
                staged.last_studies = [*staged.last_studies, *last][-LAST_STUDIES:]
    if staged.rows and not refusals(staged.findings):
        return staged
    target.unlink(missing_ok=True)
    raise refusal(path.name, refusals(staged.findings) or [refused("export_no_rows")])


def _batches(
    path: Location, staged: StagedExport, config: Config, types: Mapping[str, str]
) -> Iterator[tuple[pa.Array, list[pa.Array]]]:
    """Yield the studies of each file. All else that is learned goes into `staged`."""
    last, currencies, is_folder = 0, Currencies(), path.is_dir()
    for part in csv_parts(path) if is_folder else [path]:
        name, before = part.name if is_folder else "", last
        try:
            table = find_table(part, config, [*types, *config.named_columns, *config.todays_names, *config.drop_cols])
            table = replace(table, sheet=replace(table.sheet, name=name or table.sheet.name))
            rows = ExportRows(table, config, types, currencies)
            if staged.columns and list(rows.types) != list(staged.columns):
                raise FileError("folder_parts_differ")
            staged.columns, staged.key_column, staged.sheets[before] = rows.types, rows.key_columns[0], table.sheet.name
            staged.dropped = rows.dropped
            for numbers, columns in rows.batches():
                if numbers:
                    last = before + numbers[-1]
                    yield pc.add(_as_array(numbers), before), columns
            staged.findings += rows.findings()
            staged.notes = list(dict.fromkeys([*staged.notes, *rows.notes()]))
        except FileError as error:
            staged.findings.append(error.finding(name))
        if refusals(staged.findings):
            return


class ExportRows:
    """Reads the values of a table's studies. `faults` gathers by row and column."""

    def __init__(self, table: ExportTable, config: Config, types: Mapping[str, str], currencies: Currencies) -> None:
        self.faults: Faults = {}
        self._table, self._currencies = table, currencies
        names = column_names(table.header, [*config.named_columns, *types], config.todays_names, self.faults)
        self._left, self._width = min(names), max(names) + 1
        kept = set(kept_columns(names.values(), config.drop_cols))
        self._dropped = {at for at, name in names.items() if name not in kept}
        self.dropped = [names[at] for at in self._dropped]
        names = {at: name for at, name in names.items() if at not in self._dropped}
        stated = {name_form(name): type_ for name, type_ in (*config.types.items(), *types.items())}
        self.types = {name: stated.get(name_form(name), "string") for name in names.values()}
        positions = {name_form(name): at for at, name in names.items()}
        self.key_columns = [positions[name_form(key)] for key in config.keys]
        numbers = [at for at, name in names.items() if is_numeric(self.types[name])]
        dates = [at for at, name in names.items() if self.types[name] in DATE_TYPES]
        settings = (config.decimal_mark, config.date_order, table.sheet.delimiter, config.timezone)
        conventions = Conventions(
            lambda: self._cells(numbers, "[2-9]", "1"), lambda: self._cells(dates, r"^\d{4}-.*", ""), *settings
        )
        self._columns = {
            at: Column(
                name,
                type_,
                value_reader(name, type_, conventions, currencies),
                is_key=at in self.key_columns,
                is_padded=table.is_aligned,
            )
            for at, (name, type_) in zip(names, self.types.items(), strict=True)
        }
        # A master table's own types outrank [types].
        declared = {(name_form(name), type_) for name, type_ in config.types.items()}
        self._additive = config.additive_cols
        self._retypable = {
            at: (name, self.types[name])
            for at, name in names.items()
            if not config.master or (name_form(name), self.types[name]) in declared
        }
        self._has_amounts = bool(config.additive_cols or set(numbers) - set(self.key_columns))
        self._units = [at for at, name in names.items() if self._has_amounts and is_unit_header(name)]
        self._headers = [
            without_names(row, [*config.named_columns, *config.todays_names, *config.drop_cols, *stated])
            for row in table.header_rows
        ]
        self._studies = Studies(table, self._columns, self.key_columns, self.faults)
        self._skipped = [(row, "title_skipped") for row in table.above if filled(row)]
        self._margins: dict[int, int] = {}  # columns left of the header, each with its first filled row
        self._margin_texts: list[str] = []  # what those rows have there
        self._widths: dict[int, int] = {}  # of the studies' rows, each with the first that has it
        for row in studies_above(table.above, self.key_columns, names.keys() - self.key_columns):
            self.faults[row.number, self.key_columns[0]] = CellError("row_above_header")

    def batches(self) -> Iterator[tuple[Sequence[int], list[pa.Array]]]:
        """Yield the numbers and columns of the studies' rows, until there are more faults than anyone would read."""
        for batch in () if self.faults else with_foot(read_ahead(self._table.batches()), self._studies.find_foot):
            numbers: Sequence[int]
            if isinstance(batch, Block) and (values := self._of_plain_block(batch)):
                numbers = batch.numbers
            else:
                rows = list(filter(self._is_study, batch.rows() if isinstance(batch, Block) else batch))
                numbers = [row.number for row in rows]
                values = {at: self._read(at, numbers, [row.cells.get(at, "") for row in rows]) for at in self._columns}
            for at in self._units:
                units = pc.unique(values[at]).drop_null().to_pylist()
                for unit in (unit for unit in units if scales_its_row(self._columns[at].name, unit)):
                    self.faults[numbers[pc.index(values[at], unit).as_py()], at] = CellError("scale_stated", text=unit)
            yield numbers, list(values.values())
            if len(self.faults) > MAX_FAULTS:
                return
        self._studies.finish()
        # Empty fields past the last header are harmless only if every row has them.
        if len(self._widths) > 1 and (longest := max(self._widths)) > self._table.header.width:
            self.faults[self._widths[longest], longest - 1] = _PAST_HEADER

    def findings(self) -> list[Finding]:
        """Return the refusals and the notes, once the batches are read."""
        sheet, others = self._table.sheet, self._table.other_sheets
        found = sheet.findings(self.faults) or list(self._missing_rows())
        found += retypings(sheet, self.faults, self._retypable, self._additive)
        if self._has_amounts:
            found += unit_refusals(sheet, (row for row, _ in self._skipped), self._headers, self._currencies)
            for other in (other for other in others if not other.hidden):
                found += unit_refusals(other, [], other.rows, self._currencies)
        found += (skipped_row(code, sheet, row) for row, code in self._skipped)
        for at, row in self._margins.items():
            found.append(noted("margin_skipped", sheet.place(row, at), label=f"column {column_letters(at)}"))
        return found + [noted("export_sheet_skipped", sheet=other.name, read=sheet.name) for other in others]

    def notes(self) -> list[str]:
        """Return the first and last lines around the table: titles, footnotes, its margin, other sheets' phrases."""
        own = [row for row, code in self._skipped if code in _NOTES]
        sheets = (sheet.rows for sheet in self._table.other_sheets if not sheet.hidden)
        others = [row for rows in sheets for row in rows if len(row.cells) == 1]
        lines = [_text(row) for rows in (own, others) for row in (*rows[:_NOTES_KEPT], *rows[-_NOTES_KEPT:])]
        return [line[:200] for line in (*lines, *self._margin_texts) if any(map(str.isalpha, line))]

    def _missing_rows(self) -> Iterator[Finding]:
        """Refuse each title or footnote that counts more rows than there are. It may count the totals too."""
        studies = self._studies.count
        most = studies + sum(code == "totals_row_skipped" for _, code in self._skipped)
        for row in (row for row, code in self._skipped if code in _NOTES):
            is_below = row.number > self._table.header.number
            text = _text(row)
            if (stated := stated_rows(text, studies, is_below=is_below)) > most:
                place = self._table.sheet.place(row.number, min(filled(row)))
                yield refused("export_counts_more_rows", place, text=text[:200], stated=stated, rows=studies)

    def _of_plain_block(self, block: Block) -> dict[int, pa.Array]:
        """Return the values of a block whose rows are surely all studies. Otherwise nothing."""
        if not self._fits_header(block) or not (keys := self._studies.keys_if_all_studies(block)):
            return {}
        read = {at: column.read_fields(block.columns[at]) for at, column in self._columns.items()}
        values = {at: self._noting_faults(at, block.numbers, *each) for at, each in read.items()}
        if not self._studies.take_block(block, keys, values):
            return {}
        self._widths.setdefault(len(block.columns), block.numbers[0])
        return values

    def _cells(self, columns: list[int], pattern: str, stand_in: str) -> Iterator[Cell]:
        """Yield the columns' cells for the conventions. A `stand_in` for what shows none leaves fewer distinct ones."""
        for batch in self._table.batches():
            if isinstance(batch, Block):
                for fields in (each for at in columns for each in batch.columns[at : at + 1]):
                    yield from pc.unique(pc.replace_substring_regex(fields, pattern, stand_in)).drop_null().to_pylist()
            else:
                yield from (row.cells.get(at, "") for row in batch for at in columns)

    def _fits_header(self, block: Block) -> bool:
        if not block.numbers or len(block.columns) < self._width:
            return False
        known = {*self._columns, *self._dropped, *self._margins}
        unnamed = (fields for at, fields in enumerate(block.columns) if at not in known)
        return all(column.null_count == len(column) for column in unnamed)

    def _is_study(self, row: Row) -> bool:
        if not (cells := filled(row)):
            return False
        if code := self._studies.why_not(row, cells):
            self._skipped.append((row, code))
            return False
        if 0 < row.width < self._width:
            self.faults[row.number, row.width] = CellError("export_row_short", fields=row.width, header=self._width)
            return False
        if max(cells) >= self._width:
            self.faults[row.number, max(cells)] = _PAST_HEADER
            return False
        for at in cells.keys() - self._columns - self._dropped:
            if at >= self._left:
                self.faults[self._table.header.number, at] = CellError("export_column_without_header")
            elif self._margins.setdefault(at, row.number) == row.number:
                self._margin_texts.append(trim(shown(cells[at])))
        for area in (area for area in row.merges if area.top > self._table.header.number and area.left < self._width):
            self.faults[row.number, area.left] = CellError("cells_merged", text=str(area))
        if row.hidden:
            self.faults[row.number, self.key_columns[0]] = CellError("export_hidden_row")
        self._widths.setdefault(row.width, row.number)
        return True

    def _read(self, at: int, numbers: Sequence[int], cells: Sequence[Cell]) -> pa.Array:
        return self._noting_faults(at, numbers, *self._columns[at].read(cells))

    def _noting_faults(
        self, at: int, numbers: Sequence[int], values: pa.Array, faults: Mapping[int, CellError]
    ) -> pa.Array:
        for position, fault in faults.items():
            self.faults.setdefault((numbers[position], at), fault)
        return values


def _as_array(numbers: Sequence[int]) -> pa.Array:
    if isinstance(numbers, range):  # pyarrow would count through it in Python
        return pc.cumulative_sum(pa.repeat(1, len(numbers)), start=numbers.start - 1)
    return pa.array(numbers, pa.int64())


def _text(row: Row) -> str:
    return " ".join(trim(shown(cell)) for cell in filled(row).values())
