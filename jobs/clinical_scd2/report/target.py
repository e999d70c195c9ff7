"""The file that a report goes to. Importable without Spark, so that a wrong path is refused at once."""

import os
from pathlib import Path

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import write_whole
from clinical_scd2.core.text import printable


def check_target(path: Path) -> None:
    """Refuses a path that a report cannot be written to."""
    if path.suffix.lower() not in (".html", ".xlsx"):
        raise _refusal(path, "a report is a page or a workbook. End the name in .html or .xlsx.")
    if not os.access(path.parent, os.W_OK | os.X_OK) or not path.parent.is_dir():
        raise _refusal(path, f"{path.parent} is not a folder that you may write in. Create it, or choose another.")
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise _refusal(path, "it is a folder. Choose another name.")


def save(content: bytes, path: Path) -> None:
    """Writes the whole file or none of it, in one sequential write, as a Databricks Volume requires."""
    try:
        write_whole(path, content)
    except OSError as error:
        raise _refusal(path, f"{error.strerror}. Close the file if it is open, or choose another place.") from None


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(printable(f"Cannot write {path}: {reason}"))
