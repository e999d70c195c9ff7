"""Spreadsheet files: their kinds, their bytes and the inbox."""

from pathlib import PurePath

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location
from clinical_scd2.readers.errors import FileError, too_large
from clinical_scd2.wording.findings import RefusalError, refusal

MAX_FILE_MB = 50
ZIP_START = b"PK\x03\x04"
_EXCEL = (".xlsx", ".xlsm")
_DELIMITED = (".csv", ".tsv")
_UNREADABLE = (".xls", ".xlsb", ".xlt", ".xltx", ".xltm", ".ods", ".fods", ".numbers", ".gsheet", ".et")


def read_bytes(path: Location) -> bytes:
    """A workbook's content. Too large a file is refused unread."""
    try:
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise refusal(path.name, [too_large(MAX_FILE_MB, "MB").finding()])
        with path.open("rb") as stream:
            return stream.read(MAX_FILE_MB * 2**20 + 1)
    except OSError as error:
        raise cannot_open(path, error) from None


def cannot_open(path: Location, error: OSError) -> RefusalError:
    cause = error.strerror or type(error).__name__  # fsspec gives no strerror
    return refusal(path.name or str(path), [refused("file_cannot_open", path=path, cause=cause)])


def inbox_files(folder: Location) -> list[Location]:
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
        raise FileError("file_no_bytes")
    if suffix in _UNREADABLE:
        raise FileError("file_kind_unreadable", suffix=suffix)
    if suffix not in (*_EXCEL, *_DELIMITED, ".txt", ".tab"):
        raise FileError("file_kind_unknown")
    if suffix not in _EXCEL and start.startswith(ZIP_START):
        raise FileError("file_zip_named_csv", suffix=suffix)
    return suffix in _EXCEL
