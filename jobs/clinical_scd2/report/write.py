"""Writes a dimension's report, as a page or as a workbook."""

from pathlib import Path

from clinical_scd2.report.gather.report import gather
from clinical_scd2.report.model.records import Close
from clinical_scd2.report.model.report import ListLimits
from clinical_scd2.report.page.render import render_page
from clinical_scd2.report.subject import Subject
from clinical_scd2.report.target import check_target, save
from clinical_scd2.report.workbook.render import render_workbook

__all__ = ["Close", "Subject", "write_report"]

PAGE_LIMITS = ListLimits(rows=20_000, cells=400_000, items=2_000)
WORKBOOK_LIMITS = ListLimits(rows=100_000, cells=2_000_000, items=100_000)


def write_report(subject: Subject, path: Path) -> None:
    """Writes the form that the suffix of `path` names. A failure leaves any earlier file as it was."""
    check_target(path)
    if path.suffix.lower() == ".html":
        save(render_page(gather(subject, PAGE_LIMITS)).encode(), path)
    else:
        save(render_workbook(gather(subject, WORKBOOK_LIMITS)), path)
