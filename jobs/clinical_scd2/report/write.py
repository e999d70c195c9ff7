"""Writes a report to its file. Spark is imported late, so that the command refuses a wrong path at once."""

import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import write_whole
from clinical_scd2.core.text import printable

if TYPE_CHECKING:
    from clinical_scd2.queries.published import Published


def write_report(published: "Published", path: Path, as_of: date | None, start: date | None) -> None:
    """Write a page or a workbook, as the suffix of `path` says. A failure leaves any earlier file as it was."""
    from clinical_scd2.report.gather import gather
    from clinical_scd2.report.page import PAGE_LIMITS, render_page
    from clinical_scd2.report.workbook import WORKBOOK_LIMITS, render_workbook

    check_target(path)
    if path.suffix.lower() == ".html":
        save(render_page(gather(published, PAGE_LIMITS, as_of, start)).encode(), path)
    else:
        save(render_workbook(gather(published, WORKBOOK_LIMITS, as_of, start)), path)


def check_target(path: Path, *, is_evidence: bool = False) -> None:
    """Refuse a path that a report, or the evidence, cannot be written to."""
    if is_evidence and path.suffix.lower() != ".zip":
        raise _refusal(path, "the evidence is a ZIP file. End the name in .zip.")
    if not is_evidence and path.suffix.lower() not in (".html", ".xlsx"):
        raise _refusal(path, "a report is a page or a workbook. End the name in .html or .xlsx.")
    if not os.access(path.parent, os.W_OK | os.X_OK) or not path.parent.is_dir():
        raise _refusal(path, f"{path.parent} is not a folder that you may write in. Create it, or choose another.")
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise _refusal(path, "it is a folder. Choose another name.")


def save(content: bytes, path: Path) -> None:
    """Write the whole file or none of it, in one sequential write, as a Databricks Volume requires."""
    try:
        write_whole(path, content)
    except OSError as error:
        raise _refusal(path, f"{error.strerror}. Close the file if it is open, or choose another place.") from None


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(printable(f"Cannot write {path}: {reason}"))
