"""Tells a table's headers, which may take several rows, from the titles and footnotes around it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, repeat

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.core.text import name_form
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Row, Sheet, filled, trim
from clinical_scd2.readers.formats.units import Currencies, is_currency_name, stated_currency, states_scale
from clinical_scd2.readers.tables.cell_kinds import is_identifier
from clinical_scd2.readers.values.cells import shown

_FOOTNOTE = re.compile(
    r"^[*#(©†]|: |\w \w+\.$|^(\S+ ){6}|^(page|end of|source|notes?|confidential)\b"
    r"|\b(exported|generated|printed|created|prepared|updated|extracted)\b|\d (rows|records)\b",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=_+`: ]+")
_DAY_OR_YEAR = re.compile(r"[fc]y\d\d(\d\d)?|\d{4}([./-]\d\d){2}|(\d\d?[./-]){2}\d{4}", re.IGNORECASE)
MAX_HEADER_ROWS = 3
NameOf = Callable[[Cell], str | None]


def is_banner(row: Row) -> bool:
    """Tell whether a row is one text merged across columns, as a subheading or a footnote is."""
    if len(row.cells) != 1 or not isinstance(next(iter(row.cells.values())), str):
        return False
    return any(area.top == area.bottom and area.left in row.cells for area in row.merges)


def is_rule(cells: Iterable[Cell]) -> bool:
    """Tell whether a row's filled cells hold no more than a line of dashes."""
    return all(_RULE.fullmatch(shown(cell)) for cell in cells)


def reads_as_footnote(text: str) -> bool:
    """Tell whether a phrase is worded as no study's name would be."""
    return bool(_FOOTNOTE.search(text[:200]))


def studies_above(rows: Iterable[Row], key_columns: Collection[int], value_columns: Collection[int]) -> list[Row]:
    """Return those of the `rows` above a header that are no titles: they have an identifier as key, and a value."""

    def has_key(row: Row) -> bool:
        cells = (row.cells.get(at, "") for at in key_columns)
        return any(is_identifier(cell) and not _DAY_OR_YEAR.fullmatch(shown(cell)) for cell in cells)

    return [row for row in rows if has_key(row) and filled(row).keys() & value_columns]


def skipped_row(code: str, sheet: Sheet, row: Row) -> Finding:
    """Return the note that names a filled row by its first cell."""
    at, cell = min(filled(row).items())
    return noted(code, sheet.place(row.number, at), text=trim(shown(cell))[:200])


def unit_refusals(
    sheet: Sheet, titles: Iterable[Row], headers: Iterable[Row], currencies: Currencies
) -> Iterator[Finding]:
    """Refuse text around the amounts which says that they are in thousands or millions, or in another currency."""
    if states_scale(sheet.name):
        yield refused("scale_stated", text=sheet.name)
    for row, is_title in chain(zip(titles, repeat(True)), zip(headers, repeat(False))):
        for at, text in ((at, trim(cell)) for at, cell in row.cells.items() if isinstance(cell, str)):
            try:
                if states_scale(text):
                    raise CellError("scale_stated", text=text)
                if is_title:
                    currencies.check_title(stated_currency(text))
            except CellError as error:
                yield error.finding(sheet.place(row.number, at))


def without_names(header: Row, columns: Iterable[str]) -> Row:
    """Return the cells that are not just the name of one of the `columns`. A master may well keep budget_keur."""
    forms = {name_form(f"{name}{op}") for name in columns for op in ("", " (add)", " (set)")}
    return Row(header.number, {at: cell for at, cell in header.cells.items() if name_form(shown(cell)) not in forms})


def whole_header(rows: Sequence[Row], name_of: NameOf, keys: Collection[str]) -> Row:
    """Return the first of `rows`, joined with those below it if that shows more known headers."""
    best, most = rows[0], _known(rows[0], name_of)
    if not most:
        return best
    stack = [rows[0]]
    for row in rows[1:MAX_HEADER_ROWS]:
        key_columns = {at for upper in stack for at, cell in upper.cells.items() if name_of(cell) in keys}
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
    """Return the text that a row shows in a column, which may be that of a cell merged sideways."""
    left = next((area.left for area in row.merges if area.left <= at <= area.right), at)
    return trim(str(row.cells.get(left, "")))


def _is_qualifier(text: str) -> bool:
    return text.strip("()").lower() in ("add", "set") or is_currency_name(text.strip("()[]"))


def _all_text(row: Row) -> bool:
    return all(isinstance(cell, str) for cell in row.cells.values())


def _known(row: Row, name_of: NameOf) -> int:
    return sum(name_of(cell) is not None for cell in row.cells.values())
