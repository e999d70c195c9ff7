"""Reads a cell as the text that Spark casts exactly to its column's type."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.errors import CellError
from clinical_scd2.readers.formats.grid import Cell, Faults, Number, Sheet, Unreadable, trim
from clinical_scd2.readers.formats.units import Currencies
from clinical_scd2.readers.values.conventions import Conventions
from clinical_scd2.readers.values.dates import parse_moment, settle_order
from clinical_scd2.readers.values.numbers import NumberReader, check_all_digits_kept, plain, stored_decimal

Reader = Callable[[Cell], str]
DATE_TYPES = ("date", "timestamp", "timestamp_ntz")
# Excel keeps a date as a count of days. A file can count from 1900 or 1904, so a bare count is never read as a date.
_SERIAL, _DAY_ZERO = re.compile(r"[2-6][0-9]{4}(?:[.,][0-9]+)?"), date(1899, 12, 30)
_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1"], "true") | dict.fromkeys(
    ["false", "f", "no", "n", "0"], "false"
)
# For each fault that a type causes, a type that holds the cell.
_WIDER = {
    **dict.fromkeys(["not_an_amount", "amount_percentage", "not_a_number_cell", "not_a_date"], "string"),
    **dict.fromkeys(["not_a_boolean", "number_format_percent", "number_format_time"], "string"),
    **dict.fromkeys(["number_too_fine", "number_too_large"], "decimal(38,10)"),
    "date_has_time": "timestamp",
}


def value_reader(column: str, type_: str, conventions: Conventions, currencies: Currencies) -> Reader:
    """Return the reader of one column's filled cells. That reader raises CellError."""
    if type_ == "string":
        return read_text
    if type_ == "boolean":
        return _read_boolean
    if type_ in DATE_TYPES:
        return partial(_read_date_or_timestamp, type_, conventions)
    if is_numeric(type_):
        read_number = NumberReader(type_, conventions, partial(currencies.check, column))
        return lambda cell: read_number(_trusted(cell))
    return partial(_refuse_type, type_)


def shown(cell: Cell) -> str:
    """Return any cell as text: close to what the sheet shows, but never rounded."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime):
        return str(cell.date() if cell.time() == time() else cell)
    if isinstance(cell, Unreadable):
        return cell.shown
    value = stored_decimal(cell.value)
    if cell.format.kind == "percent":
        return f"{plain(value * 100)}%"
    if cell.format.kind == "time" and value >= 0:
        minutes, seconds = divmod(round(value * 86_400), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    digits = plain(value)
    return cell.format.spell(digits) if cell.format.mask and digits.isdigit() else digits


def read_text(cell: Cell) -> str:
    if isinstance(cell, Number):
        check_all_digits_kept(cell)
    return shown(_trusted(cell))


def read_day(cell: Cell, conventions: Conventions) -> date:
    """Return the day on which a date or a moment falls in the dimension's zone."""
    moment = _read_moment(cell, conventions)
    if moment.tzinfo and 1 < moment.year < date.max.year:  # a shift of zone must stay inside the calendar
        moment = moment.astimezone(ZoneInfo(conventions.timezone))
    return moment.date()


def _read_moment(cell: Cell, conventions: Conventions) -> datetime:
    if isinstance(cell, datetime):
        return cell
    text = trim(read_text(cell))
    if _SERIAL.fullmatch(text):
        raise CellError("date_is_serial", text=text, day=_DAY_ZERO + timedelta(days=int(text[:5])))
    readings = parse_moment(text)
    in_doubt = len(set(readings.values())) > 1
    return settle_order(text, readings, conventions.date_order if in_doubt else None)


def _trusted(cell: Cell) -> Cell:
    if isinstance(cell, Unreadable):
        raise cell.error()
    return cell


def _read_date_or_timestamp(type_: str, conventions: Conventions, cell: Cell) -> str:
    moment = _read_moment(cell, conventions)
    if type_ == "date":
        if moment.time() != time():
            raise CellError("date_has_time", text=shown(cell))
        return moment.date().isoformat()
    if type_ == "timestamp_ntz" and moment.tzinfo:
        raise CellError("time_has_zone", text=shown(cell))
    if type_ == "timestamp" and not moment.tzinfo:  # fixed now, so that no replay depends on its session's zone
        moment = moment.replace(tzinfo=ZoneInfo(conventions.timezone))
    return moment.isoformat(" ")


def _read_boolean(cell: Cell) -> str:
    text = trim(read_text(cell))
    if text.lower() not in _BOOLEANS:
        raise CellError("not_a_boolean", text=text)
    return _BOOLEANS[text.lower()]


def _refuse_type(type_: str, _cell: Cell) -> str:
    raise CellError("type_not_in_cells", type=type_)


def retypings(
    sheet: Sheet, faults: Faults, columns: Mapping[int, tuple[str, str]], additive: Collection[str]
) -> Iterator[Finding]:
    """Yield a finding for each of the `columns`, given by name and type, that another type would mend.

    An additive column cannot become text.
    """
    named = set()
    for row, at in sorted(faults):
        if at in columns and at not in named and (wider := _WIDER.get(faults[row, at].code)):
            name, type_ = columns[at]
            if wider != type_ and not (wider == "string" and name in additive):
                named.add(at)
                yield refused("type_too_narrow", sheet.place(row, at), column=name, type=type_, wider=wider)
