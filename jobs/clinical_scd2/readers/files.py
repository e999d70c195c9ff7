"""Lists the spreadsheets in a folder, reads their bytes, and tells their kinds."""

from contextlib import suppress
from pathlib import PurePath

from clinical_scd2.core.findings import refused
from clinical_scd2.core.location import Location, entries, is_url
from clinical_scd2.readers.errors import FileError, too_large
from clinical_scd2.wording.findings import RefusalError, refusal

MAX_FILE_MB = 50
ZIP_START = b"PK\x03\x04"
_EXCEL = (".xlsx", ".xlsm")
_DELIMITED = (".csv", ".tsv")
_UNREADABLE = (".xls", ".xlsb", ".xlt", ".xltx", ".xltm", ".ods", ".fods", ".numbers", ".gsheet", ".et")
_SPREADSHEETS = (*_EXCEL, *_DELIMITED, *_UNREADABLE)


def read_bytes(path: Location) -> bytes:
    """Return a workbook's content. Too large a file is refused unread."""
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


def inbox_files(folder: Location, *, may_be_absent: bool = False) -> list[Location]:
    """List a folder's spreadsheets, even those that will be refused. A folder out of reach is an error."""
    # A link that leads nowhere is listed too, so that it is refused and not overlooked.
    named = (path for path in _entries(folder, may_be_absent=may_be_absent) if path.suffix.lower() in _SPREADSHEETS)
    return [path for path in named if path.is_file() or not path.exists()]


def other_files(folder: Location) -> list[str]:
    """Return the names of a folder's files that are no spreadsheets, but for those that Windows leaves there."""
    paths = (path for path in _entries(folder, may_be_absent=True) if path.suffix.lower() not in _SPREADSHEETS)
    return [path.name for path in paths if path.is_file() and path.name.lower() not in ("desktop.ini", "thumbs.db")]


def files_in_subfolders(folder: Location, levels: int = 3) -> list[str]:
    """List the spreadsheets below a folder, which are not taken in, as `april/finance.xlsx`."""
    names = []
    for inner in (path for path in _entries(folder, may_be_absent=True) if levels and path.is_dir()):
        with suppress(RefusalError):  # such as a share's lost+found
            own = [path.name for path in inbox_files(inner)]
            names += [f"{inner.name}/{name}" for name in own + files_in_subfolders(inner, levels - 1)]
    return names


def csv_parts(folder: Location) -> list[Location]:
    """List the files of a CSV export that is a folder, as Spark writes it."""
    entries = _entries(folder)
    parts = [path for path in entries if not path.name.startswith("_")]
    if any(path.name == "_temporary" for path in entries):
        raise refusal(folder.name, [refused("folder_unfinished")])
    if others := [path for path in parts if path.suffix.lower() not in _DELIMITED or path.is_dir()]:
        raise refusal(folder.name, [refused("folder_not_only_csv", name=others[0].name)])
    return [path for path in parts if path.stat().st_size]


def _entries(folder: Location, *, may_be_absent: bool = False) -> list[Location]:
    """List a folder by name, without hidden files and Excel's locks."""
    # `iterdir` cannot tell an absent folder from a bucket that is down.
    if may_be_absent and is_url(folder) and not entries(folder):
        return []
    try:
        paths: list[Location] = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    except Exception as error:  # each store of fsspec has errors of its own
        if may_be_absent and isinstance(error, FileNotFoundError):
            return []
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise RefusalError([refused("folder_cannot_open", path=folder, cause=cause)]) from None
    return sorted(paths, key=lambda path: path.name)


def is_excel(name: str, start: bytes) -> bool:
    """Tell whether a file that begins with `start` is Excel or delimited text. Raise FileError if it is neither."""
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
