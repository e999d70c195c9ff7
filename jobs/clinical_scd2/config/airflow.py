"""The [airflow] table of a dimension. Plain data: nothing here imports Airflow."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

MANUAL = "manual"
_ENGINE_OF_SETTING = {
    "spark_conf": "spark-submit",
    "wheel": "databricks",
    "cluster_id": "databricks",
    "new_cluster": "databricks",
    "environment_version": "databricks",
    "poll_seconds": "databricks",
}


class AirflowSettings(BaseModel):
    """docs/airflow.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    schedule: str = "@daily"
    retries: int = Field(default=2, ge=0)
    retry_delay_seconds: int = Field(default=60, ge=1)
    timeout_minutes: int = Field(default=240, ge=1)
    pool: str = "default_pool"
    one_task: bool = False
    engine: Literal["spark-submit", "sail", "connect", "databricks"] = "spark-submit"
    connection: str | None = None

    spark_conf: dict[str, str | int | float | bool] | None = None

    wheel: str | None = None
    cluster_id: str | None = None
    new_cluster: dict[str, JsonValue] | None = None
    environment_version: str = "4"
    poll_seconds: int = Field(default=15, ge=1)

    @model_validator(mode="after")
    def _fits_the_engine(self) -> Self:
        for name, engine in _ENGINE_OF_SETTING.items():
            if engine != self.engine and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f'{name} goes with engine = "{engine}". Set that, or remove {name}.')
        if self.engine == "databricks" and not self.wheel:
            raise ValueError('engine = "databricks" needs wheel, the path of the built wheel in a Volume. Add it.')
        if self.engine == "sail" and self.connection:
            raise ValueError('engine = "sail" runs on the worker itself. Remove connection.')
        if self.cluster_id and self.new_cluster:
            raise ValueError("cluster_id and new_cluster exclude each other. Keep one, or neither for serverless.")
        return self
