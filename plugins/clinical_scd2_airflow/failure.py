"""Failing a task for a reason that a person must read."""

import sys
from typing import NoReturn

import structlog
from airflow.sdk.exceptions import AirflowFailException
from structlog.typing import EventDict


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
        entry["event"] = str(error)
    return entry
