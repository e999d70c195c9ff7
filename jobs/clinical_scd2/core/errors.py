"""What can go wrong. An InputError is permanent; anything else may pass on a retry."""

from collections.abc import Sequence
from typing import NamedTuple

from clinical_scd2.core.text import printable

MAX_PROBLEMS_SHOWN = 200


class Scd2Error(Exception):
    """The root of this package's errors. Its message is written for the user and needs no traceback."""


class InputError(Scd2Error):
    """An input was refused, none of it was applied, and retrying is pointless."""


class MismatchError(Scd2Error):
    """The history differs from a replay of its ledger."""


class Problem(NamedTuple):
    """One fault of an input: where it is (`Changes!B9`, or empty for the whole input), its cause and remedy."""

    place: str
    message: str


def refusal(name: str, problems: Sequence[Problem]) -> InputError:
    """The error that refuses the input `name`, one line a problem."""
    lines = [f"{name} was not applied; nothing changed."]
    lines += [f"  {place}  {message}" if place else f"  {message}" for place, message in problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append(f"  ... and {len(problems) - MAX_PROBLEMS_SHOWN:,} more.")
    return InputError("\n".join(map(printable, lines)))
