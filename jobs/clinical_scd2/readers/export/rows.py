"""An export's records as the master's columns."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.export.batches import Block
from clinical_scd2.readers.export.columns import Column
from clinical_scd2.readers.export.table import ExportTable
from clinical_scd2.readers.formats.grid import MAX_FAULTS, Cell, Faults, Row, Unreadable, column_letters, is_blank, trim
from clinical_scd2.readers.totals_and_titles import is_footnote, is_total, studies_above
from clinical_scd2.readers.values.amounts import Currencies
from clinical_scd2.readers.values.cells import DATE_TYPES, shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions

_PAST_HEADER = CellError("export_field_past_header")


class ExportRows:
    """Picks the studies from a table's rows and reads their values. `faults` gathers by row and column."""

    def __init__(self, table: ExportTable, spec: Spec, types: Mapping[str, str]) -> None:
        self.faults: Faults = {}
        self._table = table
        self._names = self._read_header({name_form(name): name for name in (*spec.named_columns, *types)})
        stated = {name_form(name): type_ for name, type_ in (*spec.types.items(), *types.items())}
        self.types = {name: stated.get(name_form(name), "string") for name in self._names.values()}
        positions = {name_form(name): at for at, name in self._names.items()}
        self.key_columns = [positions[name_form(key)] for key in spec.keys]
        self.width = max(self._names) + 1
        amounts = [at for at, name in self._names.items() if is_numeric(self.types[name])]
        dates = [at for at, name in self._names.items() if self.types[name] in DATE_TYPES]
        delimiter, currencies = table.sheet.delimiter, Currencies()
        conventions = Conventions(
            lambda: self._cells(amounts), lambda: self._cells(dates), spec.decimal_mark, spec.date_order, delimiter
        )
        self._columns = {
            at: Column(name, type_, value_reader(name, type_, conventions, currencies), is_key=at in self.key_columns)
            for at, (name, type_) in zip(self._names, self.types.items(), strict=False)
        }
        self._previous_key: Cell = ""
        self._widths: dict[int, int] = {}  # of the studies' rows, each with the first that has it
        for row in studies_above(table.above, table.header, self.key_columns, self._names.keys() - self.key_columns):
            self.faults[row.number, self.key_columns[0]] = CellError("row_above_header")

    def batches(self) -> Iterator[tuple[Sequence[int], list[pa.Array]]]:
        """The numbers and columns of the studies' rows, until there are more faults than anyone would read."""
        for batch in self._table.batches():
            if isinstance(batch, Block) and self._has_only_studies(batch):
                self._previous_key = batch.columns[self.key_columns[0]][-1].as_py()
                self._widths.setdefault(len(batch.columns), batch.numbers[0])
                yield batch.numbers, [self._cast(at, batch) for at in self._names]
            else:
                rows = list(filter(self._is_study, batch.rows() if isinstance(batch, Block) else batch))
                numbers = [row.number for row in rows]
                yield numbers, [self._read(at, numbers, [row.cells.get(at, "") for row in rows]) for at in self._names]
            if len(self.faults) > MAX_FAULTS:
                return
        # Empty fields past the last header are harmless only if every row has them.
        if len(self._widths) > 1 and (longest := max(self._widths)) > self._table.header.width:
            self.faults[self._widths[longest], longest - 1] = _PAST_HEADER

    def _read_header(self, spellings: Mapping[str, str]) -> dict[int, str]:
        header = self._table.header
        names: dict[int, str] = {}
        firsts: dict[str, int] = {}
        for at, cell in sorted(header.cells.items()):
            label = trim(shown(cell))
            if isinstance(cell, Unreadable):
                self.faults[header.number, at] = cell.error()
            elif label and (first := firsts.setdefault(name_form(label), at)) != at:
                self.faults[header.number, at] = CellError("header_twice", label=label, other=column_letters(first))
            elif label:
                names[at] = spellings.get(name_form(label), label)
        return names

    def _cells(self, columns: list[int]) -> Iterator[Cell]:
        for batch in self._table.batches():
            if isinstance(batch, Block):
                yield from (cell for at in columns for each in batch.columns[at : at + 1] for cell in each.to_pylist())
            else:
                yield from (row.cells.get(at, "") for row in batch for at in columns)

    def _has_only_studies(self, block: Block) -> bool:
        """A quick test, which spares nearly all rows `_is_study`."""
        if not block.numbers or len(block.columns) < self.width:
            return False
        unnamed = (column for at, column in enumerate(block.columns) if at > min(self._names) and at not in self._names)
        keys = block.columns[self.key_columns[0]]
        return not (
            any(pc.any(pc.not_equal(column, "")).as_py() for column in unnamed)
            or pc.any(pc.equal(keys, self._table.header.cells[self.key_columns[0]])).as_py()
            or not pc.all(pc.match_substring_regex(keys, r"^\S*\d\S*$")).as_py()
        )

    def _is_study(self, row: Row) -> bool:
        filled = {at: cell for at, cell in row.cells.items() if not is_blank(cell)}
        header = self._table.header
        if not filled or filled == header.cells or is_total(row, self.key_columns, self._names):
            return False
        if len(self._names) > 1 and is_footnote(filled, self._previous_key):
            return False
        if 0 < row.width < self.width:
            self.faults[row.number, row.width] = CellError("export_row_short", fields=row.width, header=self.width)
            return False
        if max(filled) >= self.width:
            self.faults[row.number, max(filled)] = _PAST_HEADER
            return False
        for at in (at for at in filled.keys() - self._names if at > min(self._names)):
            self.faults[header.number, at] = CellError("export_column_without_header")
        self._previous_key = row.cells.get(self.key_columns[0], "")
        self._widths.setdefault(row.width, row.number)
        return True

    def _cast(self, at: int, block: Block) -> pa.Array:
        values = self._columns[at].cast(block.columns[at])
        return self._read(at, block.numbers, block.columns[at].to_pylist()) if values is None else values

    def _read(self, at: int, numbers: Sequence[int], cells: Sequence[Cell]) -> pa.Array:
        values, faults = self._columns[at].read(cells)
        self.faults |= {(numbers[position], at): fault for position, fault in faults.items()}
        return values
