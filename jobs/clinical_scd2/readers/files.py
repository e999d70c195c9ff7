"""Files by their names: kinds, dates and the inbox."""

import re
from datetime import date
from pathlib import Path, PurePath

from clinical_scd2.core.errors import InputError, Problem, refusal
from clinical_scd2.readers.dates import MONTHS, parse_moment, settle_order
from clinical_scd2.readers.grid import CellError, FileError, too_large
from clinical_scd2.readers.xlsx.package import SAVE_AS_XLSX, ZIP_START

MAX_FILE_MB = 50
_EXCEL = (".xlsx", ".xlsm")
_DELIMITED = (".csv", ".tsv")
_UNREADABLE = (".xls", ".xlsb", ".xlt", ".xltx", ".xltm", ".ods", ".fods", ".numbers", ".gsheet", ".et")

_YEAR, _NUMBER = r"(?:19|20|21)\d\d", r"\d\d?"
_MONTH = rf"(?<![a-z])(?:{'|'.join(MONTHS)})(?![a-z])"
_DAY = rf"(?<![qv]){_NUMBER}(?:st|nd|rd|th)?"  # Q2 and v2 are not days
# Year-first spellings are tried before the others, so that `v2_01_2026-04-11` has the date that it seems to have.
_DATES_IN_NAME = [
    re.compile(rf"(?<!\d)(?:{pattern})(?!\d)", re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?P<date>{_YEAR}(?P<gap>[ ._-]){_NUMBER}(?P=gap){_NUMBER})",
        rf"(?P<date>{_YEAR}[01]\d[0-3]\d)(?:\d{{4}}|\d{{6}})?",
        rf"(?P<date>{_DAY}[ ._-]*{_MONTH}[ ,._-]*{_YEAR}|{_MONTH}[ ._-]*{_DAY}[ ,._-]+{_YEAR})",
        rf"(?P<date>{_YEAR}[ ._-]*{_MONTH}[ ._-]*{_NUMBER}|{_NUMBER}-{_MONTH}-\d\d)",
        rf"(?<!v)(?P<date>{_NUMBER}(?P<gap>[ ._-]){_NUMBER}(?P=gap){_YEAR})",
        rf"(?P<date>[0-3]\d[0-3]\d{_YEAR})",
    )
]
_SHORT_DATE = re.compile(r"(?<![\dv])\d\d([._-])\d\d\1\d\d(?!\d)", re.IGNORECASE)


def date_in_name(name: str, date_order: str | None = None) -> date | None:
    """The date that a file's name carries, if any."""
    rest, days = PurePath(name).name, set()
    for pattern in _DATES_IN_NAME:
        for found in pattern.finditer(rest):
            text = re.sub(rf"^(?!{_YEAR}[01])(\d\d)(\d\d)({_YEAR})$", r"\1-\2-\3", found["date"])
            try:
                days.add(settle_order(text, parse_moment(text), date_order).date())
            except CellError as error:
                raise refusal(name, [Problem("", f"in its name, {error} Then rename the file.")]) from None
        rest = pattern.sub("/", rest)
    if not days and (short := _SHORT_DATE.search(rest)):
        why = f'"{short[0]}" in its name is ambiguous as a date. Rename it with a date such as 2026-04-11.'
        raise refusal(name, [Problem("", why)])
    if len(days) > 1:
        listed = " and ".join(map(str, sorted(days)))
        raise refusal(name, [Problem("", f"its name has more than one date: {listed}. Rename it to keep one.")])
    return days.pop() if days else None


def read_bytes(path: Path) -> bytes:
    """A workbook's content. Too large a file is refused unread."""
    try:
        if path.is_file() and path.stat().st_size > MAX_FILE_MB * 2**20:
            raise refusal(path.name, [Problem("", str(too_large(f"{MAX_FILE_MB} MB")))])
        with path.open("rb") as stream:
            return stream.read(MAX_FILE_MB * 2**20 + 1)
    except OSError as error:
        raise cannot_open(path, error) from None


def cannot_open(path: Path, error: OSError) -> InputError:
    return refusal(path.name or str(path), [Problem("", f"cannot read {path}: {error.strerror}. Check the path.")])


def inbox_files(folder: Path) -> list[Path]:
    """The spreadsheets in a folder, those that will be refused included."""
    if not folder.is_dir():
        return []
    kinds = (*_EXCEL, *_DELIMITED, *_UNREADABLE)
    named = (
        path for path in folder.iterdir() if path.suffix.lower() in kinds and not path.name.startswith((".", "~$"))
    )
    return sorted(path for path in named if path.is_file())


def is_excel(name: str, start: bytes) -> bool:
    """Whether a file that begins with `start` is read as Excel or as delimited text. Raises FileError if neither."""
    suffix = PurePath(name).suffix.lower()
    if not start:
        raise FileError("it is empty (0 bytes), as when a copy has not finished. Copy or save it again.")
    if suffix in _UNREADABLE:
        raise FileError(f"{suffix} files cannot be read. {SAVE_AS_XLSX}")
    if suffix not in (*_EXCEL, *_DELIMITED, ".txt", ".tab"):
        raise FileError("its name does not end in .xlsx, .xlsm or .csv. Save it as one of those.")
    if suffix not in _EXCEL and start.startswith(ZIP_START):
        raise FileError(f"it is named {suffix} but is an Excel workbook or a zip archive. Name it .xlsx, or unzip it.")
    return suffix in _EXCEL
