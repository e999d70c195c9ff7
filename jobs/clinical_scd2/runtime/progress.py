"""The package's log as progress lines on stderr."""

import logging
import sys

from clinical_scd2.core.text import printable


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


def show_progress() -> None:
    logger = logging.getLogger("clinical_scd2")
    logger.handlers = [_Progress()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
