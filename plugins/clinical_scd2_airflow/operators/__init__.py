"""One operator for each engine."""

from importlib import import_module

from clinical_scd2_airflow.operators.stage import StageOperator

_OPERATORS = {
    "spark-submit": ("spark_submit", "SparkSubmitStageOperator"),
    "sail": ("python_process", "SailStageOperator"),
    "connect": ("connect", "SparkConnectStageOperator"),
    "databricks": ("databricks", "DatabricksStageOperator"),
}


def operator_for(engine: str) -> type[StageOperator]:
    """Imported on demand: only the chosen engine's provider need be installed."""
    module, name = _OPERATORS[engine]
    return getattr(import_module(f"{__name__}.{module}"), name)
