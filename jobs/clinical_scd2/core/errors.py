"""Defines the errors. An InputError is permanent; anything else may pass on a retry."""


class Scd2Error(Exception):
    """The root of this package's errors. Its message is written for the user and needs no traceback."""


class InputError(Scd2Error):
    """An input was refused, none of it was applied, and retrying is pointless."""


class MismatchError(Scd2Error):
    """The history differs from a replay of its ledger."""
