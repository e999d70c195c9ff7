"""What a command that writes prints, and its exit code."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from clinical_scd2.core.findings import Severity

if TYPE_CHECKING:
    from clinical_scd2.publish.summary import Summary

RAISED_QUESTIONS = 3


def print_summary(write: Callable[[], "Summary"], ending: Callable[["Summary"], str] = lambda _: "") -> None:
    """What became of the good inputs is printed even when others were refused."""
    from clinical_scd2.publish.summary import PartlyRefusedError

    try:
        summary = write()
    except PartlyRefusedError as error:
        good = error.summary.taken.model_copy(update={"refusals": []})
        warns = any(finding.severity is Severity.WARNING for finding in error.summary.findings)
        if not good.is_empty or error.summary.published or error.summary.open_questions or warns:
            print(error.summary)
        raise
    print(f"{summary}{ending(summary)}")
    if summary.new_questions:
        raise typer.Exit(RAISED_QUESTIONS)
