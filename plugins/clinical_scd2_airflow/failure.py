"""Failing a task for a reason that a person must read."""

import sys
import textwrap
from typing import NoReturn

import structlog
from airflow.sdk.exceptions import AirflowFailException
from structlog.typing import EventDict

from clinical_scd2.job.protocol import LOG_WIDTH


class NeedsPersonError(AirflowFailException):
    """A retry would not help, and a traceback would only hide the message."""


def fail(message: str) -> NoReturn:
    """Ends the task with no retry, and its log with `message`."""
    processors = structlog.get_config()["processors"]  # Airflow's loggers share this list
    if _message_for_traceback not in processors:
        processors.insert(0, _message_for_traceback)
    raise NeedsPersonError(message) from None


def _message_for_traceback(_logger: object, _method: str, entry: EventDict) -> EventDict:
    """Airflow logs every exception that ends a task with its traceback, and has no setting for that."""
    error = sys.exception()
    if isinstance(error, NeedsPersonError) and entry.pop("exc_info", None):
        entry["event"] = wrapped(str(error))
    return entry


def wrapped(text: str) -> str:
    wrapper = textwrap.TextWrapper(LOG_WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.split("\n")))
