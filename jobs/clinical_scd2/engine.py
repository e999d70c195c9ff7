"""The choice of an engine, under the names by which the rest of the package imports it."""

from clinical_scd2.storage.engines.choose import open_session
from clinical_scd2.storage.engines.choose import reasons_against_sail as objections
from clinical_scd2.storage.warehouse import has_history

__all__ = ["has_history", "objections", "open_session"]
