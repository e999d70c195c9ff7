"""An export's records as the master's columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from clinical_scd2.config.spec import Spec
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.export.plain_columns import plain_column
from clinical_scd2.readers.export.table import ExportTable, Record
from clinical_scd2.readers.formats.grid import MAX_FAULTS, Cell, Faults, Row, Unreadable, column_letters, is_blank, trim
from clinical_scd2.readers.totals_and_titles import is_footnote, is_total, may_be_total, studies_above
from clinical_scd2.readers.values.amounts import Currencies
from clinical_scd2.readers.values.cells import DATE_TYPES, shown, value_reader
from clinical_scd2.readers.values.conventions import Conventions

_PAST_HEADER = CellError("export_field_past_header")


class ExportRows:
    """Picks the studies from a table's records and reads their values. `faults` gathers by row and column."""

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
        self._readers = {
            at: value_reader(name, self.types[name], conventions, currencies) for at, name in self._names.items()
        }
        for row in studies_above(table.above, table.header, self.key_columns, self._names.keys() - self.key_columns):
            self.faults[row.number, self.key_columns[0]] = CellError("row_above_header")

    def studies(self) -> Iterator[Record]:
        """The studies, all of one width: no empty rows, totals, repeated headers or footnotes."""
        width, key_column = self.width, self.key_columns[0]
        key_header = self._table.header.cells[key_column]
        previous_key: Cell = ""
        lengths: dict[int, int] = {}
        for number, cells in self._table.records():
            is_full = (
                len(cells) >= width
                and cells.count("") < len(cells) - 1
                and (len(cells) == width or set(cells[width:]) == {""})
            )
            is_usual = is_full and cells[key_column] != key_header and not may_be_total(cells[key_column])
            if is_usual or self._is_study(number, cells, previous_key):
                previous_key = cells[key_column]
                lengths.setdefault(len(cells), number)
                yield number, cells if len(cells) == width else cells[:width]
            elif len(self.faults) > MAX_FAULTS:
                return
        # Empty fields past the last header are harmless only if every row has them.
        if self._table.sheet.delimiter and len(lengths) > 1 and (longest := max(lengths)) > self._table.header.width:
            self.faults[lengths[longest], longest - 1] = _PAST_HEADER

    def by_column(self, batch: list[Record]) -> tuple[Sequence[int], list[Sequence[str | None]]]:
        numbers = [number for number, _ in batch]
        columns = list(zip(*(cells for _, cells in batch), strict=True))
        for at in range(min(self._names), self.width):
            if at not in self._names and not all(map(is_blank, columns[at])):
                self.faults[self._table.header.number, at] = CellError("export_column_without_header")
        return numbers, [self._values(at, numbers, columns[at]) for at in self._names]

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
        return (cells[at] for _, cells in self._table.records() for at in columns if at < len(cells))

    def _is_study(self, number: int, cells: Sequence[Cell], previous_key: Cell) -> bool:
        filled = {at: cell for at, cell in enumerate(cells) if not is_blank(cell)}
        if (
            not filled
            or filled == self._table.header.cells
            or is_total(Row(number, filled), self.key_columns, self._names)
        ):
            return False
        if len(self._names) > 1 and is_footnote(filled, previous_key):
            return False
        if len(cells) < self.width:
            self.faults[number, len(cells)] = CellError("export_row_short", fields=len(cells), header=self.width)
        elif max(filled) >= self.width:
            self.faults[number, max(filled)] = _PAST_HEADER
        return len(cells) >= self.width > max(filled)

    def _values(self, at: int, numbers: list[int], cells: Sequence[Cell]) -> Sequence[str | None]:
        is_key, is_text = at in self.key_columns, self.types[self._names[at]] == "string"
        if self._table.sheet.delimiter:
            plain = plain_column(cast(Sequence[str], cells), self.types[self._names[at]], is_key=is_key)
            if plain is not None:
                return plain
        read = self._readers[at]
        values: dict[Cell, str | None] = {}
        faults: dict[Cell, CellError] = {}
        for cell in dict.fromkeys(cells):
            try:
                if not is_blank(cell):
                    values[cell] = trim(read(cell)) if is_key else read(cell)
                elif is_key:
                    faults[cell] = CellError("export_key_empty", column=self._names[at])
                elif is_text:
                    values[cell] = read(cell) or None
            except CellError as error:
                faults[cell] = error
        if faults:
            self.faults |= {(row, at): faults[cell] for row, cell in zip(numbers, cells, strict=True) if cell in faults}
        return list(map(values.get, cells))
