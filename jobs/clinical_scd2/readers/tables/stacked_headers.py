"""Headers that take two or three rows, as when some are merged downward and others stand under a group's name."""

from collections.abc import Callable, Collection, Sequence

from clinical_scd2.readers.formats.currencies import is_currency_name
from clinical_scd2.readers.formats.grid import Cell, Row, filled, trim

MAX_HEADER_ROWS = 3
NameOf = Callable[[Cell], str | None]


def whole_header(rows: Sequence[Row], name_of: NameOf, keys: Collection[str]) -> Row:
    """The first of `rows`, joined with those below it if that shows more known headers."""
    best, most = rows[0], _known(rows[0], name_of)
    stack = [rows[0]]
    for row in rows[1:MAX_HEADER_ROWS] if most else ():
        key_columns = {at for each in stack for at, cell in each.cells.items() if name_of(cell) in keys}
        cells = filled(row)
        if (
            row.number != stack[-1].number + 1
            or cells.keys() & key_columns
            or not _all_text(row)
            or not _all_text(best)
        ):
            break
        stack.append(row)
        joined = _joined(stack, name_of)
        # Nothing new may be known, if the row only gives units or says "(set)".
        is_qualifier = bool(cells) and all(_is_qualifier(trim(str(cell))) for cell in cells.values())
        if (known := _known(joined, name_of)) > max(most, _known(row, name_of)) or (is_qualifier and known >= most):
            best, most = joined, known
    return best


def _joined(stack: list[Row], name_of: NameOf) -> Row:
    cells: dict[int, Cell] = {}
    for at in sorted({at for row in stack for at in filled(row)}):
        parts = [part for row in stack if (part := _over(row, at))]
        units = [part for part in parts if is_currency_name(part.strip("()[]"))]
        parts = [part for part in parts if part not in units] or parts
        op = f" ({parts.pop().strip('()')})" if len(parts) > 1 and _is_qualifier(parts[-1]) else ""
        whole = " ".join(parts)
        cells[at] = (parts[-1] if name_of(parts[-1]) and not name_of(whole) else whole) + op
        if units and name_of(with_unit := f"{cells[at]} ({units[-1].strip('()[]')})"):
            cells[at] = with_unit
    return Row(stack[-1].number, cells, width=max(row.width for row in stack))


def _over(row: Row, at: int) -> str:
    """The text that a row shows in a column, which may be that of a cell merged sideways."""
    left = next((area.left for area in row.merges if area.left <= at <= area.right), at)
    return trim(str(row.cells.get(left, "")))


def _is_qualifier(text: str) -> bool:
    return text.strip("()").lower() in ("add", "set") or is_currency_name(text.strip("()[]"))


def _all_text(row: Row) -> bool:
    return all(isinstance(cell, str) for cell in row.cells.values())


def _known(row: Row, name_of: NameOf) -> int:
    return sum(name_of(cell) is not None for cell in row.cells.values())
