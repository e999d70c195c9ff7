"""The [airflow] table of a dimension. Plain data: nothing here imports Airflow."""

from pydantic import BaseModel, ConfigDict


class AirflowSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    schedule: str = "@daily"
