"""One operator for each engine."""

from importlib import import_module

from clinical_scd2_airflow.operators.job import JobOperator

_OPERATORS = {
    "spark-submit": ("spark_submit", "SparkSubmitJobOperator"),
    "sail": ("python_process", "SailJobOperator"),
    "connect": ("connect", "SparkConnectJobOperator"),
    "databricks": ("databricks", "DatabricksJobOperator"),
}


def operator_for(engine: str) -> type[JobOperator]:
    """Imported on demand: only the chosen engine's provider need be installed."""
    module, name = _OPERATORS[engine]
    return getattr(import_module(f"{__name__}.{module}"), name)
