"""Audited Type 2 history on Spark and Delta Lake."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clinical_scd2.core.errors import InputError, MismatchError, Scd2Error
from clinical_scd2.version import __version__

if TYPE_CHECKING:
    from clinical_scd2.dataframes import add_scd2_metadata, apply_scd2, apply_workbook
    from clinical_scd2.dimension import Dimension
    from clinical_scd2.frames.gold import append_unknown_record
    from clinical_scd2.runtime.session import local_session

# These are loaded on first use, so that Airflow workers and `scd2 --help` never import pyspark.
_MODULES = {
    "Dimension": "dimension",
    "add_scd2_metadata": "dataframes",
    "apply_scd2": "dataframes",
    "apply_workbook": "dataframes",
    "local_session": "runtime.session",
    "append_unknown_record": "frames.gold",
}

__all__ = [
    "Dimension",
    "InputError",
    "MismatchError",
    "Scd2Error",
    "__version__",
    "add_scd2_metadata",
    "append_unknown_record",
    "apply_scd2",
    "apply_workbook",
    "local_session",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
